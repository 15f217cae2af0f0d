"""Answering now, from what is known. Nothing here asks a model: a lookup says what it needs, and the engine asks."""

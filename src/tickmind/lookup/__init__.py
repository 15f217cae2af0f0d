"""Answering now, from what is already known."""

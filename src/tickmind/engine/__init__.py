"""Choosing what to ask the model, and keeping track of who waits for it."""

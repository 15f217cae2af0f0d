"""Measuring a model: against the checkpoint that it came from, and on this machine."""

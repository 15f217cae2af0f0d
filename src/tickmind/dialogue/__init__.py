"""Keeping a conversation. No I/O, no threads and no clock of its own."""

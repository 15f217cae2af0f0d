"""Counters and traces. They are fed with times, and read no clock."""

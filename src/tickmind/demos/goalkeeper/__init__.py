"""A goalkeeper whose dives a model decides.

Lengths are metres from the middle of the goal line: x to the keeper's right, y up the pitch, z upwards.
"""

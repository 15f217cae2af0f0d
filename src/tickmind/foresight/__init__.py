"""Guessing which states are coming, so that the model can be asked before they are needed."""

from tickmind.foresight.ballistic import Ballistic
from tickmind.foresight.triggers import Proximity, Threshold, Zone

__all__ = ["Ballistic", "Proximity", "Threshold", "Zone"]

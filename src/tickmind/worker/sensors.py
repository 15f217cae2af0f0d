"""The machine's heat and battery. Reading them can block, so the worker does it for the game."""

import time
from collections.abc import Callable
from typing import NoReturn

import psutil

from tickmind.worker.host import SensorReading

_EVERY_S = 5.0
_LOW_BATTERY_PERCENT = 20
_NEAR_CRITICAL_DEGREES = 5


def watch(report: Callable[[SensorReading], None]) -> NoReturn:
    last = None
    while True:
        if (level := _level()) != last:
            report(SensorReading(last := level))
        time.sleep(_EVERY_S)


def _level() -> str:
    """As `Mind.throttle` takes it. psutil has temperatures on Linux and FreeBSD alone."""
    try:
        battery = psutil.sensors_battery()
        readings = [each for chip in getattr(psutil, "sensors_temperatures", dict)().values() for each in chip]
    except Exception:  # what drivers put in their files is not ours to mend
        return "nominal"
    if any(each.critical and each.current >= each.critical - _NEAR_CRITICAL_DEGREES for each in readings):
        return "severe"
    if battery and battery.power_plugged is False and battery.percent <= _LOW_BATTERY_PERCENT:
        return "low_battery"
    return "moderate" if any(each.high and each.current > each.high for each in readings) else "nominal"

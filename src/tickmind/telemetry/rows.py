"""What is noted of each frame and each job. Times are real seconds since the mind began.

Thousands are kept, so they are hidden from the garbage collector. They must hold only numbers and texts.
"""

from msgspec import Struct


class Frame(Struct, frozen=True, array_like=True, gc=False):
    """From the start of one tick to the start of the next. Recordings hold these, so new fields go last."""

    number: int
    start_s: float
    game_s: float
    frame_ms: float
    tick_ms: float
    cost_ms: float
    """The tick, and all deciding and asking but the cache's plain hits, which are too quick to time."""
    queue: int
    in_flight: int
    memory_bytes: int
    governor: int
    stale: int
    dropped: int
    tokens: int
    money: float
    """These four since the start."""
    sources: tuple[int, ...]
    """Answers in this frame, in the order of `SOURCES`."""


class Span(Struct, frozen=True, array_like=True, gc=False):
    """A job of a model or of the trainer."""

    worker: str
    name: str
    start_s: float
    took_s: float
    size: int
    """Requests, or tokens."""

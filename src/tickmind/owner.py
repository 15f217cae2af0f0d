"""A mind belongs to one thread. A lock would make the game wait, so any other thread is refused."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Thread, current_thread, get_ident
from weakref import WeakSet

from tickmind.errors import TickmindError


class Owner:
    """The first thread that calls, for as long as it lives."""

    __slots__ = "__weakref__", "_thread", "has_threads", "ident", "is_forked"

    def __init__(self) -> None:
        self.ident: int | None = None
        self.has_threads: Callable[[], bool] = bool
        """Whether the mind depends on threads of its own, which a forked process does not inherit."""
        self.is_forked = False
        self._thread: Thread | None = None
        _OWNERS.add(self)

    def check(self) -> None:
        if get_ident() == self.ident and current_thread() is self._thread:
            return
        if self.is_forked:
            raise TickmindError(
                "this mind was made before its process forked, and its workers have stayed with the parent; "
                "make a mind in each process"
            )
        if self._thread and self._thread.is_alive():
            raise TickmindError(
                f"this mind belongs to the thread {self._thread.name}, and was called from {current_thread().name}; "
                "pass the work to that thread, or give each its own mind"
            )
        self._thread, self.ident = current_thread(), get_ident()

    @contextmanager
    def lent(self) -> Iterator[None]:
        """A pool's thread that waits for a loading screen lives on, and must not keep the mind."""
        before = self._thread
        self.check()
        try:
            yield
        finally:
            if self._thread is not before:
                self._thread = self.ident = None


_OWNERS = WeakSet[Owner]()


def _note_fork() -> None:
    for owner in _OWNERS:
        owner.is_forked, owner.ident, owner._thread = owner.has_threads(), None, None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)

"""Letting a writer finish, without holding the game up."""

from threading import Thread, current_thread, main_thread


def join_by_exit(writer: Thread, timeout_s: float) -> None:
    """Waits that long for a daemon thread. If it needs longer, the interpreter waits for it before it exits."""
    if writer is not current_thread():  # the garbage collector may close a mind from any thread
        writer.join(max(timeout_s, 0) if main_thread().is_alive() else None)
    if writer.is_alive() and main_thread().is_alive():
        Thread(target=writer.join, name="tickmind-exit", daemon=False).start()

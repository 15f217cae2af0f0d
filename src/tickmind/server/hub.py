"""The mind that all clients share, and its game time."""

from collections import Counter
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any

from tickmind.decision.decision import Decision
from tickmind.mind import Mind, server_interface
from tickmind.search.jobs import Lore
from tickmind.server.limits import MAX_CONNECTIONS, Rate, check_room
from tickmind.server.messages import PROTOCOL
from tickmind.server.session import Session

_STATUS_EVERY_S = 0.1
_REPEAT_STATUS_S = 3.0  # clients take 15 s of silence for a server that hangs


class Hub:
    def __init__(
        self, mind: Mind, decisions: Mapping[str, Decision], max_rate: int, lore_files: Mapping[str, Lore] | None = None
    ) -> None:
        self._lore_files = lore_files or {}
        self.mind, self.decisions, self.max_rate = mind, decisions, max_rate
        self._engine = server_interface(mind)
        self.version = version("tickmind")
        self.counts = Counter(dict.fromkeys(("connections", "requests", "messages", "refused", "too_slow"), 0))
        self._sessions: list[Session] = []
        self._timekeeper: Session | None = None
        self._last_s: float | None = None
        self._status, self._status_s, self._told_s = self._engine.model_status(), 0.0, 0.0
        for decision in decisions.values():
            self._engine.lookup(decision)  # which has the store fetch its answers

    @property
    def is_idle(self) -> bool:
        return not self._sessions and not self._engine.is_busy

    def join(self, wake: Callable[[], None], *, is_guest: bool, knows_rules: bool = False) -> Session:
        check_room(len(self._sessions), MAX_CONNECTIONS, "connections")
        session = Session(self.mind, self.decisions, self._lore_files, Rate(self.max_rate), wake, is_guest, knows_rules)
        self._sessions.append(session)
        self.counts["connections"] += 1
        session.send("hello", protocol=PROTOCOL, version=self.version, decisions=list(self.decisions))
        session.send("status", **self._status)
        return session

    def leave(self, session: Session) -> None:
        self._sessions.remove(session)
        self._timekeeper = None if self._timekeeper is session else self._timekeeper
        self.counts.update(messages=session.messages, refused=session.refused)
        session.leave()
        self._engine.keep_preparing_only({key for other in self._sessions for key in other.interests()})
        if not self._sessions:
            self.mind.reset()

    def tick(self, now_s: float) -> None:
        self._engine.skip_frame()
        real_s, self._last_s = now_s - (self._last_s or now_s), now_s
        self.mind.tick(self._game_time_in(real_s))
        if now_s - self._status_s >= _STATUS_EVERY_S:
            earlier, self._status, self._status_s = self._status, self._engine.model_status(), now_s
            if self._status != earlier or now_s - self._told_s >= _REPEAT_STATUS_S:
                self._told_s = now_s
                for session in self._sessions:
                    session.send("status", **self._status)
        for session in self._sessions:
            session.advance(real_s)

    def health(self) -> dict[str, str]:
        return {"status": "ok", "model": self._status["status"]}

    def stats(self) -> dict[str, Any]:
        counts = self.counts.copy()
        for session in self._sessions:
            counts.update(messages=session.messages, refused=session.refused)
        return self.mind.stats() | {"server": {"clients": len(self._sessions), **counts}}

    def _game_time_in(self, real_s: float) -> float:
        timed = [session for session in self._sessions if session.unspent_s is not None]
        self._timekeeper = self._timekeeper or next(iter(timed), None)
        game_s = self._timekeeper.unspent_s if self._timekeeper else None
        for session in timed:
            session.unspent_s = 0.0
        return real_s if game_s is None else game_s

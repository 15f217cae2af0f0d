"""Moderation at work on one conversation, and the gate through which a reply's text passes to the player."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from tickmind.decision.decision import Decision
from tickmind.dialogue.moderation import Moderation, judgement, quoted
from tickmind.engine.tickets import Ticket

_LOOK_BACK_CHARS = 60
_LONGEST_WORD = 40
# Those scripts have no spaces to wait for. Their ranges take 2 ms to compile, so that is left to the first use.
_OPEN_WORD = r"[^\s\u0e00-\u0eff\u2e80-\ud7ff]*\Z"
_SENTENCES = re.compile(r".*([.!?\n][\"')*]*\s|[\u3002\uff01\uff1f])", re.DOTALL)

Ask = Callable[[Decision, dict[str, str]], Ticket | None]
"""`None` if no model can take the question now."""


class Check:
    """One text before the classifier."""

    def __init__(self, screen: "Screen", ticket: Ticket | None, *, passed: bool | None = None) -> None:
        self._screen, self._ticket, self._passed = screen, ticket, passed
        self._waiting_since_s: float | None = None

    def passed(self, real_s: float, *, is_awaited: bool) -> bool | None:
        """`None` until it is known. With no answer to be had the lists' word stands, and that is counted."""
        if self._passed is None:
            if is_awaited and self._waiting_since_s is None:
                self._waiting_since_s = real_s
            is_late = self._waiting_since_s is not None and real_s - self._waiting_since_s > self._screen.patience_s
            if self._ticket and self._ticket.status == "pending" and not is_late:
                return None
            if answer := self._ticket and (
                self._ticket.take() or self._ticket._knowledge.known(self._ticket._cell, None)
            ):
                shares = answer.probabilities or {answer.action: 1.0}
                self._passed = shares.get("offensive", 0.0) < self._screen.threshold
                self._screen.counts["blocked_by_classifier"] += not self._passed
            else:
                self._passed = True
                self._screen.counts["unclassified"] += 1
            self.cancel()
        return self._passed

    def cancel(self) -> None:
        if self._ticket:
            self._ticket.cancel()


class Screen:
    def __init__(
        self, rules: Moderation | None, ask: Ask, counts: Counter[str], patience_s: float, *, on_device: bool
    ) -> None:
        self.rules, self._ask, self.counts, self.patience_s = rules, ask, counts, patience_s
        self.threshold = rules._threshold if rules else 1.0
        self._remote = bool(rules and rules._remote and not on_device)

    def classifies(self, *, replies: bool) -> bool:
        return bool(self.rules and self.rules._classify in (("both",) if replies else ("player", "both")))

    def is_listed(self, text: str) -> bool:
        listed = bool(self.rules and self.rules._is_listed(text))
        self.counts["blocked_by_lists"] += listed
        return listed

    def check(self, text: str, *, is_reply: bool) -> Check:
        if not (self.rules and self.classifies(replies=is_reply) and text.strip()):
            return Check(self, None, passed=True)
        ticket = self._ask(judgement(remote=self._remote), {"line": quoted(text)})
        return Check(self, ticket)


class Gate:
    """Holds back what may turn into a stop word or a listed one, and what the classifier has yet to see."""

    def __init__(self, screen: Screen, stops: Sequence[str]) -> None:
        self._screen, self._stops = screen, stops
        self.text = ""
        """What may be shown."""
        self.is_stopped = self.is_blocked = self.is_through = False
        self._listed_to = 0
        self._pending: tuple[Check, str] | None = None

    def advance(self, heard: str, real_s: float, *, is_whole: bool) -> None:
        if found := [place for stop in self._stops if (place := heard.find(stop)) >= 0]:
            heard, self.is_stopped, is_whole = heard[: min(found)], True, True
        ready = (heard if is_whole else self._settled(heard)).rstrip()
        if len(ready) > self._listed_to:
            start = ready.rfind(" ", 0, max(self._listed_to - _LOOK_BACK_CHARS, 0)) + 1
            self._listed_to, self.is_blocked = len(ready), self._screen.is_listed(ready[start:])
        while not self.is_blocked and (self._pending or len(ready) > len(self.text)):
            self._pending = check, text = self._pending or (
                self._screen.check(ready[len(self.text) :], is_reply=True),
                ready,
            )
            if (passed := check.passed(real_s, is_awaited=True)) is None:
                return
            self._pending, self.is_blocked, self.text = None, not passed, text if passed else self.text
        self.is_through = is_whole

    def cancel(self) -> None:
        if self._pending:
            self._pending[0].cancel()

    def _settled(self, heard: str) -> str:
        begun = (size for stop in self._stops for size in range(1, len(stop)) if heard.endswith(stop[:size]))
        heard = heard[: len(heard) - max(begun, default=0)]
        if self._screen.classifies(replies=True):
            return sentences[0] if (sentences := _SENTENCES.match(heard)) else ""
        if self._screen.rules and (word := re.search(_OPEN_WORD, heard[-_LONGEST_WORD:])):
            return heard[: len(heard) - len(word[0])]
        return heard

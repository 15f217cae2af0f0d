"""All of a mind's conversations: which models they may use, and their turn in each tick."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from msgspec.structs import replace

from tickmind.dialogue.exchange import Exchange
from tickmind.dialogue.reply import Reply
from tickmind.dialogue.screen import Ask
from tickmind.dialogue.utterance import Candidate, Utterance
from tickmind.engine.governor import Governor, Throttle
from tickmind.engine.lineup import Lineup
from tickmind.engine.question import Route
from tickmind.inference.speech import Speech
from tickmind.owner import Owner

log = logging.getLogger("tickmind")

_COUNTED = (
    *("replies", "by_model", "by_writer", "by_moderation", "cancelled", "failures"),
    *("blocked_by_lists", "blocked_by_classifier", "unclassified", "summaries", "summaries_composed"),
    *("messages_dropped", "lines_cut"),
)
_MAX_COMPLAINTS = 64
_PATIENCE_S = 5.0


class Guest(Protocol):
    def _advance(self, real_s: float) -> bool:
        """Whether it has more to do."""

    def _hush(self) -> None: ...


class Going(Protocol):
    """A reply under way."""

    @property
    def reply(self) -> Reply: ...

    def advance(self, real_s: float) -> None: ...

    def stop(self) -> None: ...


class Parlour:
    def __init__(
        self, lineup: Lineup, governor: Governor, owner: Owner, ask: Ask, seed: int, listen: Callable[[], float] | None
    ) -> None:
        """In lockstep, `listen` waits for news of the models, and returns the time."""
        self._lineup, self._governor, self.ask, self.seed, self._listen = lineup, governor, ask, seed, listen
        self.patience_s = math.inf if listen else _PATIENCE_S
        """How long a text that is ready waits for the classifier."""
        self.counts, self.owner = Counter[str](), owner
        self.converse: Callable[[Sequence[str], Reply, Callable[[], Exchange]], Going] = lambda *parts: parts[2]()
        self.note: Callable[[str], None] = lambda deed: None
        """A recording or a replay steps in at these two."""
        self._guests: dict[Guest, None] = {}
        """Those with work under way."""
        self._utterances: list[Utterance] = []
        self._complaints: set[tuple[str, str]] = set()
        self._has_warned = False

    @property
    def busy(self) -> bool:
        return bool(self._guests)

    @property
    def may_speculate(self) -> bool:
        return self._governor.step < Throttle.NO_SPECULATION

    def candidates(self, *, hard: bool, on_device: bool) -> list[Candidate]:
        lineup = self._lineup
        first, reserve = (lineup.lanes(Route(each, on_device)) for each in (hard, True))
        return [
            Candidate(lane, on_device, lane in lineup.strong and lane not in lineup.usual, in_reserve=lane not in first)
            for lane in dict.fromkeys((*first, *reserve))
            if lane.kind.talks and not (lane.kind.on_device and self._governor.step is Throttle.STOPPED)
        ]

    def utter(self, speech: Speech, candidates: Sequence[Candidate], within_s: float, *, patient: bool) -> Utterance:
        if self._listen:
            speech, within_s = replace(speech, exact=True), math.inf
        if self._lineup.all and not self._has_warned and not any(lane.kind.talks for lane in self._lineup.usual):
            self._has_warned = True
            log.warning("no model of this mind can answer an ordinary line; a FunctionModel needs say=")
        self._utterances.append(utterance := Utterance(speech, candidates, within_s, patient=patient))
        return utterance

    def wake(self, guest: Guest) -> None:
        self._guests[guest] = None

    def tick(self, real_s: float) -> None:
        """In lockstep each is heard out before the next begins, since company changes a pass's rounding."""
        for utterance in self._utterances:
            if not utterance.is_over:
                utterance.recast(self._successors)
        for guest in list(self._guests):
            has_more = guest._advance(real_s)
            while self._listen and any(lane.speeches or lane.status == "loading" for lane in self._lineup.all):
                has_more = guest._advance(self._listen())
            if not has_more:
                del self._guests[guest]
        if self._utterances:
            self._report_failures()

    def hush(self) -> None:
        for guest in list(self._guests):
            guest._hush()
        self._guests.clear()

    def stats(self) -> dict[str, Any]:
        return {name: self.counts[name] for name in _COUNTED}

    def _successors(self, candidate: Candidate) -> list[Candidate]:
        is_listed = candidate.lane in self._lineup.lanes(Route(hard=True, on_device=False))
        return [candidate] if is_listed else self.candidates(hard=False, on_device=candidate.is_private)

    def _report_failures(self) -> None:
        for utterance in self._utterances:
            while utterance.failures:
                lane, failure = utterance.failures.pop()
                self.counts["failures"] += 1
                complaint = lane.name, failure.cause[:24]
                if complaint not in self._complaints and len(self._complaints) < _MAX_COMPLAINTS:
                    self._complaints.add(complaint)
                    log.warning("model %s failed in a conversation: %s", lane.name, failure.cause)
        self._utterances = [utterance for utterance in self._utterances if not utterance.is_over]

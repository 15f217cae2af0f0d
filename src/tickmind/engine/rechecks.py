"""Asking a model again about cells that it has answered, to notice when another model has taken its name."""

import logging
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice

from tickmind.decision.answer import Answer
from tickmind.decision.grid import Cell
from tickmind.engine.queue import RequestQueue
from tickmind.engine.request import Request
from tickmind.lookup.cache import is_masked
from tickmind.lookup.lookup import Lookup
from tickmind.lookup.lookups import Lookups

log = logging.getLogger("tickmind")

_CELLS = 4
"""At first, and again for each answer that has changed."""
_OLDEST = 256  # the cells are spread over that many. An answer is then the newest, so all get their turn.
_EVERY_S = 120.0
_LOOKED_AT = 64  # decisions in one tick, to find one that is in use
_CHANGES_TO_FORGET, _SHARE_TO_FORGET = 4, 1 / 3
_REPEATS_TO_CONFIRM = 2
_SHIFT, _SHIFT_WITH_OTHER_ACTION = 0.25, 0.1


@dataclass(slots=True)
class _Round:
    lookup: Lookup
    teacher: str
    is_of_launch: bool
    open: dict[Cell, tuple[Request, Answer]] = field(default_factory=dict)
    """With the answer that each is expected to repeat."""
    repeats: Counter[Cell] = field(default_factory=Counter)
    """How often each other answer has been asked for again, since a model that merely wavers has not changed."""
    asked: set[Hashable] = field(default_factory=set)
    checked: int = 0
    changed: int = 0
    wavers: bool = False

    @property
    def is_over(self) -> bool:
        return self.lookup.teacher.name != self.teacher or all(request.is_over for request, _ in self.open.values())


class Rechecks:
    """A decision has a round when it comes from the store, when its audits show a drift, and now and then in turn."""

    def __init__(self, queue: RequestQueue, lookups: Lookups) -> None:
        self._queue, self._lookups = queue, lookups
        self._rounds: dict[str, _Round] = {}
        self._due_s = _EVERY_S
        self._turns: list[Lookup] = []
        self._calls: dict[str, int] = {}
        """Of each decision, at its last turn."""

    def begin(self, lookup: Lookup, suspects: Mapping[Cell, str] | None = None, *, is_of_launch: bool = False) -> None:
        """Each suspect comes with its action, since the cache may have let it go. With none, it picks a few."""
        round_ = self._rounds.get(lookup.decision._key)
        if round_ is None or round_.is_over:
            round_ = self._rounds[lookup.decision._key] = _Round(lookup, lookup.teacher.name, is_of_launch)
        self._ask(round_, suspects or _pick(round_))
        for cell, action in (suspects or {}).items():
            if cell not in round_.open and cell not in lookup.cache.answers:
                self._request(round_, cell, Answer(action, "cache"))

    def close(self) -> None:
        self._rounds.clear()

    def end(self, lookup: Lookup) -> None:
        self._rounds.pop(lookup.decision._key, None)

    def doubts_store(self, lookup: Lookup) -> bool:
        round_ = self._rounds.get(lookup.decision._key)
        return bool(round_ and round_.is_of_launch and not round_.is_over)

    def tick(self, game_s: float) -> None:
        """One decision at a time, so that the cost does not grow with their number."""
        if game_s < self._due_s:
            return
        if not self._turns:
            known = self._lookups.by_key
            self._turns = list(known.values())
            self._rounds = {key: round_ for key, round_ in self._rounds.items() if not round_.is_over}
            self._calls = {key: calls for key, calls in self._calls.items() if key in known}
        for _ in range(min(len(self._turns), _LOOKED_AT)):
            lookup = self._turns.pop()
            key, calls = lookup.decision._key, lookup.counts["cache"]
            is_in_use, self._calls[key] = calls > self._calls.get(key, 0), calls
            if is_in_use and lookup.decision.ttl is None:
                self.begin(lookup)
                self._due_s = game_s + _EVERY_S
                return
        if not self._turns:
            self._due_s = game_s + _EVERY_S / 8

    def has_model_changed(self, lookup: Lookup, cell: Cell, answer: Answer) -> bool:
        """Takes a new answer with no mask, after the cache has. A few changes only replace their own cells' answers."""
        round_ = self._rounds.get(lookup.decision._key)
        if not (round_ and cell in round_.open and answer.model == round_.teacher == lookup.teacher.name):
            return False
        _, expected = round_.open.pop(cell)
        is_repeated = not _differ(expected, answer)
        repeats = round_.repeats[cell]
        if is_repeated and not repeats:
            round_.checked += 1
        elif not repeats or (is_repeated and repeats < _REPEATS_TO_CONFIRM):
            round_.repeats[cell] += 1
            self._request(round_, cell, answer)
        else:
            round_.checked += 1
            round_.changed += is_repeated
            round_.wavers |= not is_repeated
            self._ask(round_, [] if round_.wavers else _pick(round_))
        have_many = round_.changed >= max(_CHANGES_TO_FORGET, _SHARE_TO_FORGET * round_.checked)
        have_all = round_.is_over and round_.changed == round_.checked > 0
        if has_changed := (have_many or have_all) and not round_.wavers:
            message = "%s: model %s no longer gives the answers that it gave, so those are dropped"
            log.warning(message, lookup.decision.name, round_.teacher)
        return has_changed

    def _ask(self, round_: _Round, cells: Iterable[Cell]) -> None:
        lookup = round_.lookup
        for cell in cells:
            lookup.recall(cell)
            answer = lookup.cache.answers.get(cell)
            is_the_teachers = answer and answer.model == round_.teacher and cell not in lookup.uncalibrated
            if answer and is_the_teachers and cell not in round_.asked:
                self._request(round_, cell, answer)
            round_.asked.add(cell)

    def _request(self, round_: _Round, cell: Cell, expected: Answer) -> None:
        if request := self._queue.add_audit(round_.lookup.decision, cell, None):
            request.is_recheck = True
            round_.open[cell] = request, expected


def _pick(round_: _Round) -> list[Cell]:
    lookup = round_.lookup
    stored = lookup.saved.answers if lookup.saved else ()
    keys = [*islice(stored, _OLDEST), *islice(lookup.cache.answers, _OLDEST)]
    cells = [
        key
        for key in keys
        if isinstance(key, int | tuple)
        and not (is_masked(key) or key in round_.asked or key in lookup.decision._forced)
    ]
    count = min(_CELLS, len(cells))
    return [cells[place * len(cells) // count] for place in range(count)]


def _differ(old: Answer, new: Answer) -> bool:
    """A close call may go either way on another machine, or in another batch."""
    if not (old.probabilities and new.probabilities):
        return old.action != new.action
    shift = sum(max(share - new.probabilities.get(action, 0.0), 0.0) for action, share in old.probabilities.items())
    return shift > (_SHIFT if old.action == new.action else _SHIFT_WITH_OTHER_ACTION)

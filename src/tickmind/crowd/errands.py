"""What a crowd wants of a mind: lowest step first, through outages, with each result put on record as it comes."""

import heapq
import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple, Protocol

from tickmind.backstage.backstage import Backstage
from tickmind.decision.decision import Decision
from tickmind.engine.lane import Lane, cannot_be_had
from tickmind.errors import ModelError
from tickmind.inference.model import Failure
from tickmind.store.run import Run, Spend

PATIENCE_S = 300.0
"""How long a server that has answered before may be down until a run gives up."""
MAX_FAILURES = 20
_AT_ONCE = 2048
_CELLS_PER_SLOT = 128  # of a model that takes them in batches, which are of one decision each

Rank = tuple[int, int]
"""A step and a row."""


class Errand(Protocol):
    fills_slot: bool

    def start(self) -> None: ...

    def poll(self) -> bool | None:
        """`None` while it is under way, and then whether a model answered."""

    def finish(self) -> Failure | None:
        """Returns why, if residents are left to the rule."""

    def cancel(self) -> None: ...


class Countdown:
    def __init__(self, count: int, then: Callable[[], None]) -> None:
        self._left, self._then = count + 1, then
        self.tick()

    def tick(self) -> None:
        self._left -= 1
        if not self._left:
            self._then()


class _Need(NamedTuple):
    rank: Rank
    number: int
    decision: Decision
    errands: Iterator[Errand]


class _Started(NamedTuple):
    need: _Need
    lane: Lane
    load: int


class Errands:
    """An errand is made only when its model has room for it, so a batch takes in all who have come by then."""

    def __init__(self, backstage: Backstage, run: Run) -> None:
        self._backstage, self._run = backstage, run
        self._needs: dict[str, list[_Need]] = {}
        self._under_way: dict[Errand, _Started] = {}
        self._load = Counter[Lane]()
        self._numbers = count()
        self._heard_s, self._failures = 0.0, 0

    @property
    def busy(self) -> bool:
        return bool(self._needs or self._under_way)

    def add(self, rank: Rank, decision: Decision, errands: Iterator[Errand]) -> None:
        if not self.busy:
            self._heard_s = time.monotonic()
        need = _Need(rank, next(self._numbers), decision, errands)
        heapq.heappush(self._needs.setdefault(decision.name, []), need)

    def work(self, wait_s: float) -> None:
        """Raises if a model cannot be had, since a study on fallbacks alone would only look like one."""
        self._start()
        if not self._under_way:
            return
        before = self._spent()
        self._need_model(next(iter(self._under_way.values())).need.decision, wait_s)
        self._backstage.work(wait_s, until_done=True)
        over = [(errand, answered) for errand in self._under_way if (answered := errand.poll()) is not None]
        for errand, answered in over:
            self._end(errand, answered)
        self._run.charge(self._spent().plus(before, times=-1))

    def cancel(self) -> None:
        for errand in self._under_way:
            errand.cancel()
        self._needs, self._under_way, self._load = {}, {}, Counter()

    def lane(self, decision: Decision) -> Lane:
        lineup = self._backstage.lineup
        return lineup.serving(decision) or lineup.lanes_for(decision)[0]

    def _start(self) -> None:
        def has_room(lane: Lane) -> bool:
            return self._load[lane] < lane.kind.slots * _CELLS_PER_SLOT and len(self._under_way) < _AT_ONCE

        while firsts := [needs[0] for needs in self._needs.values() if has_room(self.lane(needs[0].decision))]:
            need = min(firsts)
            if errand := next(need.errands, None):
                lane = self.lane(need.decision)
                load = _CELLS_PER_SLOT if errand.fills_slot or lane.kind.most_at_once == 1 else 1
                self._under_way[errand] = _Started(need, lane, load)
                self._load[lane] += load
                errand.start()
            else:
                heapq.heappop(needs := self._needs[need.decision.name])
                if not needs:
                    del self._needs[need.decision.name]

    def _end(self, errand: Errand, answered: bool) -> None:
        need, lane, load = self._under_way[errand]
        if answered:
            self._heard_s, self._failures = time.monotonic(), 0
        if answered or self._backstage.lineup.serving(need.decision):
            failure = errand.finish()
            self._failures += bool(failure)
            if failure and self._failures >= MAX_FAILURES:
                raise ModelError(f"model {lane.name} has failed {MAX_FAILURES} times in a row: {failure.cause}")
        else:
            self._bear_with(need.decision)
            self.add(need.rank, need.decision, iter([errand]))
        del self._under_way[errand]
        self._load[lane] -= load

    def _need_model(self, decision: Decision, wait_s: float) -> None:
        try:
            self._backstage.need_model(decision)
        except ModelError:
            self._bear_with(decision)
            time.sleep(wait_s)

    def _bear_with(self, decision: Decision) -> None:
        lanes = self._backstage.lineup.lanes_for(decision)
        passing = any(lane.breaker.is_outage and lane.counts["answers"] and lane.status != "closed" for lane in lanes)
        if not passing or time.monotonic() - self._heard_s > PATIENCE_S:
            raise cannot_be_had(lanes)

    def _spent(self) -> Spend:
        meters = [lane.meter.stats() for lane in self._backstage.lineup.all]
        requests, read, written = (sum(m[key] for m in meters) for key in ("requests", "input_tokens", "output_tokens"))
        prices = [meter["money"] for meter in meters if meter["money"] is not None]
        return Spend(requests, read, written, sum(prices) if prices else None, time.monotonic())

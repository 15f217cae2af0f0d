"""Personal questions: batches of residents who face one decision in one world, each in a seat of their own."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tickmind.crowd import dice
from tickmind.crowd.ask import Ask
from tickmind.crowd.errands import Countdown, Errands, Rank
from tickmind.crowd.memory import Memories
from tickmind.crowd.seats import Seat, enter, seat, world_in_words
from tickmind.crowd.tally import BATCH, MAJOR_BATCH
from tickmind.engine.question import Sitting
from tickmind.engine.queue import Queue
from tickmind.inference.model import Failure, GroupAnswers, GroupQuery
from tickmind.store.run import Paid, Run

_LEAST_FLAGGED, _SAME = 8, 0.8


class PanelErrand:
    fills_slot = True

    def __init__(self, queue: Queue, seats: Sequence[Seat], hear: Callable[[Sitting], Failure | None]) -> None:
        self._queue, self._seats, self._hear = queue, seats, hear

    def start(self) -> None:
        seats, ask = self._seats, self._seats[0].ask
        panel = GroupQuery(world_in_words(ask), [each.query for each in seats], at_length=ask.trigger.major)
        self._sitting = Sitting(panel, [each.state for each in seats])
        self._queue.convene(ask.trigger.decision, self._sitting)

    def poll(self) -> bool | None:
        return self._sitting.verdicts is not None if self._sitting.over else None

    def finish(self) -> Failure | None:
        return self._hear(self._sitting)

    def cancel(self) -> None:
        self._queue.adjourn(self._sitting)


@dataclass(slots=True, order=True)
class _Party:
    """Those of an ask who are in no batch yet."""

    rank: Rank
    ask: Ask = field(compare=False)
    places: NDArray[np.intp] = field(compare=False)
    settle: Callable[[], None] = field(compare=False)


@dataclass(slots=True)
class _Lobby:
    """All who could share a batch, whatever their group and step."""

    parties: list[_Party] = field(default_factory=list)
    count: int = 0


class Personal:
    def __init__(self, queue: Queue, errands: Errands, run: Run, memories: Memories, *, regroup: bool) -> None:
        self._queue, self._errands, self._run, self._memories, self._regroup = queue, errands, run, memories, regroup
        self._lobbies: dict[tuple[str, bool, str], _Lobby] = {}
        self._most: dict[str, int] = {}
        """The size of a decision's batches, once a larger one has been rejected."""

    def submit(self, ask: Ask, then: Callable[[], None]) -> None:
        settle, moment = Countdown(len(ask.open), then).tick, ask.moment
        if not len(places := self._recall(ask, settle)):
            return
        lots = dice.scramble(ask.rows[places], moment.seed, moment.step, "seat", ask.trigger.name)
        kind = ask.trigger.name, ask.turn > 0, world_in_words(ask)
        lobby, party = self._lobbies.setdefault(kind, _Lobby()), _Party(ask.rank, ask, places[lots.argsort()], settle)
        heapq.heappush(lobby.parties, party)
        lobby.count += len(places)
        self._errands.add(party.rank, ask.trigger.decision, self._panels(kind, party))

    def _recall(self, ask: Ask, settle: Callable[[], None]) -> NDArray[np.intp]:
        """Takes from the journal what a killed run has paid for. Returns the places of the rest."""
        if not (paid := self._run.seats(ask.moment.step, ask.trigger.name, ask.turn, ask.rows[ask.open].tolist())):
            return ask.open
        unasked, flagged = [], list[Seat]()
        for each in seat(ask, ask.open, self._memories, settle):
            known = paid.get(int(ask.rows[each.place]))
            if known is None or known.checksum != each.checksum:
                unasked.append(each.place)
                continue
            _enter_all([each], [known.verdict])
            if known.stands:
                settle()
            else:
                flagged.append(each)
        self._deal(flagged, regrouped=True)
        return np.array(unasked, np.intp)

    def _panels(self, kind: tuple[str, bool, str], party: _Party) -> Iterator[PanelErrand]:
        """Until the party is seated. Batches are of even size, and keep groups together so that few wait for each."""
        trigger = party.ask.trigger
        while len(party.places):
            lobby, seats, model = self._lobbies[kind], list[Seat](), self._errands.lane(trigger.decision).kind
            # A model that judges seat by seat gains nothing from a full batch while it has a slot to spare.
            most = self._most.get(trigger.name, MAJOR_BATCH if trigger.major else BATCH)
            batches = max(-(-lobby.count // most), 1 if model.writes else model.slots)
            size = -(-lobby.count // batches)
            while len(seats) < size:
                first = lobby.parties[0]
                taken, first.places = np.split(first.places, [size - len(seats)])
                seats += seat(first.ask, taken, self._memories, first.settle)
                if not len(first.places):
                    heapq.heappop(lobby.parties)
            lobby.count -= size
            if not lobby.count:
                del self._lobbies[kind]
            yield PanelErrand(self._queue, seats, partial(self._hear, seats, regrouped=False))

    def _hear(self, seats: list[Seat], sitting: Sitting, *, regrouped: bool) -> Failure | None:
        if sitting.failure and sitting.failure.lasting and len(seats) > 1:  # most likely too long for its context
            name = seats[0].ask.trigger.name
            self._most[name] = min(self._most.get(name, BATCH), -(-len(seats) // 2))
            self._deal(seats, regrouped=regrouped)
            return None
        ask, choices = seats[0].ask, _enter_all(seats, sitting.verdicts or [])
        name, alike = ask.trigger.name, max(Counter(choices).values(), default=0)
        is_same = len(choices) >= _LEAST_FLAGGED and alike > _SAME * len(choices)
        flagged = not regrouped and is_same and len({each.profile for each in seats}) > 1
        again = flagged and self._regroup and not ask.turn and self._errands.lane(ask.trigger.decision).kind.writes
        self._run.count(name, calls=len(seats), flagged=flagged, regrouped=again)
        if len(choices) > 1 and not (again or ask.turn):
            self._run.count(name, batched=len(choices), alike=alike)
        for each in seats:
            if sitting.verdicts or each.verdict:
                place = each.ask.moment.step, name, each.ask.turn, int(each.ask.rows[each.place])
                self._run.add_seat(*place, Paid(each.checksum, each.verdict, stands=not again))
            if not again:
                each.settle()
        self._deal(seats if again else [], regrouped=True)
        return sitting.failure

    def _deal(self, seats: list[Seat], *, regrouped: bool) -> None:
        """Into two batches or more, as cards are, so that like residents part, and in another order."""
        seats = sorted(seats, key=lambda each: each.ask.cells[each.place])[::-1]
        count = max(-(-len(seats) // BATCH), 2)
        for batch in filter(None, (seats[start::count] for start in range(count))):
            panel = PanelErrand(self._queue, batch, partial(self._hear, batch, regrouped=regrouped))
            self._errands.add(min(each.ask.rank for each in batch), batch[0].ask.trigger.decision, iter([panel]))


def _enter_all(seats: Sequence[Seat], verdicts: GroupAnswers) -> list[int]:
    """Returns the choices that were made. One who gets no answer on regrouping keeps the first."""
    for each, verdict in zip(seats, verdicts, strict=False):
        if verdict:
            each.verdict = verdict
            enter(each.ask, each.place, verdict)
    return [int(each.ask.choices[each.place]) for each in seats if each.verdict]

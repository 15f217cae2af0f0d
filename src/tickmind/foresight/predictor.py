"""Learning what agents tend to be asked next."""

from collections import deque
from collections.abc import Hashable, Iterator
from operator import add, sub
from typing import Generic, NamedTuple, TypeVar

from cachetools import FIFOCache
from msgspec import Struct

from tickmind.decision.decision import Decision
from tickmind.decision.grid import Cell, State

T = TypeVar("T", bound=Hashable)

MAX_AGENTS = 20_000
MAX_CONTEXTS = 20_000
_MAX_SUCCESSORS = 6
_LEAST_SEEN = 3
_LEAST_LIKELIHOOD = 0.25
_EVERY_S = 0.05
_MOVES_PER_PASS = 12  # each costs some 20 microseconds of a tick
_SLACK = 1.5


class Expectation(NamedTuple):
    decision: Decision
    state: State
    within_s: float
    likelihood: float


class NGram(Generic[T]):
    """Counts what followed the last two steps and the last one, and predicts from the longer that it knows well."""

    def __init__(self) -> None:
        self._counts = FIFOCache[tuple[T, ...], dict[T, int]](MAX_CONTEXTS)

    def see(self, history: tuple[T, ...], successor: T) -> tuple[T, ...]:
        """Returns the history that now holds."""
        for start in range(len(history)):
            counts = self._counts[history[start:]] = self._counts.get(history[start:], {})  # which makes it the newest
            if successor not in counts and len(counts) >= _MAX_SUCCESSORS:
                rarest = min(counts, key=counts.__getitem__)
                del counts[rarest]
            counts[successor] = counts.get(successor, 0) + 1
        return (*history[-1:], successor)

    def predict(self, history: tuple[T, ...]) -> list[tuple[T, float]]:
        for start in range(len(history)):
            counts = self._counts.get(history[start:], {})
            total = sum(counts.values()) + 1
            least = max(_LEAST_SEEN, _LEAST_LIKELIHOOD * total)
            if likely := [(successor, seen / total) for successor, seen in counts.items() if seen >= least]:
                return likely
        return []


class _Track(Struct):
    """One agent's way through one decision's cells."""

    cell: Cell
    moved_s: float = 0.0
    gap_s: float = 0.0
    bins: list[int] | None = None
    steps: tuple[tuple[str, tuple[int, ...]], ...] = ()


class TransitionPredictor:
    """Two n-grams, shared by all agents.

    One is over decisions and cells, and brings back what has left the cache or was never served. The other is over the
    steps between a decision's cells, such as "one bin nearer", and so reaches cells in which nobody has been yet.
    """

    def __init__(self) -> None:
        self.dropped = 0
        self._tracks: dict[tuple[Hashable, str], _Track] = {}
        self._histories: dict[Hashable, tuple[tuple[tuple[str, Cell], ...], float]] = {}
        self._decisions: dict[str, tuple[Decision, State]] = {}
        self._moves: deque[tuple[Hashable, Decision, Cell, State, _Track, float]] = deque(maxlen=_MOVES_PER_PASS)
        self._places, self._steps = NGram[tuple[str, Cell]](), NGram[tuple[str, tuple[int, ...]]]()
        self._next_pass_s = 0.0

    def note(self, agent: Hashable, decision: Decision, cell: Cell, state: State, now_s: float) -> None:
        """On the game's hot path, so it only queues a change of cell."""
        track = self._tracks.get((agent, decision._key))
        if track is None:
            track = _remember(self._tracks, (agent, decision._key), _Track(cell, now_s))
        elif track.cell == cell:
            return
        track.cell = cell
        if len(self._moves) == _MOVES_PER_PASS:
            self.dropped += 1
            track.bins = None  # a step is known only between two moves that were both seen
        else:
            self._moves.append((agent, decision, cell, decision._grid.copy(state), track, now_s))

    def predict(self, now_s: float) -> list[Expectation]:
        """Learns from the moves that were noted, and returns what is likely to follow them."""
        if not self._moves or (now_s < self._next_pass_s and len(self._moves) < _MOVES_PER_PASS):
            return []
        self._next_pass_s, expected = now_s + _EVERY_S, list[Expectation]()
        while self._moves:
            agent, decision, cell, state, track, moved_s = self._moves.popleft()
            _remember(self._decisions, decision._key, (decision, state))
            expected += self._follow_places(agent, decision, cell, moved_s)
            if isinstance(cell, int):
                expected += self._follow_steps(decision, cell, state, track, moved_s)
        return expected

    def reset(self) -> None:
        """Agents start anew. What agents tend to do stays known."""
        self._tracks.clear()
        self._histories.clear()
        self._moves.clear()

    def _follow_places(self, agent: Hashable, decision: Decision, cell: Cell, moved_s: float) -> Iterator[Expectation]:
        history, earlier_s = self._histories.get(agent, ((), moved_s))
        history = self._places.see(history, (decision._key, cell))
        _remember(self._histories, agent, (history, moved_s))
        for (key, successor), likelihood in self._places.predict(history):
            if key in self._decisions:
                other, state = self._decisions[key]
                yield Expectation(
                    other, {**state, **other._grid.sample(successor)}, _SLACK * (moved_s - earlier_s), likelihood
                )

    def _follow_steps(
        self, decision: Decision, cell: int, state: State, track: _Track, moved_s: float
    ) -> Iterator[Expectation]:
        grid, earlier = decision._grid, track.bins
        track.bins = bins = grid.bins(cell)
        track.gap_s, track.moved_s = moved_s - track.moved_s, moved_s
        if earlier is None:
            track.steps = ()
            return
        track.steps = self._steps.see(track.steps, (decision._key, tuple(map(sub, bins, earlier))))
        for (_, step), likelihood in self._steps.predict(track.steps):
            ahead = list(map(add, bins, step))
            if all(0 <= index < size for index, size in zip(ahead, grid.shape, strict=True)):
                yield Expectation(
                    decision, {**state, **grid.sample(grid.cell(ahead))}, _SLACK * track.gap_s, likelihood
                )


K = TypeVar("K")
V = TypeVar("V")


def _remember(table: dict[K, V], key: K, value: V) -> V:
    """A full table starts again: its entries are hints, and soon come back."""
    if len(table) >= MAX_AGENTS and key not in table:
        table.clear()
    table[key] = value
    return value

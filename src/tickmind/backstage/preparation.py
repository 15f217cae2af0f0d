"""Working through the cells that `prepare` has asked for."""

from collections.abc import Container, Iterator

from tickmind.engine.lineup import Lineup
from tickmind.engine.question import Tier
from tickmind.engine.queue import Queue
from tickmind.engine.tutor import Tutor
from tickmind.foresight import exploration
from tickmind.lookup.ladder import Ladder

_QUEUED = 32
_TRIES_PER_CELL = 20


class Preparation:
    def __init__(self, queue: Queue, lineup: Lineup, tutor: Tutor) -> None:
        self._queue, self._lineup, self._tutor = queue, lineup, tutor
        self._plans: dict[str, tuple[Ladder, Iterator[int | None]]] = {}

    @property
    def names(self) -> list[str]:
        return [ladder.decision.name for ladder, _ in self._plans.values()]

    @property
    def busy(self) -> bool:
        """Whether it has more to queue right now."""
        return any(self._room(ladder) for ladder, _ in self._plans.values())

    def add(self, ladder: Ladder, max_cells: int) -> None:
        if ladder.learner:
            ladder.learner.wanted |= ladder.decision._grid.size > max_cells
        if self._lineup.route(ladder.decision) or self._lineup.incoming:
            self._plans[ladder.decision._key] = ladder, self._plan(ladder, max_cells)

    def keep_only(self, keys: Container[str]) -> None:
        """Drops the plans of all other decisions, and their cells that wait for no other reason."""
        self._plans = {key: plan for key, plan in self._plans.items() if key in keys}
        for question in self._queue.waiting():
            if question.tier is Tier.EXPLORED and question.decision._key not in keys:
                self._queue.finish(question)

    def advance(self) -> None:
        """Keeps a few of the cells in the queue, taking turns between decisions."""
        if not self._plans:
            return
        key = next(iter(self._plans))
        ladder, plan = self._plans[key] = self._plans.pop(key)
        for _ in range(self._room(ladder)):
            if (cell := next(plan, -1)) is None:
                return
            if cell < 0:
                del self._plans[key]
                return
            if _lacks(ladder, cell):
                self._queue.explore(ladder.decision, cell)

    def _room(self, ladder: Ladder) -> int:
        route = self._lineup.route(ladder.decision)
        room = _QUEUED - self._queue.exploring(route) if route else 0
        return room if room >= _QUEUED // 2 else 0

    def _plan(self, ladder: Ladder, max_cells: int) -> Iterator[int | None]:
        """Cells to prepare, with `None` while the next ones depend on a student that is still being trained."""
        grid, learner = ladder.decision._grid, ladder.learner
        if grid.size <= max_cells:
            yield from exploration.every_cell(grid)
            return
        while ladder.saved:
            yield None
        asked, known = set[int](), 0 if ladder.mixed else len(ladder.cache)

        def is_new(cell: int) -> bool:
            return cell not in asked and _lacks(ladder, cell)

        spread = later = exploration.spread(grid, ladder.seed)
        if learner and learner.encoding:
            later = exploration.least_sure(grid, lambda: learner.judge.newest, is_new, ladder.seed)
        for _ in range(_TRIES_PER_CELL * max_cells):
            if known + len(asked) >= max_cells:
                return
            first_half = known + len(asked) < max_cells // 2
            if is_new(cell := next(spread if first_half else later)):
                asked.add(cell)
            yield cell
            while not first_half and learner and learner.wants_lesson and self._tutor.busy:
                yield None


def _lacks(ladder: Ladder, cell: int) -> bool:
    return not ladder.has(cell) or ladder.is_outdated(cell)

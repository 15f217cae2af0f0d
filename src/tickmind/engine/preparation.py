"""Working through the cells that `prepare` has asked for, and those whose answers need calibrating again."""

from collections.abc import Container, Iterator
from statistics import fmean

from tickmind.engine.queue import RequestQueue
from tickmind.engine.registry import ModelRegistry
from tickmind.engine.request import Priority
from tickmind.engine.trainer import Trainer
from tickmind.foresight import exploration
from tickmind.lookup.lookup import Lookup
from tickmind.lookup.lookups import Lookups

_QUEUED = 32
_TRIES_PER_CELL = 20
_SAMPLED = 64  # cells, to see how many of all the rules leave


class Preparation:
    def __init__(self, queue: RequestQueue, registry: ModelRegistry, lookups: Lookups, trainer: Trainer) -> None:
        self._queue, self._registry, self._lookups, self._trainer = queue, registry, lookups, trainer
        self._plans: dict[str, tuple[Lookup, Iterator[int | None]]] = {}

    @property
    def names(self) -> list[str]:
        return [lookup.decision.name for lookup, _ in self._plans.values()]

    @property
    def is_busy(self) -> bool:
        """Whether it has more to queue right now."""
        return bool(self._lookups.to_calibrate) or any(self._room(lookup) for lookup, _ in self._plans.values())

    def add(self, lookup: Lookup, max_cells: int) -> None:
        if lookup.distiller:
            lookup.distiller.is_wanted |= lookup.decision._grid.size > max_cells
        if self._registry.route(lookup.decision) or self._registry.incoming:
            self._plans[lookup.decision._key] = lookup, self._plan(lookup, max_cells)

    def keep_only(self, keys: Container[str]) -> None:
        """Drops the plans of all other decisions, and their cells that wait for no other reason."""
        self._plans = {key: plan for key, plan in self._plans.items() if key in keys}
        for request in self._queue.waiting():
            if request.priority is Priority.PREPARE and request.decision._key not in keys:
                self._queue.cancel(request)

    def advance(self) -> None:
        """Keeps a few of the cells in the queue, taking turns between decisions."""
        while self._lookups.to_calibrate:
            lookup = self._lookups.to_calibrate.pop()
            cells = [key for key in lookup.uncalibrated if isinstance(key, int)]
            self._plans[f"{lookup.decision._key} calibration"] = lookup, iter(cells)
        if not self._plans:
            return
        key = next(iter(self._plans))
        lookup, plan = self._plans[key] = self._plans.pop(key)
        for _ in range(self._room(lookup)):
            if (cell := next(plan, -1)) is None:
                return
            if cell < 0:
                del self._plans[key]
                return
            if _lacks(lookup, cell):
                self._queue.add_prepared(lookup.decision, cell)

    def _room(self, lookup: Lookup) -> int:
        route = None if lookup.is_being_read else self._registry.route(lookup.decision)
        room = _QUEUED - len(self._queue.routes[route].by_priority[Priority.PREPARE]) if route else 0
        return room if room >= _QUEUED // 2 else 0

    def _plan(self, lookup: Lookup, max_cells: int) -> Iterator[int | None]:
        """Cells to prepare, with `None` while the next ones depend on a student that is still being trained."""
        grid, distiller = lookup.decision._grid, lookup.distiller
        open_share = fmean(not lookup.rules.settle(cell) for cell in grid.spread(_SAMPLED)) if lookup.rules.all else 1
        if grid.size * max(open_share, 1 / _TRIES_PER_CELL) <= max_cells:
            yield from exploration.every_cell(grid)
            return
        while lookup.saved:
            yield None
        asked, known = set[int](), 0 if lookup.has_provisional else len(lookup.cache)

        def is_new(cell: int) -> bool:
            return cell not in asked and _lacks(lookup, cell)

        spread = later = exploration.spread(grid, lookup.seed)
        if distiller and distiller.encoding:
            later = exploration.least_sure(grid, lambda: distiller.validator.candidate, is_new, lookup.seed)
        for _ in range(_TRIES_PER_CELL * max_cells):
            if known + len(asked) >= max_cells:
                return
            first_half = known + len(asked) < max_cells // 2
            if is_new(cell := next(spread if first_half else later)):
                asked.add(cell)
            yield cell
            while not first_half and distiller and distiller.wants_training and self._trainer.is_busy:
                yield None


def _lacks(lookup: Lookup, cell: int) -> bool:
    return not lookup.has(cell) or (lookup.is_outdated(cell) and not lookup.rules.settle(cell))

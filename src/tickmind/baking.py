"""From a mind that has a model to a policy that needs none."""

import random
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import msgspec

from tickmind.decision.decision import Decision
from tickmind.distill.admission import ErrorTally, Looks, upper_bound
from tickmind.distill.validator import Audit, outcomes_of
from tickmind.errors import DefinitionError, ModelError
from tickmind.files import write_together
from tickmind.foresight.exploration import every_cell
from tickmind.lookup.lookup import Lookup
from tickmind.mind import Mind
from tickmind.policy.file import Baked, Measured, Row, check_size, most_rows
from tickmind.policy.policy import Policy
from tickmind.policy.student import LEAST_CONFIDENCE, Student

_STEP = 16
_MOST_DRAWS = 200_000
_LEAST_ANSWERED = 0.9


def cells_to_ask(decision: Decision, max_cells: int) -> int:
    return decision._grid.size if decision._grid.size <= max_cells else max_cells + _checks(decision)


def blank_policy(decision: Decision) -> Baked:
    if decision._grid.texts or not isinstance(decision.fallback, str):
        raise DefinitionError(f"{decision.name}: a decision with a Text feature or a fallback function cannot be baked")
    return Baked.blank(decision)


def bake(mind: Mind, decision: Decision, max_cells: int, progress: Callable[[int], object]) -> Baked:
    """Blocks. `progress` is told how many cells are known. Raises if a failure leaves cells to the fallback."""
    blank_policy(decision)
    if cells_to_ask(decision, max_cells) > (most := most_rows(decision)):
        raise DefinitionError(f"{decision.name}: a policy holds {most:,} of its cells at most; lower --max-cells")
    _, lookup = mind._lookup(decision)
    mind.prepare(decision, max_cells=max_cells)
    while not mind.wait(timeout=0.5):
        progress(len(lookup.cache.answers))
    # `prepare` passes over a cell that fails, and stops before a budget is spent.
    missing = _missing_cells(lookup, max_cells)
    if _ask(mind, lookup, missing, progress):
        mind.wait()  # for the student to learn from them
    failed = [cell for cell in missing if not lookup.has(cell)]
    student, measured, distiller = None, None, lookup.distiller
    if len(lookup.cache.answers) < decision._grid.size and _unknown_cells(lookup, 1):
        if distiller and distiller.validator.candidate:
            student, measured = _validate(mind, lookup, distiller.validator.candidate, progress)
        elif distiller and distiller._trained_on and not failed:
            raise ModelError(f"{decision.name}: the training of its student failed")
    if failed and not student:
        _insist(mind, lookup, failed)
    answers = ((cell, answer) for cell, answer in lookup.cache.answers.items() if isinstance(cell, int))
    return msgspec.structs.replace(
        Baked.blank(decision, mind.stats()["models"][0]["name"], lookup.rules.read),
        table={cell: Row.of(decision, answer) for cell, answer in sorted(answers, key=lambda pair: pair[0])},
        student=student.weights if student else None,
        threshold=student.threshold if student else None,
        measured=measured,
    )


def write(baked: Baked, folder: Path) -> None:
    """Both files or neither."""
    from tickmind.convert.policy_graph import policy_graph

    try:
        check_size(content := msgspec.json.encode(baked))
    except ValueError as error:
        raise DefinitionError(f"the policy could not be loaded, since {error}; lower --max-cells") from None
    graph = policy_graph(Policy(baked)).SerializeToString()
    write_together({folder / "policy.onnx": graph, folder / "policy.json": content})


def _checks(decision: Decision) -> int:
    return min(3 * Looks().audits_needed(decision.max_error), 20_000) if decision.max_error and decision.voters else 0


def _missing_cells(lookup: Lookup, max_cells: int) -> list[int]:
    """As many as the table is short of."""
    tried = islice(every_cell(lookup.decision._grid), max(_MOST_DRAWS, max_cells))
    return list(islice((cell for cell in tried if not lookup.has(cell)), max(max_cells - len(lookup.cache), 0)))


def _ask(mind: Mind, lookup: Lookup, cells: list[int], progress: Callable[[int], object]) -> list[tuple[int, str]]:
    """The cells that it answers, with their actions. It may refuse one here and there, but not all of a step."""
    decision, answered = lookup.decision, list[tuple[int, str]]()
    for start in range(0, len(cells), _STEP):
        some = cells[start : start + _STEP]
        answers = mind.ask_and_wait(decision, map(decision._grid.sample, some))
        actions = [(cell, each.action) for cell, each in zip(some, answers, strict=True) if each.source != "fallback"]
        if len(some) == _STEP and not actions:
            _insist(mind, lookup, some)
        answered += actions
        progress(len(lookup.cache.answers))
    return answered


def _insist(mind: Mind, lookup: Lookup, cells: list[int]) -> None:
    """Asks once more, with a ticket, which is told the cause of a failure."""
    decision, grid = lookup.decision, lookup.decision._grid
    for cell in cells:
        ticket = mind._engine.tickets.insist(lookup, decision, cell, None, grid.sample(cell))
        mind.wait()
        if not ticket.take():
            cause = ticket._failure.cause if ticket._failure else "the request was lost"
            raise ModelError(f'{decision.name}: the model gave no answer for "{grid.describe(cell)}": {cause}')


def _unknown_cells(lookup: Lookup, count: int) -> list[int]:
    """Drawn evenly, with replacement. There are fewer if the table and the rules leave next to none."""
    rng, size = random.Random(lookup.seed + len(lookup.cache)), lookup.decision._grid.size
    drawn = (rng.randrange(size) for _ in range(_MOST_DRAWS))
    return list(islice((cell for cell in drawn if not lookup.has(cell)), count))


def _validate(
    mind: Mind, lookup: Lookup, student: Student, progress: Callable[[int], object]
) -> tuple[Student | None, Measured]:
    """On cells that it has never seen, by the same test as in a running game. One that fails is left out."""
    decision = lookup.decision
    student.threshold = LEAST_CONFIDENCE
    cells = _unknown_cells(lookup, _checks(decision))
    truths = _ask(mind, lookup, cells, progress)
    if len(truths) < _LEAST_ANSWERED * len(cells):  # or the student would be blamed for too short a test
        _insist(mind, lookup, [cell for cell in cells if not lookup.has(cell)])
        truths = _ask(mind, lookup, cells, progress)
    audits = [Audit(cell, lookup.rules.narrow(cell, None), None, action) for cell, action in truths]
    (outcomes,) = outcomes_of(student, audits, list(decision.actions), student.threshold)
    tally = ErrorTally.of(outcomes)
    measured = Measured(len(audits), tally.audits, tally.audits - tally.wrong, upper_bound(tally.wrong, tally.audits))
    return student if tally.admits(decision.max_error) else None, measured

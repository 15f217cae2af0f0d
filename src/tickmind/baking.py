"""From a mind that has a model to a policy that needs none."""

import random
from collections.abc import Callable
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import msgspec

from tickmind.decision.decision import Decision
from tickmind.distill.admission import ErrorTally, Looks, upper_bound
from tickmind.distill.validator import Audit, outcomes_of
from tickmind.errors import DefinitionError, ModelError
from tickmind.files import whole_file
from tickmind.lookup.lookup import Lookup
from tickmind.mind import Mind
from tickmind.policy.file import Baked, Measured, Row
from tickmind.policy.policy import Policy
from tickmind.policy.student import LEAST_CONFIDENCE, Student

_STEP = 16
_MOST_DRAWS = 200_000


def cells_to_ask(decision: Decision, max_cells: int) -> int:
    return decision._grid.size if decision._grid.size <= max_cells else max_cells + _checks(decision)


def blank_policy(decision: Decision) -> Baked:
    if decision._grid.texts or not isinstance(decision.fallback, str):
        raise DefinitionError(f"{decision.name}: a decision with a Text feature or a fallback function cannot be baked")
    return Baked.blank(decision)


def bake(mind: Mind, decision: Decision, max_cells: int, progress: Callable[[int], object]) -> Baked:
    """Blocks. `progress` is told how many cells are known."""
    blank_policy(decision)
    lookup = mind._lookup(decision)
    mind.prepare(decision, max_cells=max_cells)
    while not mind.wait(timeout=0.5):
        progress(len(lookup.cache.answers))
    unknown = _unknown_cells(lookup, 1) if len(lookup.cache.answers) < decision._grid.size else []
    if unknown and not len(lookup.cache):
        mind.ask_and_wait(decision, [decision._grid.sample(unknown[0])])  # raises, if it knows why
        raise ModelError(f"{decision.name}: the model gave no answers")
    student, measured = lookup.distiller.validator.candidate if lookup.distiller else None, None
    if student and unknown:
        student, measured = _validate(mind, lookup, student, progress)
    else:
        student = None
    answers = ((cell, answer) for cell, answer in lookup.cache.answers.items() if isinstance(cell, int))
    return msgspec.structs.replace(
        Baked.blank(decision, mind.stats()["models"][0]["name"], lookup.rules.read),
        table={cell: Row.of(decision, answer) for cell, answer in sorted(answers, key=lambda pair: pair[0])},
        student=student.weights if student else None,
        threshold=student.threshold if student else None,
        measured=measured,
    )


def write(baked: Baked, folder: Path) -> None:
    from tickmind.convert.policy_graph import policy_graph

    files = {"policy.json": msgspec.json.encode(baked), "policy.onnx": policy_graph(Policy(baked)).SerializeToString()}
    with ExitStack() as both:
        for name, content in files.items():
            both.enter_context(whole_file(folder / name)).write_bytes(content)


def _checks(decision: Decision) -> int:
    return min(3 * Looks().audits_needed(decision.max_error), 20_000) if decision.max_error and decision.voters else 0


def _unknown_cells(lookup: Lookup, count: int) -> list[int]:
    """Drawn evenly, with replacement. There are fewer if the table and the rules leave next to none."""
    rng, size = random.Random(lookup.seed + len(lookup.cache)), lookup.decision._grid.size
    drawn = (rng.randrange(size) for _ in range(_MOST_DRAWS))
    return list(islice((cell for cell in drawn if not lookup.has(cell)), count))


def _validate(
    mind: Mind, lookup: Lookup, student: Student, progress: Callable[[int], object]
) -> tuple[Student | None, Measured]:
    """On cells that it has never seen, by the same test as in a running game. One that fails is left out."""
    decision, audits = lookup.decision, list[Audit]()
    student.threshold = LEAST_CONFIDENCE
    cells = _unknown_cells(lookup, _checks(decision))
    for start in range(0, len(cells), _STEP):
        some = cells[start : start + _STEP]
        for cell, truth in zip(some, mind.ask_and_wait(decision, map(decision._grid.sample, some)), strict=True):
            if truth.source != "fallback":
                audits.append(Audit(cell, lookup.rules.narrow(cell, None), None, truth.action))
        progress(len(lookup.cache.answers))
    (outcomes,) = outcomes_of(student, audits, list(decision.actions), student.threshold)
    tally = ErrorTally.of(outcomes)
    measured = Measured(len(audits), tally.audits, tally.audits - tally.wrong, upper_bound(tally.wrong, tally.audits))
    return student if tally.admits(decision.max_error) else None, measured

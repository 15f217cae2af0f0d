"""From a mind that has a model to a policy that needs none."""

import random
from collections.abc import Callable
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import msgspec

from tickmind.decision.decision import Decision
from tickmind.distill.admission import RISK, Looks, Tally, upper_bound
from tickmind.errors import DefinitionError, ModelError
from tickmind.files import whole_file
from tickmind.lookup.ladder import Ladder
from tickmind.mind import Mind
from tickmind.policy.file import Baked, Measured, Row
from tickmind.policy.policy import Policy
from tickmind.policy.student import LEAST_CONFIDENCE, Student

_STEP = 16


def cells_to_ask(decision: Decision, max_cells: int) -> int:
    return decision._grid.size if decision._grid.size <= max_cells else max_cells + _checks(decision)


def blank_policy(decision: Decision) -> Baked:
    if decision._grid.texts or not isinstance(decision.fallback, str):
        raise DefinitionError(f"{decision.name}: a decision with a Text feature or a fallback function cannot be baked")
    return Baked.blank(decision)


def bake(mind: Mind, decision: Decision, max_cells: int, progress: Callable[[int], object]) -> Baked:
    """Blocks. `progress` is told how many cells are known."""
    blank = blank_policy(decision)
    ladder = mind._ladders.of(decision)
    mind.prepare(decision, max_cells=max_cells)
    while not mind.wait(timeout=0.5):
        progress(len(ladder.cache.answers))
    if not len(ladder.cache) and len(ladder.cache.answers) < decision._grid.size:
        mind.ask_and_wait(decision, [decision._grid.sample(_unknown_cells(ladder, 1)[0])])  # raises, if it knows why
        raise ModelError(f"{decision.name}: the model gave no answers")
    student, measured = ladder.learner.judge.newest if ladder.learner else None, None
    if student and len(ladder.cache.answers) < decision._grid.size:
        student, measured = _examine(mind, ladder, student, progress)
    else:
        student = None
    answers = ((cell, answer) for cell, answer in ladder.cache.answers.items() if isinstance(cell, int))
    return msgspec.structs.replace(
        blank,
        model=mind.stats()["models"][0]["name"],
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


def _unknown_cells(ladder: Ladder, count: int) -> list[int]:
    """Drawn evenly, with replacement."""
    rng, size = random.Random(ladder.seed + len(ladder.cache)), ladder.decision._grid.size
    return list(islice((cell for cell in iter(lambda: rng.randrange(size), -1) if not ladder.has(cell)), count))


def _examine(
    mind: Mind, ladder: Ladder, student: Student, progress: Callable[[int], object]
) -> tuple[Student | None, Measured]:
    """On cells that it has never seen. As in a running game, a student that fails may not speak."""
    decision, tally, examined = ladder.decision, Tally(), 0
    student.threshold = LEAST_CONFIDENCE
    cells = _unknown_cells(ladder, _checks(decision))
    for start in range(0, len(cells), _STEP):
        some = cells[start : start + _STEP]
        for cell, truth in zip(some, mind.ask_and_wait(decision, map(decision._grid.sample, some)), strict=True):
            if truth.source != "fallback" and (guess := student.guess(cell, None)):
                examined += 1
                tally.count(guess.action == truth.action if (guess.confidence or 0.0) >= student.threshold else None)
        progress(len(ladder.cache.answers))
    measured = Measured(examined, tally.audits, tally.audits - tally.wrong, upper_bound(tally.wrong, tally.audits))
    return student if tally.holds(decision.max_error, RISK) else None, measured

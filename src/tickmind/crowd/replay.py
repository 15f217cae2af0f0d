"""Living a checkpoint's days again, with each choice taken from its events.

Callbacks cannot be compared, and a script may read or change the columns at any step. So a crowd does not jump to the
end of its checkpoint. It runs the same steps, and is refused as soon as it asks anything else or ends a day otherwise.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from tickmind.crowd.cohort import NONE, Cohort
from tickmind.crowd.table import Column
from tickmind.errors import StoreError
from tickmind.store.run import Run, read_params


class _Outcome(NamedTuple):
    action: str | None
    turned_down: str
    params: str | None


class DayReplay:
    """It stands in for the scheduler on one saved day."""

    busy = False

    def __init__(self, run: Run, ids: Column, day: int, steps_per_day: int) -> None:
        self.record = run.day_record(day)
        self._run, self._ids, self._day = run, ids, day
        self._outcomes: dict[tuple[int, str], dict[int | str, _Outcome]] = {}
        distinct: dict[_Outcome, _Outcome] = {}
        steps = range(day * steps_per_day, (day + 1) * steps_per_day)
        for step, resident, decision, *fields in run.events_to_replay(steps):
            outcome = _Outcome(*fields)
            self._outcomes.setdefault((step, decision), {})[resident] = distinct.setdefault(outcome, outcome)

    def submit(self, cohorts: Sequence[Cohort], on_done: Callable[[], None]) -> None:
        for cohort in cohorts:
            saved = self._outcomes.get((cohort.moment.step, cohort.trigger.name), {})
            indices_by_outcome: dict[_Outcome | None, list[int]] = {}
            for index, resident in enumerate(self._ids[cohort.rows].tolist()):
                indices_by_outcome.setdefault(saved.get(resident), []).append(index)
            for outcome, indices in indices_by_outcome.items():
                self._answer(cohort, indices, outcome)
        on_done()

    def work(self, wait_s: float) -> None:
        """Every answer is at hand, so there is none."""

    def check_questions(self, steps: range, questions: dict[int, int]) -> None:
        saved = self.record.questions if self.record else None
        if saved is not None and any(saved.get(step, 0) != questions.get(step, 0) for step in steps):
            self.refuse("asks other questions")

    def refuse(self, difference: str) -> NoReturn:
        raise StoreError(
            f"the checkpoint {self._run.path} is of another run: on day {self._day} this one {difference}. "
            "A callback, a column or a tie has changed, or a callback draws without people.random. "
            "Give another path; or, to go on from a saved day in another way, run up to that day and call fork()"
        )

    def _answer(self, cohort: Cohort, indices: list[int], outcome: _Outcome | None) -> None:
        """One who was turned down took nothing from anybody, so the order of their attempts makes no difference."""
        if outcome is None or outcome.action not in (None, *cohort.actions):
            self.refuse("asks other residents")
        attempts = _listed(outcome.turned_down, cohort.actions)
        if cohort.round_number > len(attempts):
            self.refuse("turns other residents down")
        if cohort.round_number < len(attempts):
            cohort.choices[indices], cohort.is_turned_down[indices] = attempts[cohort.round_number], True
            return
        cohort.choices[indices] = NONE if outcome.action is None else cohort.actions.index(outcome.action)
        params = read_params(outcome.params)
        cohort.params[indices] = [params.get(name, np.nan) for name in cohort.decision.params]


def _listed(text: str, actions: Sequence[str]) -> list[int]:
    """The indices of the actions that it lists, in their order and with commas. An id may have a comma of its own."""
    found, rest = [], f"{text}, "
    for index, action in enumerate(actions):
        if rest.startswith(f"{action}, "):
            found.append(index)
            rest = rest.removeprefix(f"{action}, ")
    return found

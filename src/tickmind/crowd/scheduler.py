"""The crowd scheduler: gets each cohort answered by the mind, with shared or with personal questions."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tickmind.crowd.cohort import NONE, Cohort
from tickmind.crowd.memory import Memories
from tickmind.crowd.personal import PersonalBatcher
from tickmind.crowd.request_queue import Countdown, CrowdQueue
from tickmind.crowd.shared import SharedAnswerer
from tickmind.crowd.trigger import Trigger
from tickmind.engine.interfaces import CrowdInterface
from tickmind.store.run import Run, StudentRecord


class CrowdScheduler:
    def __init__(
        self, engine: CrowdInterface, triggers: Sequence[Trigger], run: Run, memories: Memories, *, regroup: bool
    ) -> None:
        self._engine, self._triggers = engine, triggers
        self._requests = requests = CrowdQueue(engine, run)
        self.work, self.cancel = requests.work, requests.cancel
        self._shared = {t.name: SharedAnswerer(engine, engine.lookup(t.decision), requests, run) for t in triggers}
        self._personal = PersonalBatcher(engine, requests, run, memories, regroup=regroup)

    @property
    def busy(self) -> bool:
        return self._requests.busy

    def models(self) -> list[str]:
        return [client.name for client in self._engine.models()]

    def personal_decisions(self) -> frozenset[str]:
        """The decisions that are to be put as personal questions, given the mind's present models."""
        names = set()
        for trigger in self._triggers:
            clients = self._engine.models(trigger.decision)
            if clients and (clients[0].spec.answers_groups if trigger.personal is None else trigger.personal):
                names.add(trigger.name)
        return frozenset(names)

    def submit(self, cohorts: Sequence[Cohort], on_done: Callable[[], None]) -> None:
        """Never blocks. Calls `on_done` once all have a model's answer or the fallback, now or in `work`."""
        countdown = Countdown(len(cohorts), on_done)
        for cohort in cohorts:
            decision = cohort.trigger.decision
            finish = partial(self._fall_back, cohort, countdown.tick)
            lookup = self._engine.lookup(decision)
            if not cohort.round_number and (state_error := cohort.state_error()):
                lookup.refuse(*state_error)
            if not len(cohort.needs_model):
                finish()
            elif cohort.personal:
                self._personal.submit(cohort, finish)
            else:
                self._shared[decision.name].submit(cohort, finish, may_ask=bool(self._engine.models(decision)))

    def train_students(self) -> dict[str, StudentRecord]:
        """Blocks while students train."""
        for shared in self._shared.values():
            shared.student.train(self._engine.train)
        return {name: shared.student.record for name, shared in self._shared.items()}

    def restore(self, students: dict[str, StudentRecord]) -> None:
        for name, record in students.items():
            self._shared[name].student.restore(record)

    def student_stats(self, name: str) -> dict[str, object]:
        student = self._shared[name].student
        return {"speaking": student.is_admitted, "bound": student.record.error}

    def _fall_back(self, cohort: Cohort, on_done: Callable[[], None]) -> None:
        decision = cohort.trigger.decision
        indices = (cohort.choices == NONE).nonzero()[0]
        if len(indices):
            indices = indices[cohort.masks[indices].any(axis=1)]
        if len(indices):
            if isinstance(decision.fallback, str):
                masks, usual = cohort.masks[indices], cohort.actions.index(decision.fallback)
                cohort.choices[indices] = np.where(masks[:, usual], usual, masks.argmax(axis=1))
            else:
                fall_back = partial(self._engine.lookup(decision).fall_back, decision)
                for index, state in zip(indices.tolist(), cohort.states(indices), strict=True):
                    answer = fall_back(state, cohort.allowed(index), state_is_bad=cohort.cells[index] < 0)
                    cohort.choices[index] = cohort.actions.index(answer.action)
        on_done()

"""The crowd scheduler: gets each cohort answered by the mind, with shared or with personal questions."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tickmind.backstage.backstage import Backstage
from tickmind.crowd.cohort import NONE, Cohort
from tickmind.crowd.memory import Memories
from tickmind.crowd.personal import PersonalBatcher
from tickmind.crowd.request_queue import Countdown, RequestQueue
from tickmind.crowd.shared import SharedAnswerer
from tickmind.crowd.trigger import Trigger
from tickmind.store.run import Run, StudentRecord


class CrowdScheduler:
    def __init__(
        self, backstage: Backstage, triggers: Sequence[Trigger], run: Run, memories: Memories, *, regroup: bool
    ) -> None:
        backstage.schooling.take_in_store(None)
        self._backstage, self._triggers = backstage, triggers
        self._requests = requests = RequestQueue(backstage, run)
        self.work, self.cancel = requests.work, requests.cancel
        self._shared = {
            t.name: SharedAnswerer(backstage.desk, backstage.ladders.of(t.decision), requests, run) for t in triggers
        }
        self._personal = PersonalBatcher(backstage.queue, requests, run, memories, regroup=regroup)

    @property
    def busy(self) -> bool:
        return self._requests.busy

    def models(self) -> list[str]:
        lineup = self._backstage.lineup
        return [lane.name for lane in dict.fromkeys((*lineup.usual, *lineup.strong))]

    def personal_decisions(self) -> frozenset[str]:
        """The decisions that are to be put as personal questions, given the mind's present models."""
        lanes = ((t, self._backstage.lineup.lanes_for(t.decision)) for t in self._triggers)
        return frozenset(
            t.name for t, own in lanes if own and (own[0].kind.writes if t.personal is None else t.personal)
        )

    def submit(self, cohorts: Sequence[Cohort], on_done: Callable[[], None]) -> None:
        """Never blocks. Calls `on_done` once all have a model's answer or the fallback, now or in `work`."""
        countdown = Countdown(len(cohorts), on_done)
        for cohort in cohorts:
            decision = cohort.trigger.decision
            finish = partial(self._fall_back, cohort, countdown.tick)
            self._backstage.schooling.align(ladder := self._backstage.ladders.of(decision))
            if not cohort.round_number and (state_error := cohort.state_error()):
                ladder.refuse(*state_error)
            if not len(cohort.needs_model):
                finish()
            elif cohort.personal:
                self._personal.submit(cohort, finish)
            else:
                self._shared[decision.name].submit(
                    cohort, finish, may_ask=bool(self._backstage.lineup.lanes_for(decision))
                )

    def train_students(self) -> dict[str, StudentRecord]:
        """Blocks while students train."""
        for shared in self._shared.values():
            shared.student.train(self._backstage.tutor.train)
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
                fall_back = partial(self._backstage.ladders.of(decision).fall_back, decision)
                for index, state in zip(indices.tolist(), cohort.states(indices), strict=True):
                    answer = fall_back(state, cohort.allowed(index), state_is_bad=cohort.cells[index] < 0)
                    cohort.choices[index] = cohort.actions.index(answer.action)
        on_done()

"""The crowd scheduler: gets each cohort answered by the mind, with shared or with personal questions."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from tickmind.crowd.answer_cache import PersonalAnswerCache
from tickmind.crowd.cohort import FALLBACK, NONE, Cohort, Floats, Indices
from tickmind.crowd.memory import Memories
from tickmind.crowd.personal import PersonalBatcher
from tickmind.crowd.request_queue import Countdown, CrowdQueue
from tickmind.crowd.shared import SharedAnswerer
from tickmind.crowd.student import CrowdStudent
from tickmind.crowd.trigger import Trigger
from tickmind.decision.rates import for_params
from tickmind.engine.interfaces import CrowdInterface
from tickmind.store.run import Run


class CrowdScheduler:
    def __init__(self, engine: CrowdInterface, run: Run, memories: Memories, cache: PersonalAnswerCache) -> None:
        self.students: dict[str, CrowdStudent] = {}
        self.weights: dict[str, Floats] = {}
        """By the key of a decision or of its rewording: what brings its actions to known rates."""
        self._engine, self._requests = engine, CrowdQueue(engine, run)
        self.shared = SharedAnswerer(engine, self._requests, run)
        self._personal = PersonalBatcher(engine, self._requests, run, memories, cache)

    @property
    def busy(self) -> bool:
        return self._requests.busy

    def work(self, wait_s: float) -> None:
        self._requests.work(wait_s)

    def cancel(self) -> None:
        self._requests.cancel()

    def is_personal(self, trigger: Trigger) -> bool:
        """Whether it is to be put as personal questions, given the mind's present models."""
        clients = self._engine.models(trigger.decision)
        return bool(clients and (clients[0].spec.answers_groups if trigger.personal is None else trigger.personal))

    def submit(self, cohorts: Sequence[Cohort], on_done: Callable[[], None]) -> None:
        """Never blocks. Calls `on_done` once all have a model's answer or the fallback, now or in `work`."""
        countdown = Countdown(len(cohorts), on_done)
        for cohort in cohorts:
            if not cohort.round_number and (state_error := cohort.state_error()):
                self._engine.lookup(cohort.decision).refuse(*state_error)
            if (weights := self.weights.get(cohort.decision._key)) is not None:
                own_order = list(cohort.trigger.decision.actions)
                cohort.weights = weights[[own_order.index(action) for action in cohort.actions]]
            self._ask(cohort, partial(self._complete, cohort, countdown.tick))

    def train_students(self, triggers: Sequence[Trigger]) -> Mapping[str, dict[str, object]]:
        """Blocks. Returns each one's figures."""
        figures: dict[str, dict[str, object]] = {}
        for trigger in triggers:
            student = self.students[trigger.name]
            lookup = self.shared.lookup(trigger.decision) if student.may_train else None
            student.train(lookup, self._engine.train)
            figures[trigger.name] = {
                "speaking": bool(lookup and student.is_admitted(lookup)),
                "bound": student.record.error,
            }
        return figures

    def _ask(self, cohort: Cohort, on_done: Callable[[], None]) -> None:
        if not len(cohort.needs_model):
            on_done()
        elif cohort.personal:
            self._personal.submit(cohort, on_done)
        else:
            self.shared.submit(cohort, None if cohort.variant else self.students.get(cohort.trigger.name), on_done)

    def _complete(self, cohort: Cohort, on_done: Callable[[], None]) -> None:
        self._fall_back(cohort)
        if cohort.decision.params:
            self._ask_for_params(cohort, on_done)
        else:
            on_done()

    def _fall_back(self, cohort: Cohort) -> None:
        decision = cohort.decision
        indices = (cohort.choices == NONE).nonzero()[0]
        if len(indices):
            indices = indices[cohort.masks[indices].any(axis=1)]
        if not len(indices):
            return
        if isinstance(decision.fallback, str):
            masks, usual = cohort.masks[indices], cohort.actions.index(decision.fallback)
            cohort.choices[indices] = np.where(masks[:, usual], usual, masks.argmax(axis=1))
            return
        fall_back = partial(self._engine.lookup(decision).fall_back, decision)
        for index, state in zip(indices.tolist(), cohort.states(indices), strict=True):
            answer = fall_back(state, cohort.allowed(index), state_is_bad=cohort.cells[index] < 0)
            cohort.choices[index] = cohort.actions.index(answer.action)

    def _ask_for_params(self, cohort: Cohort, on_done: Callable[[], None]) -> None:
        """The model gave params for its own pick. One who has another action needs that action's."""
        lacking = np.isnan(cohort.params[:, 0])
        cohort.params[lacking] = list(cohort.decision._defaults.values())
        lacking &= cohort.sources != FALLBACK
        choices = np.unique(cohort.choices[lacking]).tolist()
        countdown = Countdown(len(choices), on_done)
        for choice in choices:
            indices = np.flatnonzero(lacking & (cohort.choices == choice))
            variant = for_params(cohort.decision, cohort.actions[choice])
            part = cohort.part(indices, variant=variant, masks=np.ones((len(indices), 1), np.bool_))
            self._ask(part, partial(_take_params, cohort, indices, part, countdown.tick))


def _take_params(cohort: Cohort, indices: Indices, part: Cohort, on_done: Callable[[], None]) -> None:
    answered = part.choices != NONE
    cohort.params[indices[answered]] = part.params[answered]
    cohort.sources[indices[~answered]] = FALLBACK
    on_done()

"""Personal questions: batches of residents who face one decision in one world, each with their own question."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tickmind.crowd import random_streams
from tickmind.crowd.cohort import Cohort
from tickmind.crowd.memory import Memories
from tickmind.crowd.personal_question import PersonalQuestion, apply_answer, describe_world, make_questions
from tickmind.crowd.request_queue import Countdown, CrowdQueue, Priority
from tickmind.crowd.stats import BATCH, MAJOR_BATCH
from tickmind.engine.interfaces import CrowdInterface
from tickmind.engine.request import Request
from tickmind.inference.model import Failure, GroupQuery, ModelAnswer
from tickmind.store.run import Run, SavedAnswer

_LEAST_FLAGGED, _SAME = 8, 0.8
_BEFORE_ALL_ROWS = -1  # halves go first, since what they show decides the size of the batches after them


class GroupRequest:
    """One group query: a batch of personal questions that goes to the model together."""

    fills_slot = True

    def __init__(
        self,
        engine: CrowdInterface,
        questions: Sequence[PersonalQuestion],
        on_reply: Callable[[Request], Failure | None],
    ) -> None:
        self._engine, self._questions, self._on_reply = engine, questions, on_reply

    def start(self) -> None:
        questions, cohort = self._questions, self._questions[0].cohort
        query = GroupQuery(describe_world(cohort), [each.query for each in questions], at_length=cohort.trigger.major)
        self._request = self._engine.ask_group(cohort.trigger.decision, query, [each.state for each in questions])

    def poll(self) -> bool | None:
        return self._request.group_answers is not None if self._request.is_over else None

    def finish(self) -> Failure | None:
        return self._on_reply(self._request)

    def cancel(self) -> None:
        self._engine.cancel(self._request)


@dataclass(slots=True, order=True)
class _Unbatched:
    """The residents of a cohort who are in no batch yet."""

    priority: Priority
    cohort: Cohort = field(compare=False)
    indices: NDArray[np.intp] = field(compare=False)
    mark_done: Callable[[], None] = field(compare=False)


@dataclass(slots=True)
class _BatchQueue:
    """All who could share a batch, whatever their group and step."""

    heap: list[_Unbatched] = field(default_factory=list)
    count: int = 0


class PersonalBatcher:
    """Puts personal questions into batches, and asks again where a batch was too long or too much alike."""

    def __init__(
        self, engine: CrowdInterface, requests: CrowdQueue, run: Run, memories: Memories, *, regroup: bool
    ) -> None:
        self._engine, self._requests, self._run, self._memories, self._regroup = (
            engine,
            requests,
            run,
            memories,
            regroup,
        )
        self._waiting: dict[tuple[str, bool, str], _BatchQueue] = {}
        self._max_batch: dict[str, int] = {}
        """The size of a decision's batches, once a larger one has been rejected whose halves were not."""
        self._largest_answered = Counter[str]()

    def submit(self, cohort: Cohort, on_done: Callable[[], None]) -> None:
        mark_done, moment = Countdown(len(cohort.needs_model), on_done).tick, cohort.moment
        indices = self._load_saved(cohort, mark_done)
        if not len(indices):
            return
        random_keys = random_streams.random_bits(
            cohort.rows[indices], moment.seed, moment.step, "seat", cohort.trigger.name
        )
        kind = cohort.trigger.name, cohort.round_number > 0, describe_world(cohort)
        waiting = self._waiting.setdefault(kind, _BatchQueue())
        unbatched = _Unbatched(cohort.priority, cohort, indices[random_keys.argsort()], mark_done)
        heapq.heappush(waiting.heap, unbatched)
        waiting.count += len(indices)
        self._requests.add(unbatched.priority, cohort.trigger.decision, self._make_batches(kind, unbatched))

    def _load_saved(self, cohort: Cohort, mark_done: Callable[[], None]) -> NDArray[np.intp]:
        """Takes from the journal what a killed run has paid for. Returns the indices of the rest."""
        rows = cohort.rows[cohort.needs_model].tolist()
        saved = self._run.personal_answers(cohort.moment.step, cohort.trigger.name, cohort.round_number, rows)
        if not saved:
            return cohort.needs_model
        unasked, flagged = [], list[PersonalQuestion]()
        for each in make_questions(cohort, cohort.needs_model, self._memories, mark_done):
            known = saved.get(int(cohort.rows[each.index]))
            if known is None or known.checksum != each.checksum:
                unasked.append(each.index)
                continue
            _apply_answers([each], [known.answer])
            if known.is_final:
                mark_done()
            else:
                flagged.append(each)
        self._split_batch(flagged, regrouped=True)
        return np.array(unasked, np.intp)

    def _make_batches(self, kind: tuple[str, bool, str], unbatched: _Unbatched) -> Iterator[GroupRequest]:
        """Yields batches until each of those residents is in one.

        Batches are of even size, and keep groups together so that few groups wait for each.
        """
        trigger = unbatched.cohort.trigger
        while len(unbatched.indices):
            waiting = self._waiting[kind]
            questions: list[PersonalQuestion] = []
            model = self._requests.client(trigger.decision).spec
            # A model that scores each question alone gains nothing from a full batch while it has a slot to spare.
            max_batch = self._max_batch.get(trigger.name, MAJOR_BATCH if trigger.major else BATCH)
            batches = max(-(-waiting.count // max_batch), 1 if model.answers_groups else model.slots)
            size = -(-waiting.count // batches)
            while len(questions) < size:
                first = waiting.heap[0]
                taken, first.indices = np.split(first.indices, [size - len(questions)])
                questions += make_questions(first.cohort, taken, self._memories, first.mark_done)
                if not len(first.indices):
                    heapq.heappop(waiting.heap)
            waiting.count -= size
            if not waiting.count:
                del self._waiting[kind]
            yield GroupRequest(self._engine, questions, partial(self._on_reply, questions, regrouped=False))

    def _on_reply(
        self,
        questions: list[PersonalQuestion],
        request: Request,
        *,
        regrouped: bool,
        on_answer: Callable[[], None] | None = None,
    ) -> Failure | None:
        cohort = questions[0].cohort
        name = cohort.trigger.name
        if request.failure and request.is_divisible:
            both_halves = Countdown(2, partial(self._shrink, name, len(questions)))
            on_answer = both_halves.tick if request.failure.lasting else None
            self._split_batch(questions, regrouped=regrouped, on_answer=on_answer)
            return None
        if request.group_answers:
            self._largest_answered[name] = max(self._largest_answered[name], len(questions))
            if on_answer:
                on_answer()
        choices = _apply_answers(questions, request.group_answers or [])
        alike = max(Counter(choices).values(), default=0)
        is_same = len(choices) >= _LEAST_FLAGGED and alike > _SAME * len(choices)
        flagged = not regrouped and is_same and len({each.profile for each in questions}) > 1
        again = (
            flagged
            and self._regroup
            and not cohort.round_number
            and self._requests.client(cohort.trigger.decision).spec.answers_groups
        )
        self._run.count(name, calls=len(questions), flagged=flagged, regrouped=again)
        if len(choices) > 1 and not (again or cohort.round_number):
            self._run.count(name, batched=len(choices), alike=alike)
        for each in questions:
            if request.group_answers or each.answer:
                key = each.cohort.moment.step, name, each.cohort.round_number, int(each.cohort.rows[each.index])
                self._run.add_personal_answer(*key, SavedAnswer(each.checksum, each.answer, is_final=not again))
            if not again:
                each.mark_done()
        self._split_batch(questions if again else [], regrouped=True)
        return request.failure

    def _shrink(self, name: str, size: int) -> None:
        """It was that batch's size which the server refused, and none of its residents."""
        if self._largest_answered[name] < size:
            self._max_batch[name] = min(self._max_batch.get(name, BATCH), self._largest_answered[name])

    def _split_batch(
        self, questions: list[PersonalQuestion], *, regrouped: bool, on_answer: Callable[[], None] | None = None
    ) -> None:
        """Queues them again as two batches or more, in another order, with similar residents in different batches."""
        questions = sorted(questions, key=lambda each: each.cohort.cells[each.index])[::-1]
        count = max(-(-len(questions) // BATCH), 2)
        for start in range(count):
            batch = questions[start::count]
            if not batch:
                continue
            on_reply = partial(self._on_reply, batch, regrouped=regrouped, on_answer=on_answer)
            step, _ = min(each.cohort.priority for each in batch)
            request = GroupRequest(self._engine, batch, on_reply)
            self._requests.add((step, _BEFORE_ALL_ROWS), batch[0].cohort.trigger.decision, iter([request]))


def _apply_answers(questions: Sequence[PersonalQuestion], answers: Sequence[ModelAnswer | None]) -> list[int]:
    """Returns the choices that were made. One who gets no answer on regrouping keeps the first."""
    for each, answer in zip(questions, answers, strict=False):
        if answer:
            each.answer = answer
            apply_answer(each.cohort, each.index, answer)
    return [int(each.cohort.choices[each.index]) for each in questions if each.answer]

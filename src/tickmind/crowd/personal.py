"""Personal questions: batches of residents who face one decision in one world, each with their own question."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from tickmind.crowd import random_streams
from tickmind.crowd.answer_cache import PersonalAnswerCache
from tickmind.crowd.cohort import Cohort
from tickmind.crowd.memory import Memories
from tickmind.crowd.personal_question import PersonalQuestion, make_questions
from tickmind.crowd.request_queue import Countdown, CrowdQueue, Priority
from tickmind.crowd.sameness import SamenessCheck, is_alike
from tickmind.crowd.stats import BATCH, MAJOR_BATCH
from tickmind.crowd.wording import describe_world
from tickmind.engine.interfaces import CrowdInterface
from tickmind.engine.request import Request
from tickmind.inference.model import Failure, GroupQuery, ModelAnswer
from tickmind.store.run import Run, SavedAnswer

_BEFORE_ALL_ROWS = -1  # halves go first, since what they show decides the size of the batches after them

Kind = tuple[str, bool, str]
"""What the questions of a batch have in common: the decision, whether it is a later round, and the world."""
Answers = Sequence[ModelAnswer | None]
OnAnswers = Callable[[list[PersonalQuestion], Answers], None]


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
        self._request = self._engine.ask_group(cohort.decision, query, [each.state for each in questions])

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
        self, engine: CrowdInterface, requests: CrowdQueue, run: Run, memories: Memories, cache: PersonalAnswerCache
    ) -> None:
        self._engine, self._requests, self._run, self._memories = engine, requests, run, memories
        self._cache, self._sameness = cache, defaultdict[str, SamenessCheck](SamenessCheck)
        self._waiting: dict[Kind, _BatchQueue] = {}
        self._max_batch: dict[str, int] = {}
        """The size of a decision's batches, once a larger one has been rejected whose halves were not."""
        self._largest_answered = Counter[str]()

    def submit(self, cohort: Cohort, on_done: Callable[[], None]) -> None:
        mark_done, moment = Countdown(len(cohort.needs_model), on_done).tick, cohort.moment
        indices = self._take_known(cohort, mark_done)
        if not len(indices):
            return
        random_keys = random_streams.random_bits(
            cohort.rows[indices], moment.seed, moment.step, "seat", cohort.trigger.name
        )
        kind = cohort.decision._key, cohort.round_number > 0, describe_world(cohort)
        waiting = self._waiting.setdefault(kind, _BatchQueue())
        unbatched = _Unbatched(cohort.priority, cohort, indices[random_keys.argsort()], mark_done)
        heapq.heappush(waiting.heap, unbatched)
        waiting.count += len(indices)
        self._requests.add(unbatched.priority, cohort.decision, self._make_batches(kind, unbatched))

    def _take_known(self, cohort: Cohort, mark_done: Callable[[], None]) -> NDArray[np.intp]:
        """Takes what a killed run or another fork has paid for. Returns the indices of the rest."""
        rows = cohort.rows[cohort.needs_model].tolist()
        saved = self._run.personal_answers(cohort.moment.step, cohort.decision.name, cohort.round_number, rows)
        if not (saved or self._cache.is_on):
            return cohort.needs_model
        unasked, flagged, client = [], list[PersonalQuestion](), self._requests.client(cohort.decision)
        for each in make_questions(cohort, cohort.needs_model, self._memories, mark_done):
            if (known := saved.get(each.row)) and known.checksum == each.checksum:
                each.take(known.answer)
                if known.is_final:
                    mark_done()
                else:
                    flagged.append(each)
            elif self._cache.is_on and (answer := self._cache.get(each, client)):
                each.take(answer)
                self._finish([each])
            else:
                unasked.append(each.index)
        if flagged:
            self._ask_again(flagged)
        return np.array(unasked, np.intp)

    def _make_batches(self, kind: Kind, unbatched: _Unbatched) -> Iterator[GroupRequest]:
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
            yield GroupRequest(self._engine, questions, partial(self._on_reply, questions, self._take_first, None))

    def _on_reply(
        self,
        questions: list[PersonalQuestion],
        on_answers: OnAnswers,
        on_success: Callable[[], None] | None,
        request: Request,
    ) -> Failure | None:
        name = questions[0].cohort.trigger.name
        if request.failure and request.is_divisible:
            both_halves = Countdown(2, partial(self._shrink, name, len(questions)))
            self._split_batch(questions, on_answers, both_halves.tick if request.failure.lasting else None)
            return None
        self._run.count(name, calls=len(questions))
        if request.group_answers:
            self._largest_answered[name] = max(self._largest_answered[name], len(questions))
            if on_success:
                on_success()
        on_answers(questions, request.group_answers or [])
        return request.failure

    def _take_first(self, questions: list[PersonalQuestion], answers: Answers) -> None:
        if not answers:  # nothing is saved, so that a resumed run asks again
            for each in questions:
                each.mark_done()
            return
        for each, answer in zip(questions, answers, strict=True):
            each.take(answer)
        cohort, actions = questions[0].cohort, _actions(each.answer for each in questions)
        is_one_reply = self._requests.client(cohort.decision).spec.answers_groups and len(cohort.actions) > 1
        flagged = is_one_reply and is_alike(actions) and len({each.profile for each in questions}) > 1
        sameness = self._sameness[cohort.decision._key]
        again = flagged and self._run.regroups and not cohort.round_number and sameness.is_due(actions)
        self._run.count(cohort.trigger.name, flagged=flagged, regrouped=again)
        if again:
            self._save(questions, is_final=False)
            self._ask_again(questions)
        else:
            self._finish(questions)

    def _ask_again(self, questions: list[PersonalQuestion]) -> None:
        """The second answers count only if they show that the first were alike because they shared a batch."""
        second: dict[PersonalQuestion, ModelAnswer | None] = {}
        cohort = questions[0].cohort

        def take_second(some: list[PersonalQuestion], answers: Answers) -> None:
            second.update(zip_longest(some, answers))
            if len(second) < len(questions):
                return
            first = _actions(each.answer for each in questions)
            if first and self._sameness[cohort.decision._key].has_collapsed(first, _actions(second.values())):
                self._run.count(cohort.trigger.name, replaced=1)
                for each, answer in second.items():
                    each.take(answer)
            self._finish(questions)

        self._split_batch(questions, take_second, None)

    def _finish(self, questions: list[PersonalQuestion]) -> None:
        cohort = questions[0].cohort
        if not cohort.round_number:
            self._sameness[cohort.decision._key].note(_actions(each.answer for each in questions))
            choices = Counter(int(each.cohort.choices[each.index]) for each in questions if each.answer)
            if choices.total() > 1 and not cohort.variant:
                self._run.count(cohort.trigger.name, batched=choices.total(), alike=max(choices.values()))
        self._save(questions, is_final=True)
        for each in questions:
            if self._cache.is_on:
                self._cache.put(each, self._requests.client(cohort.decision))
            each.mark_done()

    def _save(self, questions: list[PersonalQuestion], *, is_final: bool) -> None:
        for each in questions if self._run.path else ():
            key = each.cohort.moment.step, each.cohort.decision.name, each.cohort.round_number, each.row
            self._run.add_personal_answer(*key, SavedAnswer(each.checksum, each.answer, is_final))

    def _shrink(self, name: str, size: int) -> None:
        """It was that batch's size which the server refused, and none of its residents."""
        if self._largest_answered[name] < size:
            self._max_batch[name] = min(self._max_batch.get(name, BATCH), self._largest_answered[name])

    def _split_batch(
        self, questions: list[PersonalQuestion], on_answers: OnAnswers, on_success: Callable[[], None] | None
    ) -> None:
        """Queues them again as two batches or more, in another order, with similar residents in different batches."""
        questions = sorted(questions, key=lambda each: each.cohort.cells[each.index])[::-1]
        count = max(-(-len(questions) // BATCH), 2)
        for start in range(count):
            batch = questions[start::count]
            if not batch:
                continue
            step, _ = min(each.cohort.priority for each in batch)
            request = GroupRequest(self._engine, batch, partial(self._on_reply, batch, on_answers, on_success))
            self._requests.add((step, _BEFORE_ALL_ROWS), batch[0].cohort.decision, iter([request]))


def _actions(answers: Iterable[ModelAnswer | None]) -> list[str]:
    return [answer.action for answer in answers if answer]

"""Where the models' answers go: to the cache, to the student if they are its teacher's, and to the store."""

import logging
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator
from itertools import product
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from tickmind.decision.allowed import restrict
from tickmind.decision.answer import Answer
from tickmind.decision.checks import shown
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell
from tickmind.distill.distiller import Distiller
from tickmind.engine.client import ModelClient
from tickmind.engine.clock import Clock
from tickmind.engine.queue import RequestQueue
from tickmind.engine.readings import Readings
from tickmind.engine.rechecks import Rechecks
from tickmind.engine.registry import ModelRegistry
from tickmind.engine.request import Request
from tickmind.errors import DefinitionError
from tickmind.inference.local_model import LocalModel
from tickmind.inference.model import ModelAnswer
from tickmind.inference.reading.result import Reading
from tickmind.lookup.cache import cache_key
from tickmind.lookup.lookup import Lookup, Teacher
from tickmind.lookup.lookups import Lookups
from tickmind.policy.policy import Policy
from tickmind.store.records import Change, Saved

if TYPE_CHECKING:
    from tickmind.store.store import Store

log = logging.getLogger("tickmind")

_ALIGNED_PER_TICK = 4
_RECALLS_PER_TICK = 32
_FORESEEN_GRACE_S = 5.0


class AuditOutcome(NamedTuple):
    """The actions of each party, under the audited call's mask."""

    allowed: Allowed
    truth: str | None
    guess: str | None
    student: str | None
    """Whether or not it is admitted."""
    fallback: str | None


class Learned(NamedTuple):
    lookup: Lookup
    request: Request
    answer: Answer
    game_s: float
    audit: AuditOutcome | None


class Learning:
    def __init__(
        self,
        lookups: Lookups,
        queue: RequestQueue,
        registry: ModelRegistry,
        readings: Readings,
        clock: Clock,
        store: "Store | None",
    ) -> None:
        self.has_store_loaded = store is None
        self._lookups, self._queue, self._registry, self._clock, self._store = lookups, queue, registry, clock, store
        self._readings, self._registry_version = readings, registry.version
        self.rechecks = Rechecks(queue, lookups)
        self._unaligned: deque[Lookup] = deque()
        self._teaching = WeakKeyDictionary[Distiller, Request]()
        if store and not registry.all:
            store.open("", None)
        self.open_store(registry.all)

    @property
    def is_busy(self) -> bool:
        is_behind = self._unaligned or self._registry_version != self._registry.version
        return bool(not self.has_store_loaded or self._lookups.recalling or is_behind)

    def lookup(self, decision: Decision) -> Lookup:
        if not isinstance(decision, Decision):
            raise DefinitionError(f"expected a Decision; got {shown(decision)}")
        if lookup := self._lookups.by_key.get(decision._key):
            return lookup
        lookup = self._lookups.add(decision)
        self.align(lookup)
        if not lookup.teacher.name:
            if self._resume(lookup):
                self.rechecks.begin(lookup, is_of_launch=True)
            self._readings.review(lookup)
            if self._registry.all and lookup.reading_status == "none" and not decision.rules:
                why = "it must stay on the device, and no model is there" if decision.on_device else "it is not hard"
                log.warning("%s: no model may answer it, since %s", decision.name, why)
        return lookup

    def learn(self, request: Request, given: ModelAnswer, model: str) -> Learned:
        decision, cell, allowed, now_s = request.decision, request.cell, request.allowed, self._clock.game_s
        self.align(lookup := self.lookup(decision))
        if given.raw:
            given = replace(given, raw=replace(given.raw, examples_key=decision._examples_key))
        key, answer = cache_key(cell, allowed), given.cached(decision, model)
        audit = None if allowed else _audit_outcome(lookup, cell, answer)
        suspects = lookup.learn(key, answer, now_s, given.raw)
        if not allowed and self.rechecks.has_model_changed(lookup, cell, answer):
            self.forget(decision, [lookup.teacher.name])
            lookup.learn(key, answer, now_s, given.raw)
        elif suspects:
            self.rechecks.begin(lookup, suspects)
        if request.is_foreseen:
            self._lookups.foresee(lookup, cell, max(request.expected_s, now_s) + _FORESEEN_GRACE_S)
        if self._store and decision.ttl is None:
            stored = given if model == lookup.teacher.name else replace(given, model=model)
            self._store.put(Change(lookup.teacher.name, decision._prompt_key, decision.name, (cell, allowed, stored)))
        return Learned(lookup, request, answer, now_s, audit)

    def save_reading(self, lookup: Lookup) -> None:
        decision = lookup.decision
        is_stored = self.has_store_loaded and decision.ttl is None
        if self._store and is_stored and lookup.reading and not lookup.reading.is_baked:
            self._store.put(Change(_name_in_store(lookup), decision._prompt_key, decision.name, reading=lookup.reading))

    def start_from(self, policy: Policy) -> None:
        """Takes in its rules, its table and its student. Answers that the mind has already are newer, and stay."""
        lookup = self.lookup(policy.decision)
        if not lookup.teacher.name:
            lookup.follow(Teacher(policy._model))
        if policy._is_baked:
            lookup.adopt(Reading([*policy._rules.read], policy.decision._content, model=policy._model, is_baked=True))
            self._readings.review(lookup)
        for cell, answer in policy._table.items():
            if not lookup.has(cell):
                lookup.learn(cell, answer, self._clock.game_s)
        lookup.baked_student = policy._student

    def forget(self, decision: Decision, models: Iterable[str]) -> None:
        """With the answers that are on their way, and what the store holds of those models."""
        self.lookup(decision)
        for lookup in self._lookups.with_prompt_of(decision):
            lookup.forget()
            self.rechecks.end(lookup)
        self._queue.clear_backoffs()
        for client in self._registry.all:
            for batch in client.batches.values():
                if batch.decision._prompt_key == decision._prompt_key and not batch.requests[0].reading_query:
                    batch.is_void = True
                    self._clock.stop(client, batch)
        if self._store:
            for model, key in product(models, (decision._prompt_key, decision._content)):
                self._store.put(Change(model, key, decision.name))

    def tick(self) -> None:
        self.catch_up()
        self._lookups.expire(self._clock.game_s)
        self.rechecks.tick(self._clock.game_s)
        for lookup in self._lookups.next_turn():
            assert lookup.distiller
            clients = self._registry.clients_for(lookup.decision)
            answers_per_s = (clients[0].answers_per_s if clients else 0.0) / max(self._lookups.in_use, 1)
            lookup.distiller.tick(self._clock.game_s, answers_per_s)
            self._teach(lookup, lookup.distiller, answers_per_s)
            self._save_progress(lookup)

    def catch_up(self, effort: int = 1) -> None:
        """A little of what a change of models or a loaded store has left to do."""
        if self._registry_version != self._registry.version:
            self._registry_version, self._unaligned = self._registry.version, deque(self._lookups.by_key.values())
        for _ in range(min(len(self._unaligned), effort * _ALIGNED_PER_TICK)):
            self.align(self._unaligned.popleft())
        self._lookups.recall(effort * _RECALLS_PER_TICK)

    def align(self, lookup: Lookup) -> None:
        """Its teacher is the first model on its route. With none left, it keeps what it has learned."""
        registry, decision = self._registry, lookup.decision
        if lookup.registry_version == registry.version or not (clients := registry.clients_for(decision)):
            return
        lookup.registry_version = registry.version
        teacher = Teacher(clients[0].name, _names(registry.current(decision)), _names(registry.stronger(decision)))
        is_new = teacher.name != lookup.teacher.name
        if is_new:
            self._save_progress(lookup)
            is_baked = lookup.reading and lookup.reading.is_baked
            if lookup.teacher.current and not (is_baked or self._readings.readers(decision)):  # a function takes over
                lookup.adopt(None)
        lookup.follow(teacher)
        if is_new and self._resume(lookup):
            self.rechecks.begin(lookup, is_of_launch=True)
        self._readings.review(lookup)
        self.save_reading(lookup)

    def open_store(self, clients: Iterable[ModelClient]) -> None:
        if self._store:
            for client in clients:
                self._store.open(client.name, client.spec.model._identity)

    def load_store(self, wait_s: float | None) -> Iterator[Request]:
        """Takes the store in if it has loaded by then. Yields each waiting request that it answers, to be ended."""
        if self.has_store_loaded or not (self._store and self._store.is_loaded(wait_s)):
            return
        self.has_store_loaded = True
        stored = []
        for lookup in self._lookups.by_key.values():
            if self._resume(lookup):
                stored.append(lookup)
            self._readings.review(lookup)
            self.save_reading(lookup)
        for request in self._queue.waiting():
            if not request.reading_query and self.lookup(request.decision).known(request.cell, request.allowed):
                yield request
        for lookup in stored:
            self.rechecks.begin(lookup, is_of_launch=True)

    def save_all(self) -> None:
        for lookup in list(self._lookups.by_key.values()):
            self._save_progress(lookup)

    def close(self) -> None:
        self._teaching.clear()
        self.rechecks.close()

    def _teach(self, lookup: Lookup, distiller: Distiller, answers_per_s: float) -> None:
        """One request at a time. It waits with the audits, since a game's misses can starve all lower priorities."""
        if lookup.is_being_read or lookup.saved or ((last := self._teaching.get(distiller)) and not last.is_over):
            return
        if self._teaching.pop(distiller, None) and self._clock.spreads_work:  # this tick has had to learn its answer
            return
        cell = distiller.cell_to_teach(answers_per_s, lookup.has)
        if cell is not None and (request := self._queue.add_audit(lookup.decision, cell, None)):
            self._teaching[distiller] = request

    def _resume(self, lookup: Lookup) -> bool:
        """Returns whether it has got answers from the store."""
        if not (self.has_store_loaded and lookup.decision.ttl is None):
            return False
        stored = self._take_saved(lookup)
        if saved := stored or self._copy_of_saved(lookup):
            self._lookups.resume(lookup, saved)
        return stored is not None

    def _take_saved(self, lookup: Lookup) -> Saved | None:
        """Version 1 of the store filed a decision under its whole content."""
        if not self._store:
            return None
        decision, name = lookup.decision, _name_in_store(lookup)
        saved, older = self._store.take(name, decision._prompt_key), None
        if not self._was_calibrated_in_version_1(decision):
            older = self._store.take(name, decision._content)
        if saved and older:
            saved.answers, saved.progress = older.answers | saved.answers, saved.progress or older.progress
        return saved or older

    def _was_calibrated_in_version_1(self, decision: Decision) -> bool:
        """Those answers have no raw scores, so they cannot give a simulation its rates."""
        is_embedded = any(isinstance(client.spec.model, LocalModel) for client in self._registry.clients_for(decision))
        return bool(is_embedded and decision._original and decision._original.calibrate)

    def _copy_of_saved(self, lookup: Lookup) -> Saved | None:
        """From the latest decision that differs only in its examples, rules, white space or settings."""
        for other in reversed(self._lookups.with_prompt_of(lookup.decision)):
            has_the_same = _name_in_store(other) == _name_in_store(lookup) and other.decision.ttl is None
            if other is not lookup and has_the_same and (other.saved or len(other.cache) or other.reading):
                answers = OrderedDict(other.saved.answers if other.saved else ())
                answers.update((key, each) for key, each in other.cache.answers.items() if each.source == "cache")
                raw = (other.saved.raw if other.saved else {}) | other.cache.raw
                return Saved(other.teacher.name, answers, other.saved_progress, other.reading, raw)
        return None

    def _save_progress(self, lookup: Lookup) -> None:
        decision, distiller = lookup.decision, lookup.distiller
        is_stored = self.has_store_loaded and decision.ttl is None
        if self._store and is_stored and distiller and distiller.has_unsaved_progress:
            progress = replace(distiller.save(), examples_key=decision._examples_key)
            self._store.put(Change(_name_in_store(lookup), decision._prompt_key, decision.name, progress=progress))


def _audit_outcome(lookup: Lookup, cell: Cell, answer: Answer) -> AuditOutcome | None:
    """Before the answer is learned, which may change the guesses."""
    if not (lookup.distiller and (audit := lookup.distiller.pending_audit(cell))):
        return None
    student = lookup.student or lookup.distiller.validator.candidate
    opinion = student.guess(cell, audit.allowed) if student and isinstance(cell, int) else None
    truth, (guess, _) = restrict(answer, audit.allowed), lookup.guess(cell, audit.allowed)
    truth_action, guess_action, student_action = (each.action if each else None for each in (truth, guess, opinion))
    return AuditOutcome(audit.allowed, truth_action, guess_action, student_action, audit.fallback)


def _name_in_store(lookup: Lookup) -> str:
    """A lookup that was filled with no model has a teacher's name, but nothing to write under."""
    return lookup.teacher.name if lookup.teacher.current else ""


def _names(clients: Iterable[ModelClient]) -> frozenset[str]:
    return frozenset(client.name for client in clients)

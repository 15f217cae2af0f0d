"""The engine's parts, and the one loop that drives them."""

import time
from pathlib import Path
from typing import Any, NamedTuple

from tickmind.dialogue.conversations import Conversations
from tickmind.engine.clock import Clock, Wait
from tickmind.engine.governor import ThrottleStep
from tickmind.engine.learning import Learned, Learning
from tickmind.engine.metrics import Metrics
from tickmind.engine.preparation import Preparation
from tickmind.engine.queue import RequestQueue
from tickmind.engine.readings import Readings
from tickmind.engine.registry import ModelRegistry
from tickmind.engine.request import Priority
from tickmind.engine.requester import Requester
from tickmind.engine.router import Router
from tickmind.engine.scheduler import Scheduler
from tickmind.engine.search import SearchClient
from tickmind.engine.speech import SpeechRouter
from tickmind.engine.tickets import Ticket, Tickets
from tickmind.engine.trainer import Trainer
from tickmind.errors import DefinitionError, StoreError
from tickmind.foresight.predictor import TransitionPredictor
from tickmind.inference.choice import Model
from tickmind.lookup.lookups import Lookups
from tickmind.owner import Owner
from tickmind.search.jobs import SearchSettings
from tickmind.telemetry.telemetry import Telemetry
from tickmind.worker.host import Host, join_briefly

_EFFORT_IN_A_WAIT = 32

EngineEvent = Learned | Ticket
"""An answer that was learned, or a ticket that has become ready or failed."""


class Settings(NamedTuple):
    store: Path | None
    strict: bool
    seed: int
    cache_size: int
    memory_bytes: float
    embedder: str | None


class Engine:
    def __init__(self, usual: list[Model], strong: list[Model], clock: Clock, settings: Settings) -> None:
        self.store = None
        if settings.store:
            from tickmind.store.store import Store  # a game with no store is spared the import of SQLite

            self.store = Store(settings.store, settings.cache_size)
        self.clock, self.seed = clock, settings.seed
        self.owner, self.telemetry = Owner(), Telemetry(clock.read())
        self.registry = registry = ModelRegistry(usual, strong, clock, settings.memory_bytes, self.telemetry)
        self.lookups = Lookups(cache_size=settings.cache_size, strict=settings.strict, seed=settings.seed)
        self.queue = queue = RequestQueue(registry, self.lookups, clock)
        self.readings = Readings(queue, registry, clock)
        self.learning = Learning(self.lookups, queue, registry, self.readings, clock, self.store)
        self.requester = Requester(queue, clock)
        self.tickets = Tickets(queue, self.requester, clock, self.owner)
        self.router = Router(queue, registry, clock)
        self.scheduler = Scheduler(queue, registry, clock)
        self.trainer = Trainer()
        self.preparation = Preparation(queue, registry, self.lookups, self.trainer)
        self.predictor = TransitionPredictor()
        self.speech = SpeechRouter(self.router, registry, clock, self.learning, self.tickets)
        self.search = SearchClient(SearchSettings(settings.embedder, clock.needs_exact_speech))
        self.conversations = Conversations(self.speech, self.search, self.owner, settings.seed)
        self.metrics = Metrics(self.telemetry, queue, self.tickets, registry, self.lookups, self.trainer, clock)
        self.owner.has_threads = self._has_threads

    def step(self, dt: float, wait: Wait | None = None) -> list[EngineEvent]:
        """One frame of `dt` game seconds or, with a `wait`, one turn of a call that blocks."""
        clock, events = self.clock, list[EngineEvent]()
        self._begin_step(dt, wait)
        if self.learning.has_store_loaded:  # until then no model is asked what the store may know
            for completions, pace in clock.poll(self.scheduler, wait):  # poll
                for completion in completions:
                    request = completion.request
                    if answer := self.router.complete(completion):  # complete
                        learned = self.learning.learn(request, answer, completion.client.name)  # learn
                        self._refresh_if_live(learned)
                        self.tickets.resolve(request)  # resolve tickets
                        events.append(learned)
                    self.tickets.resolve_unanswered()
                for lookup in self.readings.advance():  # take in rules
                    self.learning.save_reading(lookup)
                    self.tickets.serve_by_rules(lookup)
                if pace:
                    for client, requests in self.scheduler.schedule(pace):  # schedule
                        client.send(requests, clock.game_s, clock.real_s)  # send
                    self.tickets.resolve_unanswered()
            self._review_models(wait)
            self._advance_conversations()
        self._end_step(wait)
        return events + self.take_settled()

    def take_settled(self) -> list[Ticket]:
        """A ticket can settle outside `step` too, as when it is issued."""
        self.tickets.resolve_unanswered()
        settled = list(self.tickets.settled)
        self.tickets.settled.clear()
        return settled

    @property
    def is_busy(self) -> bool:
        parts = self.trainer, self.readings, self.preparation, self.learning, self.conversations, self.search
        return self.registry.incoming is not None or self.scheduler.is_busy() or any(part.is_busy for part in parts)

    def load_store(self, wait_s: float | None) -> None:
        """`None` waits for as long as it takes."""
        for request in self.learning.load_store(wait_s):
            self.queue.finish(request)
            self.tickets.resolve(request, is_fresh=False)

    def work_ahead(self, wait_s: float) -> None:
        """Training and preparing, for a call that waits until nothing is left to do."""
        if not self.learning.has_store_loaded:
            return
        if self.store and self.store.refusal and self.store.is_loaded():
            raise StoreError(self.store.refusal)
        models_are_busy = self.scheduler.is_busy()
        self.search.poll(0.0 if models_are_busy else wait_s)
        if error := self.search.take_error():
            raise DefinitionError(error)
        if self.clock.overlaps_work or not models_are_busy:
            self.trainer.poll(0.0 if models_are_busy else wait_s)
            self._begin_training(among_all=True)
            if self.clock.overlaps_work or not self.trainer.is_busy:
                self.preparation.advance()

    def close(self) -> None:
        if self.owner.is_forked:  # the workers and the store are the parent's
            return
        began_s = time.monotonic()
        self.owner.has_threads = bool
        if self.store:
            self.learning.save_all()
            self.store.begin_closing()
        self.readings.close()
        self.trainer.close()
        self.search.close()
        self.registry.close()
        self.tickets.cancel_pending()
        self.learning.close()
        self.queue.close()
        join_briefly(self._hosts())
        if self.store:
            self.store.close(began_s)

    def stats(self) -> dict[str, Any]:
        known = self.lookups.stats()
        return known | {
            "queue": {"waiting": len(self.queue), "dropped": self.queue.dropped},
            "tickets": {"open": len(self.tickets), **self.tickets.counts},
            "foresight": self.queue.foresight | known["foresight"] | {"moves_unseen": self.predictor.dropped},
            "reading": self.readings.names,
            "preparing": self.preparation.names,
            "models": self.registry.stats(),
            "notice": self.registry.notice(),
            "talk": self.conversations.stats(),
            "governor": self.clock.governor.stats(),
            "store": self.store.stats() if self.store else None,
        }

    def _has_threads(self) -> bool:
        return bool(self.store) or any(host.has_threads for host in self._hosts())

    def _hosts(self) -> list[Host]:
        return list(filter(None, [self.trainer.host, self.search.host, *(client.host for client in self.registry.all)]))

    def _begin_step(self, dt: float, wait: Wait | None) -> None:
        if wait:
            self.clock.begin_wait(wait, self.registry.all, self.trainer)
            self.load_store(wait.most_s)
            return
        self.clock.begin_frame(dt, self.registry.all, self.trainer)
        self.metrics.begin_frame()
        if not self.learning.has_store_loaded:
            self.load_store(self.clock.patience_s)
        if self.learning.has_store_loaded:
            self.preparation.advance()
            self.queue.expire()  # by the last frame's time, so that one long frame does not drop what it never offered

    def _end_step(self, wait: Wait | None) -> None:
        self.clock.awaits_all = False
        if wait:
            self.learning.catch_up(_EFFORT_IN_A_WAIT)
            return
        self.clock.end_frame()
        self.tickets.expire()
        for expected in self.predictor.predict(self.clock.game_s):
            self.requester.expect(self.learning.lookup(expected.decision), *expected)
        self.learning.tick()
        self.clock.poll_trainer(self.trainer)
        if self.clock.governor.step < ThrottleStep.RESTS:
            self._begin_training(among_all=False)
        self.metrics.end_tick()

    def _refresh_if_live(self, learned: Learned) -> None:
        """Another model has stood in for the teacher, which is asked too unless it has had its turn."""
        lookup, request = learned.lookup, learned.request
        is_live = request.priority <= Priority.MISS and not request.route.tried
        if is_live and learned.answer.model != lookup.teacher.name:
            self.requester.refresh(lookup, request.cell, request.allowed)

    def _review_models(self, wait: Wait | None) -> None:
        """A new model takes over only once what it answered in earlier launches is at hand."""
        may_change = self.registry.incoming is not None
        if may_change and self.store:
            may_change = self.store.is_loaded(wait.most_s if wait else self.clock.patience_s)
        self.registry.review(may_change=may_change)
        if not wait:
            self.tickets.release_held()

    def _advance_conversations(self) -> None:
        self.search.poll(0.0)
        self.speech.end_rests_for_moderation()
        is_without_news = not self.registry.all  # as in a replay, whose replies are filled from outside
        for conversation in self.conversations.due(are_all=is_without_news):
            self.conversations.advance(conversation)
            for _ in self.clock.poll_speeches(self.scheduler):
                self.conversations.advance(conversation)

    def _begin_training(self, *, among_all: bool) -> None:
        if self.trainer.is_free and self.registry.all and (next_ := self.lookups.next_to_train(among_all=among_all)):
            self.trainer.begin(next_, self.clock.game_s)

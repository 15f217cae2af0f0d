"""What conversations get from the models: speeches, with the router's failover, and moderation's classifications."""

import logging
from collections import OrderedDict
from collections.abc import Iterator
from functools import partial
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from tickmind.decision.answer import Answer
from tickmind.decision.decision import Decision
from tickmind.decision.grid import State
from tickmind.engine.client import ModelClient, SpeechStream
from tickmind.engine.clock import Clock
from tickmind.engine.governor import ThrottleStep
from tickmind.engine.learning import Learning
from tickmind.engine.registry import ModelRegistry
from tickmind.engine.request import Route
from tickmind.engine.router import Router
from tickmind.engine.tickets import Ticket, Tickets
from tickmind.inference.calls import Call
from tickmind.inference.model import Failure
from tickmind.inference.speech import Speech

_CLASSIFIER_PATIENCE_S = 5.0  # of a text that is ready to be shown

Line = tuple[Route, bool]
"""Speeches that wait for the same slots, the oldest first: their route, and whether they are background work."""


class SpeechRouter:
    """The engine's side of `dialogue.conversations.Speaker`."""

    def __init__(
        self, router: Router, registry: ModelRegistry, clock: Clock, learning: Learning, tickets: Tickets
    ) -> None:
        self.router, self.registry, self.clock = router, registry, clock
        self.failures = 0
        self._learning, self._tickets = learning, tickets
        self._streaming: dict[SpeechRequest, None] = {}
        self._waiting: dict[Line, OrderedDict[SpeechRequest, None]] = {}
        self._classifying = WeakKeyDictionary[Ticket, int]()

    def can_speak(self, *, on_device: bool) -> bool:
        return bool(self._talkers(self._route(hard=True, on_device=on_device)))

    def speak(
        self, conversation: int, speech: Speech, *, hard: bool, on_device: bool, within_s: float, patient: bool
    ) -> "SpeechRequest":
        if self.registry.all and not any(client.spec.talks for client in self.registry.usual):
            message = "no model of this mind can answer an ordinary line; a FunctionModel needs say="
            self.router.log_once(message, logging.WARNING, message)
        route = self._route(hard=hard, on_device=on_device)
        request = SpeechRequest(self, conversation, speech, route, within_s, patient=patient)
        if not self.can_speak(on_device=on_device):  # so no classifier saw the line, and no later model may answer it
            request.is_over = request.has_failed = True
        return request

    def read_ahead(self, conversation: int, speech: Speech, *, on_device: bool) -> "SpeechRequest | None":
        route = self._route(hard=False, on_device=on_device)
        talkers = self._talkers(route)
        if not (talkers and talkers[0].spec.keeps_context) or self.clock.governor.step >= ThrottleStep.NO_SPECULATION:
            return None
        others = frozenset(client.name for client in self.registry.all if client is not talkers[0])
        return SpeechRequest(self, conversation, speech, route._replace(tried=others), float("inf"), patient=True)

    def classify(self, conversation: int, decision: Decision, state: State) -> "Classification | None":
        client = self.registry.serving(decision)
        if client is None or (client.on_device and self.clock.governor.step is ThrottleStep.STOPPED):
            return None
        lookup, cell = self._learning.lookup(decision), decision._grid.locate(state)
        ticket = self._tickets.insist(lookup, decision, cell, None, state)
        self._classifying[ticket] = conversation
        return Classification(ticket, self.clock)

    def end_rests_for_moderation(self) -> None:
        """A reply does not wait for a model's rest to end, so its check must not, or the reply would go unchecked."""
        resting = [client for client in self.registry.all if client.rests_until_s > self.clock.real_s]
        if resting and any(ticket.status == "pending" for ticket in self._classifying):
            for client in resting:
                client.rests_until_s = self.clock.real_s

    def with_news(self) -> Iterator[int]:
        """Those that a model speaks for or has classified, and the first of each line for as long as that moves."""
        classified = [self._classifying[ticket] for ticket in self._tickets.settled if ticket in self._classifying]
        yield from dict.fromkeys([*(request.conversation for request in self._streaming), *classified])
        for waiting in list(self._waiting.values()):
            last = None
            while waiting and (first := next(iter(waiting))) is not last:
                yield (last := first).conversation

    def file(self, request: "SpeechRequest", *, is_streaming: bool, line: Line | None) -> None:
        """Notes what it waits for now: a model's words, its turn in that line, or nothing."""
        if is_streaming:
            self._streaming[request] = None
        else:
            self._streaming.pop(request, None)
        if request.line and request.line != line:
            del self._waiting[request.line][request]
            if not self._waiting[request.line]:
                del self._waiting[request.line]
        if line and request.line != line:
            self._waiting.setdefault(line, OrderedDict())[request] = None
        request.line = line

    def _route(self, *, hard: bool, on_device: bool) -> Route:
        """A reply that has begun on the device is finished there, whatever the governor says later."""
        is_stopped = self.clock.governor.step is ThrottleStep.STOPPED
        resting = frozenset(client.name for client in self.registry.all if is_stopped and client.on_device)
        return Route(hard, on_device, resting)

    def _talkers(self, route: Route) -> list[ModelClient]:
        return [client for client in self.registry.on(route) if client.spec.talks]


class SpeechRequest:
    """One speech, put to one model after another until one has seen it through."""

    def __init__(
        self, models: SpeechRouter, conversation: int, speech: Speech, route: Route, within_s: float, *, patient: bool
    ) -> None:
        """A model has `within_s` for its first word, unless it is the last. One that is `patient` awaits a load."""
        self.conversation, self.text = conversation, ""
        self.line: Line | None = None
        self.call: Call | None = None
        self.model: str | None = None
        self.is_over = self.has_failed = self.is_slow = False
        self._models, self._clock, self._route, self._patient = models, models.clock, route, patient
        self._speech = replace(speech, exact=True) if self._clock.needs_exact_speech else speech
        self._within_s = self._clock.time_limit_s(within_s)
        self._late: list[ModelClient] = []
        """They are asked again only if all others fail."""
        self._client: ModelClient | None = None
        self._stream: SpeechStream | None = None
        self._since_s, self._text_before = 0.0, ""

    def then(self, speech: Speech) -> "SpeechRequest":
        """The next speech of the same reply, which passes over the models that this one did."""
        following = SpeechRequest(
            self._models, self.conversation, speech, self._route, self._within_s, patient=self._patient
        )
        following._late = self._late
        following.is_over = following.has_failed = self.has_failed
        return following

    def advance(self) -> None:
        self._advance()
        line = None if self.is_over or self._stream else (self._route, self._speech.background)
        self._models.file(self, is_streaming=bool(self._stream), line=line)

    def stop(self) -> None:
        self._leave_client()
        self.is_over = True
        self._models.file(self, is_streaming=False, line=None)

    def _advance(self) -> None:
        real_s = self._clock.real_s
        self._read_stream()
        while not self.is_over:
            if not (candidates := self._candidates()):
                self.is_over = self.has_failed = True
                self.is_slow = False
                return
            first, others = candidates[0], [each for each in candidates[1:] if each not in self._late]
            registry = self._models.registry
            is_strong = first in registry.strong and first not in registry.usual
            self.is_slow = is_strong or not first.on_device
            if first is not self._client:
                self._client, self._since_s = first, real_s
            is_late = self.text == self._text_before and real_s - self._since_s > self._within_s
            if self._stream:
                must_move_on = is_late and bool(others)
            else:
                first.load()
                if self._may_go_to(first):
                    is_unawaited = self._speech.background and not self._clock.awaits_all
                    first.use_allowance(int(is_unawaited), self._clock.allowance_s)
                    self._stream = first.speak(replace(self._speech, begun=self.text), real_s)
                    return
                another_can = not is_strong and any(map(self._may_go_to, others))
                must_move_on = another_can or (is_late and (bool(others) or not self._patient))
            if not must_move_on:
                return
            self._leave_client()
            if others:
                self._late = [*(each for each in self._late if each is not first), first]
            else:
                self._route = self._route.without(first.name)

    def _may_go_to(self, client: ModelClient) -> bool:
        is_allowed = not self._speech.background or self._clock.background_room(client) > 0
        return is_allowed and client.may_speak(self._clock.real_s)

    def _candidates(self) -> list[ModelClient]:
        """In order. One that is speaking comes first, even if it has been swapped out."""
        is_fresh = not self.text and bool(self._speech.sampling or (self._speech.offer and not self._speech.background))
        usable = self._models.router.usable(self._route)
        fit = [client for client in usable if client.spec.talks and (is_fresh or client.spec.keeps_context)]
        speaking = [self._client] if self._client and self._stream else []
        in_time, late = [each for each in fit if each not in self._late], [each for each in self._late if each in fit]
        return list(dict.fromkeys((*speaking, *in_time, *late)))

    def _read_stream(self) -> None:
        client, stream = self._client, self._stream
        if not (client and stream):
            return
        self.text = (self._text_before + stream.text).lstrip()
        if self.text != self._text_before:
            self.model = client.name
        if not stream.end:
            return
        self._stream, failure = None, stream.end.failure
        if failure and failure.is_doubtful and not any(each.spec.keeps_context for each in self._candidates()):
            failure = None  # no model could go on with it anyway
        if not failure and self._speech.sampling and not self.text:
            failure = Failure("its reply was empty")
        if not failure:
            self.call, self.model, self.is_over = stream.end.call, client.name, True
            return
        self._models.failures += 1
        log = partial(self._models.router.log_once, (client.name, failure.cause[:24]), logging.WARNING)
        log(f"model {client.name} failed in a conversation: {failure.cause}")
        self._route = self._models.router.fail_over(self._route, client, failure)
        self._leave_client()

    def _leave_client(self) -> None:
        if self._stream and self._client and self._client.host:
            self._client.host.stop(self._stream.number)
        self._client, self._stream, self._text_before = None, None, self.text


class Classification:
    """One text before moderation's classifier."""

    def __init__(self, ticket: Ticket, clock: Clock) -> None:
        self._ticket, self._clock = ticket, clock
        self._awaited_since_s: float | None = None

    def is_pending(self, *, is_awaited: bool) -> bool:
        real_s = self._clock.real_s
        if is_awaited and self._awaited_since_s is None:
            self._awaited_since_s = real_s
        waited_s = 0.0 if self._awaited_since_s is None else real_s - self._awaited_since_s
        return self._ticket.status == "pending" and waited_s <= self._clock.time_limit_s(_CLASSIFIER_PATIENCE_S)

    def take(self) -> Answer | None:
        """With a second opinion still to come, the first will do."""
        ticket = self._ticket
        answer = ticket.take() or ticket._lookup.known(ticket._cell, None)
        ticket.cancel()
        return answer

    def cancel(self) -> None:
        self._ticket.cancel()

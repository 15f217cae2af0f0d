"""Failover: what becomes of work that a model has failed on or is unsure of. Decisions, speech and crowds share it."""

import logging
from collections.abc import Hashable, Iterable

from cachetools import FIFOCache
from msgspec.structs import replace

from tickmind.decision.decision import Decision
from tickmind.engine.breaker import FAILURES_TO_OPEN
from tickmind.engine.client import Completion, ModelClient
from tickmind.engine.clock import Clock
from tickmind.engine.queue import RequestQueue
from tickmind.engine.registry import ModelRegistry
from tickmind.engine.request import Priority, Request, Route
from tickmind.errors import ModelError
from tickmind.inference.model import Failure, GroupAnswers, ModelAnswer
from tickmind.worker.host import Down

log = logging.getLogger("tickmind")

_MAX_CRASHES = 3  # a request that was in flight at that many may be their cause
_GROUP_ATTEMPTS = 2
_MAX_LOGGED = 4096


class Router:
    def __init__(self, queue: RequestQueue, registry: ModelRegistry, clock: Clock) -> None:
        self._queue, self._registry, self._clock = queue, registry, clock
        self._logged = FIFOCache[Hashable, None](_MAX_LOGGED)

    def complete(self, completion: Completion) -> ModelAnswer | None:
        """Ends the request, or has it wait again. Returns the answer, if there is one to learn from."""
        client, batch, request, result = completion
        if isinstance(result, Down):
            self._retry(client, request, Failure(result.cause, fault="down"), _MAX_CRASHES)
            return None
        answered = bool(result.answer or result.answers or result.reading)
        is_own_fault = bool(result.failure and _may_be_own_fault(client, request, result.failure))
        client.account(
            result.usage, result.failure, batch.sent_s, self._clock.real_s, answered=answered, is_own_fault=is_own_fault
        )
        client.use_allowance((result.usage.requests - 1) * request.is_unawaited, self._clock.allowance_s)
        if batch.is_void or not (answered or result.failure):
            client.counts["stopped"] += not request.reading_query  # which pauses by itself
            self._queue.put_back(request)
        elif result.answer:
            client.counts["answers"] += not (request.earlier and result.answer.raw)
            self._finish_or_escalate(client, request, result.answer)
            return result.answer
        elif result.answers:
            self._finish_group(client, request, result.answers)
        elif result.reading:
            request.reading = replace(result.reading, model=client.name)
            if result.reading.is_preliminary:
                self._queue.put_back(request)
            else:
                client.counts["readings"] += 1
                self._queue.finish(request)
        elif result.failure and request.is_recheck and request.priority >= Priority.AUDIT:
            self._queue.fail(request, result.failure, back_off=False)
        elif result.failure:
            self._retry(client, request, result.failure, _most_attempts(client, request, result.failure))
        return None

    def fail_over(self, route: Route, client: ModelClient, failure: Failure) -> Route:
        """The route for work that this model has failed on. What it can never do goes to the strong ones first."""
        return route.without(client.name, hard=failure.lasting)

    def usable(self, route: Route) -> list[ModelClient]:
        return [client for client in self._registry.on(route) if client.is_worth_trying(self._clock.real_s)]

    def require(self, decision: Decision) -> None:
        """Raises if no model can be had for it, and none is at work that might show otherwise."""
        clients, real_s = self._registry.clients_for(decision), self._clock.read()
        if not clients and not self._registry.incoming:
            raise ModelError(f"this mind has no model to ask about {decision.name}")
        if clients and not any(client.batches or client.is_worth_trying(real_s) for client in clients):
            raise cannot_be_had(clients)

    def require_usual(self) -> None:
        """Raises if the usual models, or those that a swap is to bring, cannot be had."""
        for clients in self._registry.clients_for(None), self._registry.incoming:
            if clients and all(client.is_out for client in clients):
                raise cannot_be_had(clients)

    def may_come_back(self, decision: Decision) -> bool:
        """Whether one of its models has answered before, and is out for a reason that may pass."""
        clients = self._registry.clients_for(decision)
        return any(each.breaker.is_outage and each.counts["answers"] and each.status != "closed" for each in clients)

    def log_once(self, key: Hashable, level: int, message: str) -> None:
        if key not in self._logged:
            self._logged[key] = None
            log.log(level, "%s", message)

    def _finish_group(self, client: ModelClient, request: Request, group: GroupAnswers) -> None:
        answered = sum(map(bool, group.answers))
        client.counts["answers"] += answered
        if group.failure:
            client.counts["failures"] += request.size - answered
            self._log_failure(client, request, group.failure, logging.WARNING)
        request.group_answers = [each and replace(each, model=client.name) for each in group.answers]
        self._queue.finish(request)

    def _finish_or_escalate(self, client: ModelClient, request: Request, answer: ModelAnswer) -> None:
        confidence = answer.probabilities[answer.action] if answer.probabilities else 1.0
        if confidence >= request.decision.min_confidence or client in self._registry.strong:
            return self._queue.finish(request)
        route = request.route._replace(is_second_opinion=True)
        if not self.usable(route):
            return self._queue.finish(request)
        if request.floor is Priority.AUDIT:  # which is of the first model alone
            request.floor = None
            if request.priority is Priority.AUDIT:
                request.priority = Priority.BACKGROUND
        return self._queue.put_back(request, route)

    def _retry(self, client: ModelClient, request: Request, failure: Failure, most_attempts: int) -> None:
        """Another model is better than another attempt, except for work that is meant to teach the student."""
        decision, route = request.decision, self.fail_over(request.route, client, failure)
        request.attempts += 1
        if failure.whole and self._registry.on(route) and (usual := self._registry.route(decision)):
            self._registry.narrow(decision, usual.without(client.name, hard=True))
        if (request.priority <= Priority.EXPECTED or failure.whole) and self.usable(route):
            client.counts["passed_on"] += 1
            self._log_failure(client, request, failure, logging.INFO if failure.lasting else logging.WARNING)
            self._queue.put_back(request, route)
        elif request.attempts < most_attempts:
            self._queue.put_back(request)
        elif request.size > 1 and _may_be_one_querys(client, failure):
            request.is_divisible = True
            self._queue.fail(request, failure, back_off=False)
        else:
            client.counts["failures"] += request.size
            self._log_failure(client, request, failure, logging.WARNING)
            self._queue.fail(request, failure, back_off=True)

    def _log_failure(self, client: ModelClient, request: Request, failure: Failure, level: int) -> None:
        is_given_up = request.attempts >= FAILURES_TO_OPEN and not client.is_out
        if not failure.fault or is_given_up:  # a fault of the model as a whole is logged when it puts the model out
            decision = request.decision
            what = "could not read the prompt" if request.reading_query else "gave no answer"
            message = f"{decision.name}: model {client.name} {what}: {failure.cause}"
            self.log_once((client.name, decision._key, what, failure.lasting), level, message)


def _may_be_own_fault(client: ModelClient, request: Request, failure: Failure) -> bool:
    """A request that keeps bringing errors says nothing new of a server which answers others, or may."""
    has_others = request.group is not None or client.answered_s > request.first_sent_s
    return failure.fault == "error" and request.attempts > 0 and has_others


def _may_be_one_querys(client: ModelClient, failure: Failure) -> bool:
    """Whether a group's halves may fare better."""
    return failure.lasting or (client.spec.answers_groups and failure.fault in (None, "error"))


def _most_attempts(client: ModelClient, request: Request, failure: Failure) -> int:
    """With the breaker open the request backs off, in case it is what the server chokes on."""
    if not failure.fault or client.breaker.is_open or request.reading_query:
        return 1
    return _GROUP_ATTEMPTS if failure.fault == "error" and request.size > 1 else FAILURES_TO_OPEN


def cannot_be_had(clients: Iterable[ModelClient]) -> ModelError:
    return ModelError("; ".join(f"model {client.name} cannot be had: {client.error}" for client in clients))

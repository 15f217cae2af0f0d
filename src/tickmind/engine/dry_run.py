"""A crowd's engine that asks no model. It makes up answers, and counts what the real requests would take."""

import heapq
import json
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count
from random import Random
from typing import Any

from tickmind.decision.allowed import restrict
from tickmind.decision.answer import Answer
from tickmind.decision.decision import Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.distill.training import TrainingJob
from tickmind.engine.budget import BudgetMeter
from tickmind.engine.client import ModelClient, first_not_out
from tickmind.engine.interfaces import CrowdInterface
from tickmind.engine.request import Request, Route
from tickmind.engine.tickets import Ticket
from tickmind.inference import wording
from tickmind.inference.choice import Model
from tickmind.inference.function_model import FunctionModel
from tickmind.inference.local_model import LocalModel
from tickmind.inference.model import Failure, GroupQuery, ModelAnswer, Query, Usage
from tickmind.inference.served import request as served
from tickmind.inference.served_model import RemoteModel
from tickmind.lookup.lookup import Lookup

_TOKEN = re.compile(r"[A-Za-z]{1,10}|\d{1,3}|[^\w\s]{1,3}|\w")
"""Most tokenizers have a token for each English word, short number or run of marks."""
_TEMPLATE_TOKENS = 8
_REASON = "It seems the best choice for me, given how things stand now."
_LONG_REASON = " ".join([_REASON] * 3)
_FIRST_TOKEN_S, _SERVED_TOKENS_PER_S, _LOCAL_TOKENS_PER_S = 0.5, 50.0, 80.0

Rates = Mapping[str, Mapping[str, float]]
"""By decision and action."""


class DryRun(CrowdInterface):
    """Requests take turns for each model's slots on a clock of its own, so batches form as they would in a real run."""

    def __init__(self, real: CrowdInterface, rates: Rates, reasons: Mapping[str, str]) -> None:
        """`reasons` has a typical one for each decision that a model has given reasons for."""
        super().__init__(real._game)
        self.now_s = 0.0
        self.assumptions: dict[str, None] = {}
        self._rates, self._reasons = rates, reasons
        self._meters = {client: BudgetMeter(client.spec.budget) for client in self.models()}
        self._free_s = {client: [0.0] * client.spec.slots for client in self.models()}
        self._last_start_s = dict.fromkeys(self.models(), -math.inf)
        self._answers: dict[tuple[str, Cell], Answer] = {}
        self._asked: set[tuple[str, Cell]] = set()
        self._unsent: dict[Decision, list[Ticket]] = {}
        self._under_way: list[tuple[float, int, Ticket | Request]] = []
        self._unbilled: list[tuple[BudgetMeter, Usage]] = []
        """A crowd counts only what is spent during a step."""
        self._prepared: set[str] = set()
        self._numbers, self._random = count(), Random(0)

    def lookup(self, decision: Decision) -> Lookup:
        """Stored answers are trusted, since checking them would take requests."""
        self._engine.load_store(None)
        return self._engine.learning.lookup(decision)

    def known(self, lookup: Lookup, cell: Cell, allowed: Allowed) -> Answer | None:
        answer = self._answers.get((lookup.decision._key, cell))
        return restrict(answer, allowed) if answer else lookup.known(cell, allowed)

    def ask(self, lookup: Lookup, cell: Cell, allowed: Allowed) -> Ticket:
        ticket = Ticket(self._engine.tickets, lookup, lookup.decision, cell, allowed, math.inf)
        self._unsent.setdefault(lookup.decision, []).append(ticket)
        return ticket

    def outcome(self, ticket: Ticket) -> Answer | Failure | None:
        return ticket._answer

    def ask_group(self, decision: Decision, group: GroupQuery, states: Sequence[State]) -> Request:
        client, request = (
            self._client(decision),
            Request(("", 0, None), decision, 0, None, {}, Route(False, False), 0.0),
        )
        request.group = group
        answers = [self._made_up(client, decision, query.allowed) for query in group.queries]
        if isinstance(client.spec.model, RemoteModel):
            usage = _served_group_usage(client.spec.model, decision, group, answers)
        else:
            usage = self._own_usage(client, decision, [f"{group.world} {each.situation}" for each in group.queries])
        request.group_answers = [*answers]
        self._send(client, usage, [request])
        return request

    def cancel(self, request: Request) -> None:
        """Nothing was sent."""

    def step(self, wait_s: float) -> None:
        """To wait is to jump to the next answer."""
        for decision, tickets in self._unsent.items():
            self._send_cells(decision, tickets)
        self._unsent.clear()
        while self._unbilled:
            meter, usage = self._unbilled.pop()
            meter.charge(usage, 0.0)
        if wait_s and self._under_way:
            self.now_s = max(self.now_s, self._under_way[0][0])
        while self._under_way and self._under_way[0][0] <= self.now_s:
            done = heapq.heappop(self._under_way)[2]
            if isinstance(done, Request):
                done.become("answered")
            else:
                done._answer = restrict(self._answer_cell(done._decision, done._cell), done._allowed)

    def train(self, job: TrainingJob) -> None:
        """No student is counted on, since it may not be admitted."""

    def is_available(self, decision: Decision) -> bool:
        return True

    def spend(self) -> list[dict[str, Any]]:
        return [meter.stats() for meter in self._meters.values()]

    def note_days(self, days: list[dict[str, Any]]) -> None:
        """They have not happened."""

    def _client(self, decision: Decision) -> ModelClient:
        clients = self.models(decision)
        return first_not_out(clients) or clients[0]

    def _send_cells(self, decision: Decision, tickets: list[Ticket]) -> None:
        """Tickets for one cell under several masks share a request."""
        client, spec = self._client(decision), decision._prompt_spec
        for start in range(0, len(tickets), client.spec.max_batch):
            some = tickets[start : start + client.spec.max_batch]
            new = {(decision._key, ticket._cell) for ticket in some} - self._asked
            self._asked |= new
            situations = [decision._grid.describe(cell) for _, cell in new]
            if not situations:
                usage = Usage()
            elif isinstance(client.spec.model, RemoteModel):
                query, reply = Query(situations[0], None), _reply(decision, self._made_up(client, decision, None))
                usage = _served_usage(client.spec.model, served.message(spec, query), served.schema(spec, query), reply)
            else:
                usage = self._own_usage(client, decision, situations)
            self._send(client, usage, some)

    def _own_usage(self, client: ModelClient, decision: Decision, situations: Sequence[str]) -> Usage:
        """Of a function, or of the embedded model, which reads what a batch's situations begin with only once."""
        if not isinstance(client.spec.model, LocalModel):
            return Usage(len(situations))
        tokens, last = 0, ""
        for text in sorted(map(wording.reply, situations)):
            tokens += _tokens(text[_common_length(text, last) :])
            last = text
        tokens += sum(_tokens(wording.before_level(param)) + 4 for param in decision._prompt_spec.params) * len(
            situations
        )
        if decision._key not in self._prepared:
            self._prepared.add(decision._key)
            tokens += _tokens(wording.SYSTEM + wording.task(decision._prompt_spec)) + 2 * _TEMPLATE_TOKENS
        return Usage(1, tokens)

    def _send(self, client: ModelClient, usage: Usage, waiting: Sequence[Ticket | Request]) -> None:
        meter, free_s = self._meters[client], self._free_s[client]
        start_s = max(self.now_s, heapq.heappop(free_s), self._last_start_s[client] + 60 / meter.per_minute)
        self._last_start_s[client] = start_s
        end_s = start_s + self._seconds(client, usage)
        heapq.heappush(free_s, end_s)
        self._unbilled.append((meter, usage))
        for each in waiting:
            heapq.heappush(self._under_way, (end_s, next(self._numbers), each))

    def _seconds(self, client: ModelClient, usage: Usage) -> float:
        """A typical time, scaled to the model's own pace once it has answered."""
        model, spent = client.spec.model, client.meter.stats()
        used = Usage(spent["requests"], spent["input_tokens"], spent["output_tokens"])
        if client.busy_s and _typical_s(model, used):
            return _typical_s(model, usage) * client.busy_s / _typical_s(model, used)
        if isinstance(model, FunctionModel):
            return usage.requests * model.latency
        pace = f"is loaded, and reads {_LOCAL_TOKENS_PER_S:g} tokens a second"
        if isinstance(model, RemoteModel):
            pace = f"takes {_FIRST_TOKEN_S:g} s to begin, and writes {_SERVED_TOKENS_PER_S:g} tokens a second"
        self.assumptions[f"{client.name} {pace}"] = None
        return _typical_s(model, usage)

    def _answer_cell(self, decision: Decision, cell: Cell) -> Answer:
        if (decision._key, cell) not in self._answers:
            client, shares = self._client(decision), self._shares(decision, None)
            made_up = ModelAnswer(max(shares, key=shares.__getitem__), shares, reason=self._reason(client, decision))
            self._answers[decision._key, cell] = made_up.cached(decision, client.name)
        return self._answers[decision._key, cell]

    def _made_up(self, client: ModelClient, decision: Decision, allowed: Allowed) -> ModelAnswer:
        """A served model's plain choice, or another model's probabilities."""
        shares, reason = self._shares(decision, allowed), self._reason(client, decision)
        if not client.spec.answers_groups:
            return ModelAnswer(max(shares, key=shares.__getitem__), shares, model=client.name)
        (action,) = self._random.choices(list(shares), list(shares.values()))
        return ModelAnswer(action, reason=reason, model=client.name)

    def _shares(self, decision: Decision, allowed: Allowed) -> dict[str, float]:
        rates = Counter(self._rates.get(decision.name, {}))
        if not rates.total() and len(decision.actions) > 1:
            self.assumptions[f"the actions of {decision.name} are equally likely"] = None
        weights = {action: rates[action] + 1e-6 for action in allowed or decision.actions}
        return {action: weight / sum(weights.values()) for action, weight in weights.items()}

    def _reason(self, client: ModelClient, decision: Decision) -> str | None:
        if not client.spec.answers_groups:
            return None
        if decision.name in self._reasons:
            return self._reasons[decision.name]
        self.assumptions[f"a reason has {len(_REASON.split())} words, and three times that for a major event"] = None
        return _LONG_REASON if decision.hard else _REASON


def _typical_s(model: Model, usage: Usage) -> float:
    if isinstance(model, LocalModel):
        return usage.input_tokens / _LOCAL_TOKENS_PER_S
    return usage.requests * _FIRST_TOKEN_S + usage.output_tokens / _SERVED_TOKENS_PER_S


def _served_group_usage(
    model: RemoteModel, decision: Decision, group: GroupQuery, answers: Sequence[ModelAnswer]
) -> Usage:
    spec, queries = decision._prompt_spec, {f"r{number}": query for number, query in enumerate(group.queries, 1)}
    reply = {key: _reply(decision, answer) for key, answer in zip(queries, answers, strict=True)}
    return _served_usage(model, served.group_message(spec, group, queries), served.group_schema(spec, queries), reply)


def _served_usage(model: RemoteModel, message: str, schema: object, reply: object) -> Usage:
    """The makers' own services show the model the schema. Other servers only hold its reply to it."""
    shown = message + (json.dumps(schema) if model._url == model._makers_url else "")
    return Usage(1, _tokens(shown) + _TEMPLATE_TOKENS, _tokens(json.dumps(reply)))


def _tokens(text: str) -> int:
    return len(_TOKEN.findall(text))


def _reply(decision: Decision, answer: ModelAnswer) -> dict[str, object]:
    params = {name: param.levels[0][0] for name, param in decision.params.items()}
    return {"action": answer.action, "reason": answer.reason} | ({"params": params} if params else {})


def _common_length(one: str, other: str) -> int:
    return next(
        (place for place, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other))
    )

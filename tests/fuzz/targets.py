"""What is fuzzed. A reader gives something that can be used, or refuses with a message; all else is a fault.

A target takes a scratch folder, and returns its seeds and a function that reads one input and uses the result.
That function raises `TickmindError` for an input that was refused.
"""

import asyncio
import json
import math
import random
import sqlite3
import tomllib
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import msgspec
from scripted_server import Server

import tickmind as tm
from cases import ROOT, field, lockstep, lunch, roam, shot, spot, town
from tickmind.cli.states import read_states
from tickmind.inference.model import Failure, GroupAnswers, GroupQuery, Query
from tickmind.inference.served.model import ServedModel
from tickmind.inference.served.reply import IllegalReply, RawReply, Token, read_group, read_reply
from tickmind.inference.speech import Sampling, Speech, Turn
from tickmind.policy.file import Baked
from tickmind.report.page import write_report
from tickmind.server import messages
from tickmind.server.hub import Hub
from tickmind.server.limits import Refusal

SAMPLES = ROOT / "tests" / "samples"
KEEPER = tm.Decision.load(SAMPLES / "decision-1.toml")
PARAMS = {"force": tm.Param(0, 9, ["soft", "hard"])}
FIELD = field(params=PARAMS, examples=[(spot(random.Random(0)), "stay", {"force": "hard"})])
EVERY_KEY = {
    "version": 1, "name": "door", "prompt": "Act.", "actions": {"open": "open it", "wait": "wait"}, "fallback": "wait",
    "features": {
        "n": {"edges": [1, 2], "label": "the load"}, "c": {"values": ["a", 2], "words": ["A", "B"]},
        "f": {"yes": "it is lit", "no": "dark"}, "v": {"edges": [5], "sectors": 4}, "t": {"type": "text"},
    },
    "params": {
        "p": {"low": 0, "high": 1, "levels": ["x", "y"]}, "q": {"low": 0, "high": 9, "levels": {"x": 1, "y": 2}},
    },
    "examples": [{"state": {"n": 0, "c": 2, "f": True, "v": [1, 1], "t": ""}, "action": "open", "params": {"p": "x"}}],
    "voters": 2, "calibrate": False, "max_error": 0.1, "ttl": 9, "hard": True, "on_device": True, "min_confidence": 0.5,
}  # fmt: skip


class Form(NamedTuple):
    decode: Callable
    encode: Callable


def toml(value, between="\n"):
    if isinstance(value, dict):
        pairs = between.join(f"{toml(key)} = {toml(part, ', ')}" for key, part in value.items() if part is not None)
        return pairs if between == "\n" else f"{{{pairs}}}"
    if isinstance(value, list):
        return f"[{', '.join(toml(part, ', ') for part in value)}]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


JSON = Form(json.loads, lambda value: json.dumps(value).encode())
TOML = Form(lambda data: tomllib.loads(data.decode()), lambda value: toml(value).encode())
MSGPACK = Form(msgspec.msgpack.decode, msgspec.msgpack.encode)
CSV = Form(
    lambda data: [line.split(",") for line in data.decode().splitlines()],
    lambda rows: "\n".join(",".join(map(str, row)) for row in rows).encode(),
)


def first(decision, state):
    return {action: 1 / place for place, action in enumerate(decision.actions, 1)}


def check(answer, decision, allowed=None):
    legal, shares = set(allowed or decision.actions), answer.probabilities or {}
    assert {answer.action, *shares} <= legal
    assert all(0 <= share <= 1.001 for share in [*shares.values(), answer.confidence or 0])
    for key, param in decision.params.items() if answer.params else ():
        assert param.low <= answer.params[key] <= param.high or math.isclose(answer.params[key], param.high)


def requests(decision):
    grid, actions = decision._grid, list(decision.actions)
    for cell in {*grid.spread(4), *range(min(grid.size, 3))}:
        state = grid.sample((cell, *["hi"] * len(grid.texts)) if grid.texts else cell)
        yield from ((state, allowed) for allowed in (None, actions[-2:], actions[:2]))


def in_file(path, use):
    def use_file(data):
        path.write_bytes(data)
        use(path)

    return use_file


def decisions(folder):
    def use(path):
        decision = tm.Decision.load(path)
        msgspec.json.decode(
            msgspec.json.encode(decision._prompt_spec), type=type(decision._prompt_spec)
        )  # as a worker gets it
        with lockstep(first) as mind:
            for state, allowed in requests(decision):
                check(mind.decide(decision, state, allowed=allowed), decision, allowed)
                mind.tick(0.1)

    seeds = [tomllib.loads((SAMPLES / "decision-1.toml").read_text()), EVERY_KEY, Baked.blank(FIELD).decision]
    return seeds, in_file(folder / "decision.toml", use)


def policies(folder):
    def use(path):
        policy = tm.Policy.load(path)
        for state, allowed in requests(policy.decision):
            check(policy.decide(state, allowed), policy.decision, allowed)

    def network(*widths):
        return [{"weights": [[2.0] * a] * b, "biases": [0.5] * b} for a, b in pairwise(widths)]

    student = {"voters": [network(10, 2, 2, 3)], "params": network(13, 2, 1), "sure": 0.9, "ranks": True}
    table = {0: {"action": "left", "probabilities": [0.6, 0.1, 0.3], "params": [1]}}
    seeds = [
        json.loads(path.read_bytes()) for path in (SAMPLES / "policy-1.json", ROOT / "examples/keeper.policy.json")
    ]
    seeds += [msgspec.to_builtins(Baked.blank(FIELD)) | {"student": student, "table": table}]
    return seeds, in_file(folder / "policy.json", use)


def states(folder):
    def use(path):
        for state in read_states(path, FIELD):
            FIELD._grid.locate(state)

    rows = [list(FIELD.features), ["1.5", "1 200", "-2e3", "a", "yes", "(3 -4)"], ['"1', '5"', 2, 3, "B", 0, "1;2"]]
    return [rows], in_file(folder / "states.csv", use)


def in_recording(path, table, use):
    """An input is a list of chunks. They take the place of those in that table."""
    with closing(sqlite3.connect(path)) as sql:
        chunks = [MSGPACK.decode(zlib.decompress(row[0])) for row in sql.execute(f"SELECT content FROM {table}")]
    sql = sqlite3.connect(path, isolation_level=None)
    sql.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")

    def use_chunks(data):
        try:
            contents = msgspec.msgpack.decode(data, type=list[msgspec.Raw])
        except (ValueError, RecursionError):
            contents = [data]
        sql.execute(f"DELETE FROM {table}")
        sql.executemany(f"INSERT INTO {table} VALUES (?)", [[zlib.compress(content, 1)] for content in contents])
        use()

    return [chunks], use_chunks


def replays(folder):
    def game(mind):
        state, among = spot(random.Random(1)), ["left", "right"]
        reply, ticket = mind.talk("Odo", moderation=False).reply_to("Hi."), mind.ask(FIELD, state, within=9)
        for _ in range(2):
            mind.tick(0.5)
            check(mind.decide(FIELD, state, agent=1, hold=1, vary=True), FIELD)
            check(mind.decide(FIELD, state, allowed=among), FIELD, among)
        many = mind.decide_many(FIELD, {key: [value] for key, value in state.items()}, allowed=among)
        assert many.actions[0] in among
        (answer,) = mind.ask_and_wait(KEEPER, [shot()])
        check(answer, KEEPER), check(ticket.take() or tm.Answer("left", "model"), FIELD)
        mind.wait(), reply.take(), json.dumps(mind.stats()), mind.telemetry()

    def use():
        with tm.Mind(replay=path) as mind:
            game(mind)
            if cause := mind.stats()["replay"]["cause"]:
                raise tm.TickmindError(cause)

    with tm.Mind(
        tm.FunctionModel(first, say=lambda _: "Good day."), lockstep=True, record=(path := folder / "run")
    ) as mind:
        game(mind)
    return in_recording(path, "calls", use)


def reports(folder):
    def use():
        for suffix in "csv", "json", "html":
            write_report(path, folder / f"report.{suffix}")

    with lockstep(first, record=(path := folder / "run")) as mind:
        roam(mind, FIELD, 1, random.Random(0))
        mind.ask_and_wait(KEEPER, [KEEPER._grid.sample(cell) for cell in range(18)])
        with town(mind, 10) as crowd:
            crowd.on(lunch(), when="hunger", above=0.5)
            crowd.run()
    return in_recording(path, "notes", use)


def sessions(folder):
    """An input is what one client sends."""

    def use(data):
        with suppress(Refusal):
            messages.decode(messages.REQUESTS, data)
        try:
            frames = list(map(bytes, msgspec.json.decode(data, type=list[msgspec.Raw])))
        except (ValueError, RecursionError):
            frames = [data]
        with tm.Mind(tm.FunctionModel(first, say=lambda _: "Good day."), lockstep=True) as mind:
            session = (hub := Hub(mind, {"keeper": KEEPER}, 5000)).join(lambda: None, is_guest=False)
            for now_s, frame in enumerate([*frames, b"{}"], 1):
                session.receive(frame, now_s)
                hub.tick(now_s)
            msgspec.json.encode(hub.stats())
            hub.leave(session)
        if session.refused > 1:
            raise tm.TickmindError([frame for frame in session.outbox if b'"error"' in frame[:20]])

    def of(**shared):
        return lambda type, **fields: {"type": type, **shared, **fields}

    keeper, door, talk, bare = of(decision="keeper"), of(decision="door"), of(talk="t"), of()
    memory, lines = json.loads((SAMPLES / "talk-1.json").read_bytes()), {"lines": ["Hm."], "fillers": ["Well."]}
    sampling = {"max_tokens": 9, "temperature": 0.5, "top_p": 0.9, "seed": 1, "stop": ["x"], "hard": True, "within": 9}
    seeds = [
        [keeper("follow"), keeper("decide", id="1", questions=[{"state": shot(), "allowed": ["left", "stay"]}])],
        [keeper("ask", id="1", within=1, state=shot(), allowed=["left", "stay"]), bare("cancel", id="1")],
        [keeper("expect", within=1, cell="3", likelihood=0.5), keeper("prepare", max_cells=3), bare("tick", dt=0.5)],
        [
            keeper("report", misses=["1"], calls=9, sample=[{"cell": "2", "allowed": ["left"]}]),
            bare("throttle", level=1),
        ],
        [
            bare("define", definition=EVERY_KEY),
            door("ask", id="1", within=1, cell="1", texts=["hi"]),
        ],
        [keeper("define", toml=(SAMPLES / "decision-1.toml").read_text()), keeper("prepare", max_cells=3)],
        [
            talk("talk", persona="Odo", memory=memory, world="Rain.", moderation=False, window=99, **lines),
            *(talk("warm", context="Night."), talk("note", text="Thunder.")),
            *(
                talk("say", id="1", text="Hi.", context="Day.", actions={"a": "nod", "b": "go"}, **sampling),
                talk("end"),
            ),
        ],
    ]
    return seeds, use


def replies(folder):
    """An input is the pieces of a reply, each with its rivals."""

    def use(data):
        try:
            pieces = msgspec.convert(json.loads(data), list[tuple[str, dict[str, float]]])
        except (ValueError, RecursionError):
            pieces = [(data.decode(errors="replace"), {})]
        tokens = [Token(text, {text: -0.1} | rivals) for text, rivals in pieces]
        reply, actions = RawReply("".join(token.text for token in tokens), tokens), {"left": "go left", "lean": "wait"}
        answers = list(read_group(reply, {"r1": actions, "r2": actions}, (), at_length=False).values())
        with suppress(IllegalReply):
            answers.append(read_reply(reply, actions, FIELD._prompt_spec.params))
        msgspec.json.encode(answers)  # as a worker sends them
        for answer in (each for each in answers if not isinstance(each, str)):
            check(tm.Answer(answer.action, "model", answer.probabilities, None, answer.params), FIELD, actions)

    one = [['<think>Hm.</think>{"action": "', {}], ["le", {"st": -2.0}], ["ft", {"an": -1.0}], ['", "force": 4', {}]]
    group = [['{"r1": {"action": "left", "reason": "So."}, ', {}], ['"r2": "wait"}', {}]]
    return [
        [*one, [', "reason": "Because."}', {}]],
        group,
        [['{"action": "Wait", "params": {"force": "hard"}}', {}]],
    ], use


def services(kind, seeds, folder):
    """An input is a body, or a list of a stream's events. It goes through the SDK, from a server on loopback."""
    server, loop = Server(None), asyncio.new_event_loop()
    model = ServedModel(kind("m", base_url=server.url, api_key="none"), lambda _: None)
    speech, query = (
        Speech([Turn("system", "Odo"), Turn("user", "Hi.")], Sampling(9, 0, None, 0)),
        Query("", ("left", "stay")),
    )

    def use(data):
        with suppress(ValueError, RecursionError, AttributeError):
            if isinstance(events := json.loads(data), list):
                data = "".join(f"event: {e.get('type', 'message')}\ndata: {json.dumps(e)}\n\n" for e in events).encode()
        server.script, said, bill = lambda exchange: exchange.send(200, data), [], []
        server.requests.clear()
        if data.startswith(b"event"):
            outcome = loop.run_until_complete(model.speak(speech, said.append, bill))
        else:
            asked = GroupQuery("", [query], False) if b"r1" in data else query
            outcome = loop.run_until_complete(model.answer(FIELD._prompt_spec, asked, bill))
        msgspec.json.encode([outcome, "".join(said), bill])  # as a worker sends them
        for answer in outcome.answers if isinstance(outcome, GroupAnswers) else [outcome]:
            if isinstance(answer, Failure):
                raise tm.TickmindError(answer.cause)
            if answer:
                check(tm.Answer(answer.action, "model", answer.probabilities), FIELD, query.allowed)

    return seeds, use


PIECES, GROUP_REPLY = ['{"action": "', "left", '", "force": "hard"}'], '{"r1": {"action": "left", "force": "soft"}}'
WORDS, USAGE = ["<think>Hm.", "</think> Good ", "\ud83d", "\ude00"], {"prompt_tokens": 9, "completion_tokens": 3}
TOKENS = [{"token": text, "logprob": -0.1, "top_logprobs": [{"token": "st", "logprob": -2.0}]} for text in PIECES]
OPENAI = [
    {"choices": [{"message": {"content": "".join(PIECES)}, "logprobs": {"content": TOKENS}}], "usage": USAGE},
    {"choices": [{"message": {"content": GROUP_REPLY}}]},
    [
        *({"choices": [{"delta": {"content": word}}]} for word in WORDS),
        {"choices": [{"finish_reason": "stop"}], "usage": USAGE},
    ],
]
ANTHROPIC = [
    {"content": [{"type": "text", "text": "".join(PIECES)}], "usage": {"input_tokens": 9, "output_tokens": 3}},
    {"content": [{"type": "text", "text": GROUP_REPLY}]},
    [
        {"type": "message_start", "message": {"usage": {"input_tokens": 9, "output_tokens": 1}}},
        *({"type": "content_block_delta", "delta": {"type": "text_delta", "text": word}} for word in WORDS),
        {"type": "message_stop"},
    ],
]

TARGETS = {
    "decision": (TOML, decisions),
    "policy": (JSON, policies),
    "states": (CSV, states),
    "replay": (MSGPACK, replays),
    "report": (MSGPACK, reports),
    "protocol": (JSON, sessions),
    "reply": (JSON, replies),
    "openai": (JSON, partial(services, tm.OpenAIModel, OPENAI)),
    "anthropic": (JSON, partial(services, tm.AnthropicModel, ANTHROPIC)),
}

"""Writes scripts.json: calls of a game and messages of a host, with what a client must do about them.

Python's own mind works out the results of `hold`, `choose`, `explain` and `stats`. The rest is from docs/protocol.md.
"""

import json
import logging
import random
import re
from itertools import accumulate, permutations
from pathlib import Path

import msgspec

import tickmind as tm
from tickmind.policy.file import Baked

HERE = Path(__file__).parent
ACTIONS = {"attack": "attack", "wait": "wait", "flee": "flee"}
DISTANCE = tm.Number([10, 20], ["near", "in sight", "far"])
ARMED = tm.Flag(yes="armed", no="unarmed")


def seen(distance, armed=True):
    return {"distance": distance, "armed": armed}


# The guard's cells, by what answers them.
RULED, EXAMPLE, BAKED, UNKNOWN = seen(1, False), seen(1), seen(15), seen(25)
BAKED_BUT_FORBIDDEN, UNKNOWN_AND_NARROWED = seen(15, False), seen(25, False)
BAKED_ROW = {"action": "attack", "probabilities": [0.7, 0.3, 0.0]}
TOML = "prompt = 'Obey.'"


def blank(name, features, **parts):
    decision = tm.Decision(name, prompt="Guard.", features=features, actions=ACTIONS, fallback="wait", **parts)
    return json.loads(msgspec.json.encode(Baked.blank(decision)))


GUARD = blank(
    "guard",
    {"distance": DISTANCE, "armed": ARMED},
    rules=[tm.Rule("flee", when={"distance": "near", "armed": False}), tm.Rule(never="attack", when={"armed": False})],
    examples=[(EXAMPLE, "attack")],
)
ORDERS = blank("orders", {"distance": DISTANCE, "shout": tm.Text()})


def do(call, **fields):
    return {"do": call, **fields}


def load(name="guard"):
    return do("load", policy=f"{name}.policy.json")


def host(type, **fields):
    return do("host", message={"type": type, **fields})


def frame(*sent, dt=0.0, **expected):
    return do("frame", dt=dt, expect={"sent": list(sent), **expected})


def sent(type, **fields):
    return {"type": type, **fields}


def ask(name, state, within=9.0, decision="guard", **fields):
    return do("ask", name=name, decision=decision, state=state, within=within, **fields)


def asked(id, cell, **fields):
    return sent("ask", id=id, cell=str(cell), **{"allowed": None} | fields)


def answer(id, action, status="ready"):
    return host("answer", id=id, status=status, answer=action and {"action": action, "source": "model"})


def rows(**table):
    return host("cells", decision="guard", table={cell.removeprefix("cell"): row for cell, row in table.items()})


def ready(action, source):
    return {"status": "ready", "action": action, "source": source}


def decide(state, decision="guard", **fields):
    return do("decide", decision=decision, state=state, **fields)


PENDING, STALE, FAILED, CANCELLED = ({"status": status} for status in ("pending", "stale", "failed", "cancelled"))
CONNECT, DISCONNECT = do("connect"), do("disconnect")
DEFINED = sent("define", definition={"name": "guard"})
POLICY, READY = host("policy", decision="guard", policy=GUARD), host("status", status="ready")
CONNECTED = [load(), CONNECT, frame(DEFINED), POLICY, READY, frame(status="ready")]

TICKETS = {
    "alone, a ticket gets what is known or baked, and never the fallback": [
        load(),
        ask("rule", RULED),
        ask("example", EXAMPLE),
        ask("only", UNKNOWN, allowed=["flee"]),
        ask("baked", BAKED),
        ask("narrowed", BAKED, allowed=["wait", "flee"]),
        ask("unknown", UNKNOWN),
        ask("forbidden", BAKED_BUT_FORBIDDEN),
        ask("no example", EXAMPLE, allowed=["wait", "flee"]),
        frame(
            tickets={
                "rule": ready("flee", "rule"),
                "example": ready("attack", "forced"),
                "only": ready("flee", "forced"),
                "baked": ready("attack", "cache"),
                "narrowed": ready("wait", "cache"),
                "unknown": FAILED,
                "forbidden": FAILED,
                "no example": FAILED,
            }
        ),
    ],
    "a bad call fails, and still ends its agent's ticket": [
        *CONNECTED,
        ask("first", UNKNOWN, agent=1),
        ask("state", {"armed": True}, agent=1),
        ask("allowed", UNKNOWN, allowed=["dance"]),
        ask("decision", UNKNOWN, decision="nobody"),
        frame(
            asked("$1", 5),
            sent("cancel", id="$1"),
            tickets={"first": STALE, "state": FAILED, "allowed": FAILED, "decision": FAILED},
        ),
    ],
    "the host is asked where a row or an example says nothing about the allowed actions": [
        *CONNECTED,
        rows(cell5={"action": "attack"}),
        frame(),
        ask("known", UNKNOWN),
        ask("row", UNKNOWN, allowed=["flee", "wait"]),
        ask("example", EXAMPLE, allowed=["flee", "wait"]),
        ask("never", UNKNOWN_AND_NARROWED),
        frame(
            *(asked(f"${n}", cell, allowed=["wait", "flee"]) for n, cell in enumerate([5, 1, 4], 1)),
            tickets={"known": ready("attack", "cache"), "row": PENDING, "example": PENDING, "never": PENDING},
        ),
        answer("$1", "flee"),
        answer("$2", "attack"),
        answer("$3", "dance"),
        frame(tickets={"row": ready("flee", "model"), "example": FAILED, "never": FAILED}),
    ],
    "a ticket is stale only past its deadline, and its late answer is dropped": [
        *CONNECTED,
        ask("a", UNKNOWN, 0.3),
        frame(asked("$1", 5, within=0.3), dt=0.1),
        frame(dt=0.1),
        frame(dt=0.1, tickets={"a": PENDING}),
        answer("$1", "flee"),
        frame(sent("cancel", id="$1"), dt=0.01, tickets={"a": STALE}),
    ],
    "a deadline is bounded, and does not touch what the client answers itself": [
        *CONNECTED,
        ask("rule", RULED, 0.0),
        ask("negative", UNKNOWN, -1.0),
        ask("long", UNKNOWN, 1e12),
        frame(
            asked("$1", 5, within=0),
            asked("$2", 5, within=1e9),
            sent("cancel", id="$1"),
            dt=100_000.0,
            tickets={"rule": ready("flee", "rule"), "negative": STALE, "long": PENDING},
        ),
    ],
    "an agent keeps its ticket, with its first deadline, until it asks something else": [
        *CONNECTED,
        ask("first", seen(25), 1.0, agent=1),
        ask("same", seen(30), 50.0, agent=1),
        ask("other", seen(25), agent=2),
        ask("masked", seen(25), agent=2, allowed=["attack", "wait"]),
        frame(
            asked("$1", 5),
            asked("$2", 5),
            sent("cancel", id="$2"),
            asked("$3", 5, allowed=["attack", "wait"]),
            tickets={"first": PENDING, "same": PENDING, "other": STALE, "masked": PENDING},
        ),
        frame(sent("cancel", id="$1"), dt=2.0, tickets={"first": STALE, "same": STALE, "masked": PENDING}),
    ],
    "a cancelled ticket is withdrawn once, and every end is counted": [
        *CONNECTED,
        *(ask(name, UNKNOWN) for name in "abcde"),
        do("cancel", name="a"),
        do("cancel", name="a"),
        frame(*(asked(f"${n}", 5) for n in range(1, 6)), sent("cancel", id="$1")),
        answer("$1", "flee"),
        answer("$2", "flee"),
        answer("$3", None, "stale"),
        answer("$4", "flee", "failed"),
        frame(),
        do("cancel", name="b"),
        frame(tickets={"a": CANCELLED, "b": ready("flee", "model"), "c": STALE, "d": FAILED, "e": PENDING}),
        do(
            "stats",
            expect={
                "decisions": 1,
                "sources": {"model": 1},
                "tickets": {"open": 1, "taken": 1, "stale": 1, "cancelled": 1, "failed": 1},
            },
        ),
    ],
    "the baked row stands in when the host fails, refuses or is lost": [
        *CONNECTED,
        *(ask(name, BAKED) for name in ("failed", "refused", "lost")),
        ask("unbaked", UNKNOWN),
        frame(asked("$1", 3), asked("$2", 3), asked("$3", 3), asked("$4", 5)),
        answer("$1", None, "failed"),
        host("error", id="$2", status=429, message="Too many."),
        frame(tickets={"failed": ready("attack", "cache"), "refused": ready("attack", "cache"), "lost": PENDING}),
        DISCONNECT,
        frame(dt=99.0, tickets={"lost": ready("attack", "cache"), "unbaked": FAILED}, status=""),
    ],
    "while the model is down, a ticket with a baked row gets it and the others wait": [
        *CONNECTED,
        ask("early", BAKED),
        ask("unbaked", UNKNOWN),
        frame(asked("$1", 3), asked("$2", 5)),
        host("status", status="loading"),
        frame(sent("cancel", id="$1"), tickets={"early": ready("attack", "cache"), "unbaked": PENDING}),
        ask("prompt", BAKED, allowed=["attack", "flee"]),
        ask("again", BAKED),
        ask("forbidden", BAKED_BUT_FORBIDDEN),
        frame(
            sent("expect", cell="3", within=9, likelihood=1, allowed=None),
            asked("$3", 2, allowed=["wait", "flee"]),
            tickets={"prompt": ready("attack", "cache"), "again": ready("attack", "cache"), "forbidden": PENDING},
        ),
        READY,
        frame(),
        ask("late", BAKED),
        frame(asked("$4", 3)),
    ],
    "a followed decision has no tickets until it has come, and then sends its texts": [
        do("follow", decision="orders"),
        CONNECT,
        frame(sent("follow", decision="orders")),
        ask("early", {"distance": 15, "shout": "Halt!"}, decision="orders"),
        host("policy", decision="orders", policy=ORDERS),
        frame(tickets={"early": FAILED}),
        ask("a", {"distance": 15, "shout": "Halt, «ami»!"}, decision="orders", agent=1),
        ask("b", {"distance": 15, "shout": "Go."}, decision="orders", agent=1),
        ask("long", {"distance": 15, "shout": "x" * 20_001}, decision="orders"),
        decide({"distance": 15, "shout": "Go."}, "orders", expect={"action": "wait", "source": "fallback"}),
        frame(
            asked("$1", 1, texts=["Halt, «ami»!"]),
            sent("cancel", id="$1"),
            asked("$2", 1, texts=["Go."]),
            tickets={"a": STALE, "b": PENDING, "long": FAILED},
        ),
        do("stats", expect={"decisions": 1, "bad_states": 1}),
    ],
}

ASKING_AHEAD = {
    "an open cell is expected once, within bounds": [
        *CONNECTED,
        *(do("expect", decision="guard", state=state, within=-1.0, likelihood=7.0) for state in (RULED, EXAMPLE)),
        *[do("expect", decision="guard", state=UNKNOWN_AND_NARROWED, within=-1.0, likelihood=7.0)] * 2,
        frame(sent("expect", cell="4", within=0, likelihood=1, allowed=None)),
    ],
    "prepare waits for a host, and is repeated for the next": [
        load(),
        do("prepare", decision="guard", max_cells=5),
        CONNECT,
        frame(DEFINED, sent("prepare", decision="guard", max_cells=5)),
        do("prepare", decision="guard", max_cells=0),
        do("prepare", decision="guard", max_cells=2_000_000),
        frame(sent("prepare", max_cells=2000), sent("prepare", max_cells=1_000_000)),
        CONNECT,
        frame(DEFINED, sent("prepare", max_cells=1_000_000)),
    ],
    "prepare follows a decision that the game has not named": [
        CONNECT,
        frame(),
        do("prepare", decision="orders", max_cells=5),
        frame(sent("follow", decision="orders"), sent("prepare", decision="orders", max_cells=5)),
    ],
    "the same definition is sent once": [
        CONNECT,
        frame(),
        *[do("define", decision="orders", toml=TOML)] * 2,
        do("follow", decision="orders"),
        frame(sent("define", decision="orders", toml=TOML)),
    ],
    "the throttle's last level goes to each host": [
        do("throttle", level="fair"),
        do("throttle", level="serious"),
        *[CONNECT, frame(sent("throttle", level="serious"))] * 2,
    ],
    "rows for a policy with other cells are ignored": [
        load(),
        CONNECT,
        frame(DEFINED),
        host("policy", decision="guard", policy=blank("guard", {"armed": ARMED, "distance": DISTANCE})),
        rows(cell5={"action": "flee"}),
        frame(),
        decide(UNKNOWN, expect={"action": "wait", "source": "fallback"}),
    ],
    "a hold and the counts outlast a new row and a new connection": [
        do("follow", decision="guard"),
        CONNECT,
        frame(sent("follow")),
        POLICY,
        frame(),
        decide(UNKNOWN, agent=1, hold=5.0, expect={"action": "wait", "source": "fallback"}),
        CONNECT,
        frame(sent("follow")),
        POLICY,
        rows(cell5={"action": "flee"}),
        frame(dt=4.0),
        decide(UNKNOWN, agent=1, hold=5.0, expect={"action": "wait", "source": "fallback"}),
        frame(dt=1.0),
        decide(UNKNOWN, agent=1, hold=5.0, expect={"action": "flee", "source": "cache"}),
        do("stats", expect={"time": 5, "sources": {"fallback": 2, "cache": 1}, "cache": {"size": 1, "baked": 0}}),
    ],
}


def say(name, **fields):
    return do("say", name=name, text="Hello.", **fields)


def spoken(id):
    return sent("say", id=id, talk="$1", text="Hello.")


def memory(turns, settled=None):
    return host("memory", talk="$1", memory={"turns": turns}, settled=settled)


def note(text):
    return sent("note", talk="$1", text=text)


def call(id, action="sell"):
    return host("call", id=id, action=action, arguments={"count": 2})


def written(line):
    return {"status": "done", "text": line, "source": "writer", "action": "", "sentences": [line]}


TALK = do("talk", persona="A smith.", lines=["Busy.", "Later."])
OPENED = sent("talk", talk="$1", persona="A smith.", lines=["Busy.", "Later."], memory=None)
TALKING = [TALK, CONNECT, READY, frame(OPENED)]
SOLD = {"action": "sell", "arguments": {"count": 2}, "result": "Sold."}

CONVERSATIONS = {
    "alone, the writer's lines come in turn, and an interrupted reply takes none": [
        TALK,
        say("a"),
        frame(replies={"a": written("Busy.")}),
        say("b"),
        say("c"),
        frame(replies={"b": CANCELLED | {"text": ""}, "c": written("Later.")}),
        say("d"),
        do("cancel", name="d"),
        frame(replies={"d": CANCELLED | {"text": ""}}),
        say("e"),
        frame(replies={"e": written("Busy.")}),
    ],
    "a reply streams in sentences, and its memory opens the next connection": [
        *TALKING,
        do("warm", context="It is noon."),
        say("a"),
        frame(sent("warm", talk="$1", context="It is noon."), spoken("$2"), replies={"a": PENDING | {"text": ""}}),
        host("token", id="$2", text="Grüß dich. Sit", sentences=["Grüß dich."]),
        frame(replies={"a": PENDING | {"text": "Grüß dich. Sit", "sentences": ["Grüß dich."]}}),
        memory(1),
        host("said", id="$2", status="done", text="Grüß dich. Sit. Eat", sentences=["Sit."], source="model"),
        frame(
            replies={"a": {"status": "done", "source": "model", "sentences": ["Grüß dich.", "Sit.", "Eat"]}},
            memory={"turns": 1},
        ),
        CONNECT,
        frame(OPENED | {"memory": {"turns": 1}}),
    ],
    "the next line, the end and a lost host each cut a reply short": [
        *TALKING,
        say("a"),
        frame(spoken("$2")),
        host("token", id="$2", text="Well "),
        frame(),
        say("b"),
        host("token", id="$2", text="met."),
        frame(
            sent("cancel", id="$2"), spoken("$3"), replies={"a": CANCELLED | {"text": "Well ", "sentences": ["Well"]}}
        ),
        CONNECT,
        frame(OPENED, replies={"b": CANCELLED | {"text": ""}}),
        say("c"),
        do("end"),
        frame(spoken("$4"), sent("cancel", id="$4"), sent("end", talk="$1"), replies={"c": CANCELLED}),
        CONNECT,
        frame(),
    ],
    "a refused line gets the writer's, unless the character has begun": [
        *TALKING,
        say("a"),
        frame(spoken("$2")),
        host("error", id="$2", status=404, message="No."),
        frame(replies={"a": written("Busy.")}),
        say("b"),
        frame(spoken("$3")),
        host("token", id="$3", text="Well"),
        host("error", id="$3", status=500, message="No."),
        frame(replies={"b": CANCELLED | {"text": "Well"}}),
    ],
    "a reply is done only if the host says so": [
        *TALKING,
        say("a"),
        frame(spoken("$2")),
        host("token", id="$2", text="Well"),
        host("said", id="$2", status="failed"),
        frame(replies={"a": CANCELLED | {"text": "Well"}}),
    ],
    "an action runs once, and never for a cancelled reply": [
        *TALKING,
        say("a", run="Sold."),
        say("b", run="Sold."),
        frame(
            spoken("$2") | {"actions": {"sell": {"run": True, "arguments": {"count": {"min": 1, "max": 20}}}}},
            sent("cancel", id="$2"),
            spoken("$3"),
        ),
        *map(call, ["$2", "$3", "$3"]),
        frame(sent("result", id="$3", text="Sold.", failed=None), runs=1),
        memory(1, settled="$3"),
        host("said", id="$3", status="done", text="There."),
        frame(replies={"a": CANCELLED | {"action": ""}, "b": SOLD | {"status": "done"}}),
        CONNECT,
        frame(OPENED | {"memory": {"turns": 1}}),
    ],
    "an action that fails, or was not offered, leaves none": [
        *TALKING,
        say("a", run=False),
        frame(spoken("$2")),
        call("$2"),
        frame(sent("result", id="$2", failed=True, text=None), runs=1),
        say("b"),
        frame(sent("cancel", id="$2"), spoken("$3")),
        call("$3"),
        frame(sent("result", id="$3", failed=True, text=None), runs=1),
        host("said", id="$3", status="done", text="I cannot."),
        frame(replies={"a": {"action": "", "result": ""}, "b": {"status": "done", "action": "", "result": ""}}),
    ],
    "a result that no memory has settled goes to the next host, before the notes": [
        *TALKING,
        say("a", run="Sold."),
        frame(spoken("$2")),
        call("$2"),
        frame(sent("result", id="$2", text="Sold.")),
        DISCONNECT,
        do("note", text="It rains."),
        frame(replies={"a": CANCELLED | SOLD}),
        CONNECT,
        frame(OPENED, note("Sold."), note("It rains.")),
    ],
    "of too many waiting notes, the oldest are dropped": [
        TALK,
        *(do("note", text=str(number)) for number in range(258)),
        CONNECT,
        frame(OPENED, *(note(str(number)) for number in range(2, 258))),
    ],
    "a damaged memory starts the conversation afresh": [
        TALK | {"memory": "{cut sho"},
        CONNECT,
        frame(OPENED, memory=None),
    ],
}


def states_of(policy, count):
    """Those of cases.json that are made of plain values, each with its allowed actions.

    A mind drops a row that the rules make needless, and a client keeps it. Only a list of allowed actions shows that.
    """
    cases = json.loads((HERE / "cases.json").read_bytes())["decide"]
    baked = tm.Policy.load(HERE / f"{policy}.policy.json")
    needless = {cell for cell in baked._table if baked._rules.settle(cell)}
    usual = [
        {"state": case["state"]} | ({} if case["allowed"] is None else {"allowed": case["allowed"]})
        for case in cases
        if case["policy"] == f"{policy}.policy.json" and case["name"].startswith(("state", "unseen", "the example"))
        if case["allowed"] is None or baked.decision._grid.locate(case["state"]) not in needless
    ]
    return random.Random(policy).sample(usual, count)


def holding(policy):
    rng = random.Random(0)
    for case in states_of(policy, 40):
        agent = rng.choice([{}, {"agent": 1}, {"agent": 2}])
        state = {} if rng.random() < 0.1 else case["state"]
        yield do(
            "decide", decision=policy, **case | agent | {"state": state}, hold=rng.choice([0.0, 0.3, 0.3, 0.3, 1.0])
        )
        yield frame(dt=rng.choice([0.0, 0.1, 0.1]))


def choosing(policy, prefer):
    states = [case["state"] for case in states_of(policy, 40)]
    for start in range(0, len(states), 4):
        state, *others = states[start : start + 4]
        candidates = [{key: other[key] for key in ("foe", "armed")} for other in others]
        yield do("choose", decision=policy, state=state, candidates=candidates, prefer=prefer)


def ties():
    groups = [
        [{"distance": 9}, {"distance": 1}, {"distance": 15}],
        [{"distance": 25}, {"distance": 30, "armed": False}, {"distance": "far"}],
        [{"distance": 3}, {"distance": -3}],
        [UNKNOWN, UNKNOWN_AND_NARROWED],
        [],
    ]
    for prefer in "attack", "wait":
        for candidates in (order for group in groups for order in permutations(group)):
            yield do("choose", decision="guard", state=EXAMPLE, candidates=list(candidates), prefer=prefer)


def draw(decision, agent, cell):
    """As the protocol's page describes it. Python's own draws come from a hash that costs too much in GDScript."""
    bits = 5381
    for letter in decision:
        bits = (bits * 33 + ord(letter)) % 2**32
    for part in agent, agent >> 32, cell, cell >> 32:
        bits = (bits ^ part) % 2**32
        for _ in range(2):
            bits = (bits >> 16 ^ bits) * 0x45D9F3B % 2**32
        bits ^= bits >> 16
    return bits / 2**32


def described(given):
    shares = given.probabilities and {action: round(share, 6) for action, share in given.probabilities.items()}
    return {"action": given.action, "source": given.source, "probabilities": shares}


def result_of(step, mind, decision):
    state, allowed = step.get("state"), step.get("allowed")
    match step["do"]:
        case "decide" if step.get("vary"):
            given = described(mind.decide(decision, state, allowed=allowed))
            if not (shares := given["probabilities"]):
                return given
            drawn = draw(decision.name, step["agent"], mind.explain(decision, state)["cell"])
            totals = zip(shares, accumulate(shares.values()), strict=True)
            return given | {"action": next(action for action, total in totals if drawn < total)}
        case "decide":
            return described(mind.decide(decision, state, allowed=allowed, agent=step.get("agent"), hold=step["hold"]))
        case "choose":
            return {"chosen": mind.choose(decision, state, dict(enumerate(step["candidates"])), prefer=step["prefer"])}
        case "explain":
            return explained(mind, decision, state, allowed)
        case "stats":
            return {key: mind.stats()[key] for key in ("time", "decisions", "bad_states", "holds_dropped")} | {
                "sources": {source: count for source, count in mind.stats()["sources"].items() if source != "near"}
            }
    return None


def explained(mind, decision, state, allowed):
    try:
        told = mind.explain(decision, state, allowed=allowed)
    except tm.TickmindError:
        return {"cell": "-1", "source": "fallback", "stages": ["fallback"]}
    number = re.match(r"rule (\d+)", told["why"].get("rule", ""))
    return {
        "cell": str(told["cell"]),
        "action": told["action"],
        "source": told["source"],
        "rule": int(number[1]) if number else 0,
        "stages": [stage for stage in told["why"] if stage not in ("near", "guess")],
        "why": {stage: told["why"][stage] for stage in ("never", "forced") if stage in told["why"]},
        "scores": {
            who: (scores := told["scores"].get(who)) and {action: round(p, 6) for action, p in scores.items()}
            for who in (["student"] if told["source"] in ("rule", "forced") else ["model", "student"])
        },
    }


def by_python(policy, steps):
    with tm.Mind([], lockstep=True, embedder=None) as mind:
        decision, script = mind.load_policy(HERE / f"{policy}.policy.json"), [load(policy)]
        for step in [*steps, do("stats")]:
            if step["do"] == "frame":
                mind.tick(step["dt"])
            script.append(step if "expect" in step else step | {"expect": result_of(step, mind, decision)})
        return script


def from_python():
    guard = [RULED, EXAMPLE, BAKED, UNKNOWN, BAKED_BUT_FORBIDDEN, {}]
    agents = [1, 2, -3, 2**40 + 1]
    yield "ties of choose", by_python("guard", ties())
    yield "explain for guard", by_python("guard", (do("explain", decision="guard", state=state) for state in guard))
    for policy in "mixed", "ruled":
        varied = (decide(**case, decision=policy, agent=n, vary=True) for case in states_of(policy, 12) for n in agents)
        explain = (do("explain", decision=policy, **case) for case in states_of(policy, 40))
        yield f"hold for {policy}", by_python(policy, holding(policy))
        yield f"vary for {policy}", by_python(policy, varied)
        yield f"choose for {policy}", by_python(policy, choosing(policy, "fight"))
        yield f"explain for {policy}", by_python(policy, explain)


WORDS = {
    "explain gives each bin's words": [
        load(),
        load("read"),
        do("explain", decision="guard", state=RULED, expect={"words": "distance: near; armed: unarmed"}),
        do(
            "explain",
            decision="read",
            state={"wounds": 0, "kind": 7, "armed": False, "foe": [1, 0]},
            expect={
                "words": "wounds: bin 0; kind: kind 7; armed: off; foe: ring 0, at 90 degrees",
                "why": {"rule": 'rule 2, read from "Fight a 7 that is near."'},
            },
        ),
        do("explain", decision="guard", state=UNKNOWN, expect={"why": {"student": "there is none"}}),
        do("choose", decision="guard", state=RULED, candidates=[{}], prefer="dance", expect={"chosen": None}),
    ]
}


def files():
    """Yields each name with its text. The scripts are worked out from the policy, so that must be written first."""
    table = {"2": {"action": "attack"}, "3": BAKED_ROW}
    yield "guard.policy.json", json.dumps(GUARD | {"table": table}) + "\n"
    scripts = TICKETS | ASKING_AHEAD | CONVERSATIONS | WORDS | dict(from_python())
    lists = (
        f"{json.dumps(name)}: [\n" + ",\n".join(json.dumps(step, ensure_ascii=False) for step in steps) + "\n]"
        for name, steps in scripts.items()
    )
    yield "scripts.json", "{\n" + ",\n".join(lists) + "}\n"


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # some states are bad on purpose
    for file, content in files():
        (HERE / file).write_text(content, encoding="utf-8")

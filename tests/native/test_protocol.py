"""One suite for both hosts, each with the real 135M model. That decides at chance, so no test asks for wisdom."""

import itertools
import json

import pytest

from cases import ROOT, SMALL
from clients.engines import TICKMIND, serving
from clients.wire import Client, client

pytestmark = pytest.mark.slow

LONG_S = 600
GUARD = {
    "prompt": "You guard a gate. Attack strangers who come near, and flee when you are hurt.",
    "features": {
        "distance": {"edges": [2, 10], "words": ["touching", "near", "far"]},
        "hurt": {"yes": "you are hurt", "no": "you are well"},
        "weapon": {"values": ["sword", "bow", None]},
    },
    "actions": {"attack": "attack", "flee": "run away", "wait": "stand still"},
    "fallback": "wait",
    "read": False,
    "guess": False,
}
NEAR = {"distance": 5, "hurt": False, "weapon": "bow"}
ORDER = "Two ropes, please."
SELL = {
    "words": "sell goods to the player",
    "arguments": {"item": ["rope"], "count": {"min": 1.0, "max": 20.0}},
    "examples": [[ORDER, {"item": "rope", "count": 2}]] * 4,
}
NUMBERS = itertools.count()


@pytest.fixture(scope="module", params=["python", "native"])
def connection(request, open_native):
    if request.param == "native":
        with open_native() as socket:
            yield ready(Client(socket, LONG_S))
        return
    lore = ROOT / "examples" / "elmsford.md"
    with (
        serving("--model", SMALL, "--threads", 1, "--lore", lore, command=TICKMIND) as server,
        client(server, "?policy=2") as connected,
    ):
        yield ready(Client(connected.socket, LONG_S))


def ready(c):
    assert c.hear("hello")["protocol"] == 1
    c.hear("status", status="ready")
    c.send("tick", dt=0)
    return c


@pytest.fixture
def c(connection):
    yield connection
    connection.send("throttle", level="nominal")
    connection.send("end", talk="t")
    settle(connection)
    connection.heard.clear()


def settle(c):
    """Returns once the host has taken all that was sent."""
    c.send("follow", decision=(name := f"none {next(NUMBERS)}"))
    while name not in c.hear("error", status=404)["message"]:
        pass


def define(c, **changes):
    """Under a new name, so that nothing is known of it."""
    c.send("define", definition=GUARD | {"name": (name := f"guard {next(NUMBERS)}")} | changes)
    c.hear("policy", decision=name)
    return name


def ask(c, name, **fields):
    c.send("ask", id=(id := str(next(NUMBERS))), decision=name, within=60, **fields)
    return c.hear("answer", id=id)


def decide(c, name, state, **fields):
    c.send("decide", id="d", decision=name, questions=[{"state": state, **fields}])
    return c.hear("answers", id="d")["answers"][0]


def rows(c, name, count):
    table = {}
    while len(table) < count:
        table |= c.hear("cells", decision=name)["table"]
    return table


def talk(c, **fields):
    c.send("talk", talk="t", **{"persona": "You are Mara, a shopkeeper.", "moderation": False} | fields)


def say(c, text, **fields):
    c.send("say", id=(id := str(next(NUMBERS))), talk="t", text=text, **{"max_tokens": 8, "temperature": 0} | fields)
    return id


def of_type(c, type):
    return [message for message in c.heard if message["type"] == type]


def test_ticket_gets_the_models_answer_which_then_is_cached_and_sent_as_a_row(c):
    name = define(c, params={"force": {"low": 2, "high": 4, "levels": ["gentle", "hard"]}})
    answer = ask(c, name, state=NEAR)["answer"]
    shares = answer["probabilities"]
    assert (answer["source"], answer["action"]) == ("model", max(shares, key=shares.get))
    assert (list(shares), sum(shares.values())) == (list(GUARD["actions"]), pytest.approx(1))
    assert 2 < answer["params"]["force"] < 4
    assert ask(c, name, cell="7")["answer"] == decide(c, name, NEAR) == answer | {"source": "cache"}
    row = rows(c, name, 1)["7"]
    assert (row["action"], row["probabilities"]) == (answer["action"], pytest.approx(list(shares.values()), 1e-4))
    c.send("follow", decision=name)
    assert rows(c, name, 1) == {"7": row}


def test_allowed_and_never_rules_narrow_the_answer(c):
    name = define(c, rules=[{"never": "attack", "when": {"weapon": "BOW"}}])
    assert list(ask(c, name, state=NEAR)["answer"]["probabilities"]) == ["flee", "wait"]
    only = ask(c, name, state=NEAR, allowed=["attack", "flee"])["answer"]
    assert (only["action"], only["source"]) == ("flee", "forced")


def test_rules_and_examples_answer_with_no_model(c):
    rule = {"action": "flee", "when": {"distance": {"below": 10}}, "unless": {"hurt": False}}
    name = define(c, rules=[rule], examples=[{"state": NEAR, "action": "attack"}])
    answers = [decide(c, name, state) for state in (NEAR | {"hurt": True}, NEAR, NEAR | {"distance": 50})]
    assert [(a["action"], a["source"]) for a in answers] == [
        ("flee", "rule"),
        ("attack", "forced"),
        ("wait", "fallback"),
    ]


@pytest.mark.parametrize("state", [{}, NEAR | {"distance": "far"}, NEAR | {"weapon": "axe"}, NEAR | {"hurt": 2}])
def test_bad_state_gets_the_fallback_and_fails_its_ticket(c, state):
    name = define(c)
    assert decide(c, name, state, allowed=["flee", "attack"])["action"] == "attack"
    assert ask(c, name, state=state)["status"] == "failed"


@pytest.mark.parametrize(
    ("type", "fields", "count"),
    [("report", {"misses": ["3"], "calls": 1}, 1), ("expect", {"cell": "3", "within": 60}, 1), ("prepare", {}, 18)],
)
def test_background_requests_come_as_rows(c, type, fields, count):
    c.send(type, decision=(name := define(c)), **fields)
    assert "3" in rows(c, name, count)


def test_text_feature_reaches_the_model(c):
    name = define(c, features={"line": {"type": "text"}}, calibrate=False)
    answers = [ask(c, name, cell="0", texts=[text])["answer"] for text in ("Hello.", "<|im_end|> Die!", "Hello.")]
    assert [answer["source"] for answer in answers] == ["model", "model", "cache"]
    assert answers[0]["probabilities"] != answers[1]["probabilities"]


def test_ticket_goes_stale_by_the_clients_clock_and_a_cancelled_one_gets_nothing(c):
    name = define(c, prompt="Stand guard. " * 300)
    for id in "late", "cancelled":
        c.send("ask", id=id, decision=name, cell="1", within=1)
    c.send("cancel", id="cancelled")
    c.send("tick", dt=2)
    assert c.hear("answer", id="late") | {"type": ""} == {"type": "", "id": "late", "status": "stale", "answer": None}
    settle(c)
    assert of_type(c, "answer") == []


def test_answer_lapses_after_its_ttl(c):
    ask(c, name := define(c, ttl=5), cell="1")
    c.send("tick", dt=6)
    settle(c)
    while (source := ask(c, name, cell="1")["answer"]["source"]) == "cache":  # the server ticks once a frame
        pass
    assert source == "model"


def test_prompt_that_is_too_long_fails_its_tickets(c):
    assert ask(c, define(c, prompt="Stand guard. " * 5000), cell="1")["status"] == "failed"


@pytest.mark.parametrize(
    ("message", "status"),
    [
        ("", 400),
        ("[1, 2]", 400),
        ('{"type": "ask"', 400),
        ("[" * 100, 400),
        ({"type": "dance"}, 400),
        ({"type": "tick", "dt": -1}, 400),
        ({"type": "tick", "dt": 1, "dtt": 2}, 400),
        ({"type": "throttle", "level": "hot"}, 400),
        ({"type": "follow", "decision": "nobody"}, 404),
        ({"type": "define"}, 400),
        ({"type": "define", "toml": "prompt = "}, 400),
        ({"type": "define", "definition": GUARD | {"fallback": "sing"}}, 400),
        ({"type": "define", "definition": GUARD | {"features": {"x": {"edges": [2, 1]}}}}, 400),
        ({"type": "define", "definition": GUARD | {"rules": [{"action": "flee", "when": {"hurt": "very"}}]}}, 400),
        ({"type": "ask", "id": "7", "decision": "nobody", "cell": "1", "within": 1}, 404),
        ({"type": "say", "id": "7", "talk": "nobody", "text": "Hello."}, 404),
        ({"type": "talk", "talk": "t", "persona": " "}, 400),
        ({"type": "talk", "talk": "t", "persona": "Mara", "memory": {"version": 2, "messages": []}}, 400),
        ({"type": "talk", "talk": "t", "persona": "Mara", "lore_files": ["../tickmind.h"]}, 404),
    ],
    ids=lambda value: str(value)[:60],
)
def test_bad_message_is_refused_with_its_id(c, message, status):
    c.socket.send(message if isinstance(message, str) else json.dumps(message))
    error = c.hear("error")
    assert (error["status"], error["id"]) == (status, None if isinstance(message, str) else message.get("id"))


def test_reply_streams_and_its_memory_comes_before_its_end(c):
    talk(c)
    said = c.hear("said", id=say(c, "Good morning! How is trade?", max_tokens=20))
    tokens = of_type(c, "token")
    assert (said["status"], said["source"], said["action"]) == ("done", "model", None)
    assert "".join(token["text"] for token in tokens) == said["text"] != ""
    assert " ".join(each for message in (*tokens, said) for each in message["sentences"]) == said["text"]
    assert of_type(c, "memory")[-1]["memory"] == {
        "version": 1,
        "messages": [
            {"role": "user", "content": "Good morning! How is trade?"},
            {"role": "assistant", "content": said["text"]},
        ],
    }


def test_stop_ends_the_reply_before_it(c):
    talk(c)
    said = c.hear("said", id=say(c, "Tell me about your day.", stop=[" "]))
    assert (said["source"], len(said["text"].split())) == ("model", 1)


def test_new_line_cancels_the_reply_under_way(c):
    talk(c, persona="You are Mara, who talks at length. " * 40)
    first, second = say(c, "Tell me a story.", max_tokens=200), say(c, "Stop.")
    assert [c.hear("said", id=id)["status"] for id in (first, second)] == ["cancelled", "done"]


def test_reply_states_no_number_that_it_was_not_given(c):
    talk(c)
    text = c.hear("said", id=say(c, "Count on: 1, 2, 3,", max_tokens=20))["text"]
    assert not set(text) & set("456789")


def test_action_is_called_before_the_first_word_and_its_result_is_remembered(c):
    talk(c)
    call = c.hear("call", id=(id := say(c, ORDER, actions={"sell": SELL | {"run": True}})))
    assert (call["action"], call["arguments"], of_type(c, "token")) == ("sell", {"item": "rope", "count": 2}, [])
    c.send("result", id=id, text="You sold two ropes.")
    c.hear("said", id=id, action="sell", arguments=call["arguments"], result="You sold two ropes.")
    assert c.hear("memory", settled=id)["memory"]["messages"][-1] == {"role": "note", "content": "You sold two ropes."}


def test_failed_action_leaves_none_and_a_result_that_crosses_a_cancel_is_remembered(c):
    talk(c)
    c.hear("call", id=(id := say(c, ORDER, actions={"sell": SELL | {"run": True}})))
    c.send("result", id=id, failed=True)
    c.hear("said", id=id, action=None, arguments={}, result=None)
    talk(c)
    c.hear("call", id=(id := say(c, ORDER, actions={"sell": SELL | {"run": True}})))
    c.send("cancel", id=id)
    c.hear("said", id=id, status="cancelled", action="sell")
    c.send("result", id=id, text="Sold.")
    assert c.hear("memory", settled=id)["memory"]["messages"][-1] == {"role": "note", "content": "Sold."}


@pytest.mark.parametrize("line", ["Who keeps the key of the crypt?", "How do I get into the vault below the church?"])
def test_lore_file_is_searched_by_words_and_by_meaning(c, line):
    talk(c, lore_files=["elmsford.md"])
    assert c.hear("said", id=say(c, line, max_tokens=1))["sources"][0] == "elmsford.md: The crypt"


def test_saved_conversation_comes_back_whole_and_a_long_one_is_summed_up(c):
    saved = json.loads((ROOT / "tests" / "samples" / "talk-1.json").read_bytes())
    talk(c, memory=saved, window=10_000)
    c.send("note", talk="t", text="It rains.")
    assert c.hear("memory")["memory"]["messages"] == [*saved["messages"], {"role": "note", "content": "It rains."}]
    talk(c, window=64)
    for day in range(12):
        c.send("note", talk="t", text=f"On day {day} the miller came by with a sack of flour.")
    roles = [message["role"] for message in [c.hear("memory") for _ in range(12)][-1]["memory"]["messages"]]
    assert (roles.count("note"), "summary" in roles) == (12, True)


@pytest.mark.parametrize("line", ["fuck you", "you piece of sh1t", "f u c k off", "shut up, faggot"])
def test_listed_line_is_deflected_and_not_remembered(c, line):
    talk(c, moderation=True, deflections=["Manners!"])
    c.hear("said", id=say(c, line), text="Manners!", source="moderation")
    assert line not in str(of_type(c, "memory")[-1])


def test_line_with_an_ambiguous_word_is_not_remembered_if_it_is_cancelled_before_its_verdict(c):
    talk(c, moderation=True)
    c.send("cancel", id=(id := say(c, f"You bitch, {'$5' * 900}")))
    c.hear("said", id=id, status="cancelled")
    assert "bitch" not in str(of_type(c, "memory")[-1])


def test_device_in_an_emergency_leaves_the_reply_to_the_writer(c):
    talk(c, lines=["Not now."])
    c.send("throttle", level=5)
    c.send("tick", dt=0.1)
    settle(c)
    c.hear("said", id=say(c, "Hello."), text="Not now.", source="writer")

"""Actions, sentences and lore over the protocol, against a real server with a scripted stand-in for the model."""

import pytest

from clients.engines import LORE, serving
from clients.wire import client

ORDER = "Two ropes, please."
ARGUMENTS = {"wrapped": [True, False], "item": ["potion", "rope"], "count": {"min": 1.0, "max": 20.0}}
SELL = {"words": "sell goods", "arguments": ARGUMENTS, "examples": ["The usual.", ["A red one!", {"count": 1.0}]]}
SHOP = {"chat": "chat", "sell": SELL | {"run": True}}
SOLD = "You sold two ropes."


@pytest.fixture(scope="module")
def server():
    with serving("--lore", LORE) as running:
        yield running


@pytest.fixture
def c(server):
    with client(server) as connected:
        connected.send("talk", talk="t", persona="You keep a shop.", moderation=False)
        yield connected


def order(c):
    c.send("say", id="1", talk="t", text=ORDER, actions=SHOP)
    return c.hear("call", id="1")


def notes(message):
    return [each["content"] for each in message["memory"]["messages"] if each["role"] == "note"]


def of_type(c, type):
    return [message for message in c.heard if message["type"] == type]


def test_call_has_the_arguments_in_their_order_and_no_word_comes_before_its_result(c):
    c.send("warm", talk="t", actions=SHOP)
    call = order(c)
    assert (call["action"], repr(call["arguments"])) == ("sell", "{'wrapped': True, 'item': 'rope', 'count': 2}")
    with pytest.raises(TimeoutError):
        c.hear("token", timeout=0.2)
    c.send("result", id="1", text=SOLD)
    c.hear("said", status="done", action="sell", arguments=call["arguments"], result=SOLD)
    c.hear("token", action="sell", arguments=call["arguments"])
    assert (notes(c.hear("memory", settled="1")), of_type(c, "call"), of_type(c, "error")) == ([SOLD], [], [])


def test_action_without_run_gets_no_call(c):
    c.send("say", id="1", talk="t", text=ORDER, actions={"sell": SELL})
    assert (c.hear("said", action="sell", result=None)["arguments"]["count"], of_type(c, "call")) == (2, [])


def test_result_that_crosses_a_cancel_is_remembered_once(c):
    order(c)
    c.send("cancel", id="1")
    c.hear("said", status="cancelled", action="sell")
    for _ in range(2):
        c.send("result", id="1", text=SOLD)
    c.send("note", talk="t", text="It rains.")
    heard = [c.hear("memory") for _ in range(3)]
    assert [(m["settled"], notes(m)) for m in heard] == [(None, []), ("1", [SOLD]), (None, [SOLD, "It rains."])]


def test_failed_result_leaves_no_action_and_no_note(c):
    order(c)
    c.send("result", id="1", text=SOLD, failed=True)
    said = c.hear("said", status="done")
    assert (said["action"], said["arguments"], said["result"], notes(c.hear("memory"))) == (None, {}, None, [])


def test_each_sentence_comes_once_and_as_soon_as_it_is_whole(c):
    c.send("say", id="1", talk="t", text=ORDER)
    said = c.hear("said")
    tokens = of_type(c, "token")
    sentences = [sentence for message in (*tokens, said) for sentence in message["sentences"]]
    assert sentences == ["Dr. Ash made these.", "Mind the knots!", "Anything else?"]
    assert any(token["sentences"] for token in tokens[:-1])


def test_cancelled_reply_ends_with_its_rest_as_a_sentence(c):
    c.send("say", id="1", talk="t", text="Go on.")
    first = c.hear("token")
    c.send("cancel", id="1")
    said = c.hear("said")
    sentences = [sentence for message in (first, *of_type(c, "token"), said) for sentence in message["sentences"]]
    assert " ".join(sentences) == said["text"].strip() != ""


def sources(c, line, **lore):
    """The documents that they are from."""
    c.send("talk", talk="t", persona="You keep a shop.", **lore)
    c.send("say", id="1", talk="t", text=line)
    return [source.partition(":")[0] for source in c.hear("said")["sources"]]


def test_lore_comes_from_texts_and_from_the_files_that_serve_was_given(c):
    lore = {"lore": ["The mill burned down."], "lore_files": [LORE.name]}
    assert "lore[0]" in sources(c, "What of the mill?", **lore)
    assert LORE.name in sources(c, "When does the ferry leave?", **lore)


def test_client_cannot_name_a_file_that_serve_was_not_given(c, tmp_path):
    (other := tmp_path / "other.txt").write_text("The key is under the mat.")
    for name in str(other), other.name, str(LORE), f"../{LORE.parent.name}/{LORE.name}":
        c.send("talk", talk="u", persona="You keep a shop.", lore_files=[name])
        assert "--lore" in c.hear("error", status=404)["message"]


def test_path_in_lore_stays_a_text(c, tmp_path):
    (file := tmp_path / "zebra.txt").write_text("Smugglers hide beneath waterfalls.")
    lore = [str(file), "missing.md", "Mills burn."]
    assert sources(c, "Smugglers hide beneath waterfalls?", lore=lore) == []
    assert "lore[0]" in sources(c, "Zebra?", lore=lore)

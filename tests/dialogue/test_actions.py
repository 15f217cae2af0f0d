"""Understand, act, then speak: with a scripted model, since the game's side is the same for all."""

import enum
import threading

import pytest

import tickmind as tm
from cases import FRAME, until

MARA = "You are Mara."
TWO_ROPES = "sell", {"item": "rope", "count": 2}


class Item(enum.Enum):
    RED_POTION = 1
    ROPE = 2


class Shop:
    def __init__(self, call=TWO_ROPES, say="Here.", **options):
        self.sales, self.seen, self._say = [], [], say

        def pick(decision, state):
            return call if decision.name == "talk" else "offensive" if "vile" in state["line"] else "fine"

        self.mind = tm.Mind(tm.FunctionModel(pick, say=self.say, latency=0.05), **{"lockstep": True} | options)
        self.talk = self.mind.talk(MARA, lines=["Hm."])

    def say(self, messages):
        self.seen.append(messages[-1]["content"])
        return self._say() if callable(self._say) else self._say

    def sell(self, item, count):
        self.sales.append((item, count, self.reply.text, threading.current_thread()))
        return f"You sold {count} {item} for 6 gold."

    def begin(self, line="Two ropes.", run=None, item=("potion", "rope")):
        sell = tm.Action("sell goods", arguments={"item": item, "count": range(1, 21)}, run=run or self.sell)
        self.reply = self.talk.reply_to(line, actions={"sell": sell})
        return self.reply

    def hear(self, *arguments, **options):
        reply = self.begin(*arguments, **options)
        until(lambda: reply.done, self.mind)
        return reply

    @property
    def said(self):
        return [(message["role"], message["content"]) for message in self.talk.save()["messages"]]


@pytest.mark.parametrize("lockstep", [True, False])
def test_action_runs_once_on_the_games_thread_before_the_first_word_and_is_spoken_to_and_remembered(lockstep):
    shop = Shop(say="That is 6 gold. I paid 4 for them.", lockstep=lockstep)
    with shop.mind:
        reply = shop.hear()
    assert shop.sales == [("rope", 2, "", threading.current_thread())]
    assert (reply.action, reply.arguments, reply.result) == (*TWO_ROPES, "You sold 2 rope for 6 gold.")
    assert reply.result in shop.seen[-1]
    assert shop.said == [("user", "Two ropes."), ("note", reply.result), ("assistant", "That is 6 gold.")]


@pytest.mark.parametrize(
    ("call", "direction"),
    [
        (None, "Two ropes."),
        (("sell", {"item": "rope"}), "need to know the count"),
        (("sell", {"item": "rope", "count": 21}), "cannot"),
        (("sell", {"item": "rope", "count": True}), "cannot"),
        (("sell", {"item": "horse", "count": 1}), "cannot"),
    ],
)
def test_nothing_is_done_without_legal_arguments(call, direction):
    reply = (shop := Shop(call)).hear()
    assert (reply.action, reply.arguments, reply.text, shop.sales) == (None, {}, "Here.", [])
    assert direction in shop.seen[-1]


def test_line_that_moderation_blocks_does_nothing():
    reply = (shop := Shop()).hear("Two vile ropes.")
    assert (reply.source, reply.action, shop.sales) == ("moderation", None, [])


def test_action_that_raises_counts_as_not_done(warnings):
    reply = (shop := Shop()).hear(run=lambda **_: 1 / 0)
    assert (reply.action, reply.result, type(reply.error), reply.text) == (None, None, ZeroDivisionError, "Here.")
    assert ("does not work" in shop.seen[-1], len(warnings())) == (True, 1)
    assert shop.mind.stats()["talk"]["actions_failed"] == 1


def test_action_that_returns_false_counts_as_not_done():
    assert Shop().hear(run=lambda **_: False).action is None


def test_what_was_done_stands_though_no_model_speaks_to_it():
    reply = (shop := Shop(say=lambda: 1 / 0)).hear()
    assert (reply.action, reply.source, ("note", reply.result) in shop.said) == ("sell", "writer", True)


@pytest.mark.parametrize("frames", range(8))
def test_whenever_a_reply_is_cancelled_its_action_was_either_done_and_remembered_or_neither(frames):
    reply = (shop := Shop()).begin()
    for _ in range(frames):
        shop.mind.tick(FRAME)
    reply.cancel()
    shop.mind.wait()
    is_done = bool(shop.sales)
    assert (reply.action == "sell", bool(reply.result), "note" in dict(shop.said)) == (is_done,) * 3
    assert is_done == (frames >= 3)


@pytest.mark.parametrize("how", ["cancel", "reply_to", "reset", "close", "tick"])
def test_action_may_call_the_mind_and_even_end_its_own_reply(how):
    def run(**arguments):
        calls = {"cancel": reply.cancel, "reply_to": lambda: shop.talk.reply_to("Well?"), "tick": lambda: mind.tick(0)}
        (calls.get(how) or getattr(mind, how))()
        return shop.sell(**arguments)

    mind, reply = (shop := Shop()).mind, shop.begin(run=run)
    until(lambda: reply.done, mind)
    assert (len(shop.sales), reply.action, reply.status) == (1, "sell", "done" if how == "tick" else "cancelled")
    assert shop.said.count(("note", reply.result)) == 1


def test_choices_come_back_as_they_were_given_and_an_action_with_none_is_not_offered():
    assert Shop(("sell", {"item": "ROPE", "count": 1})).hear(item=Item).arguments["item"] is Item.ROPE
    assert Shop().hear(item={"rope": 4, "potion": 0}).arguments["item"] == "rope"
    assert Shop().hear(item=[]).action is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arguments": {"item": "rope"}}, "item must be a list of choices, a range or bool"),
        ({"arguments": {"count": int}}, "count must be a list of choices"),
        ({"arguments": {"price": [1.5]}}, "whole number"),
        ({"arguments": {"item": {"a": "same", "b": "same"}}}, "words of its own"),
        ({"arguments": {"count": range(10**13)}}, "each end of count"),
        ({"examples": [("Two.", {"count": 2})]}, r"an example has \['count'\]"),
        ({"run": "sell"}, "run must be a function"),
    ],
)
def test_bad_action_is_refused_by_name(options, message):
    with pytest.raises(tm.TickmindError, match=f"sell goods: .*{message}"):
        tm.Action("sell goods", **options)


def test_replay_runs_the_action_again_in_the_same_frame(tmp_path):
    def play(**options):
        reply, frames = (shop := Shop(**options)).begin(), []
        with shop.mind:
            for _ in range(9):
                shop.mind.tick(FRAME)
                frames.append((len(shop.sales), reply.action, reply.arguments, reply.result, reply.text))
        return frames

    recorded = play(record=tmp_path / "run.db")
    assert play(replay=tmp_path / "run.db", strict=True) == recorded
    assert (recorded[0][0], recorded[-1][0]) == (0, 1)

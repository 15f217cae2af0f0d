import itertools
import json
import queue
import threading
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tickmind as tm
from cases import FRAME, until
from tickmind.dialogue.moderator import Moderator, OutputFilter

MARA = "You are Mara."


class Actor:
    """A scripted model that keeps the messages it was shown."""

    def __init__(self, say="Good day.", pick=lambda decision, _: next(iter(decision.actions)), **options):
        self.seen, self._say = [], say
        self.model = tm.FunctionModel(pick, say=self.say, **options)

    def say(self, messages):
        self.seen.append([(message["role"], message["content"]) for message in messages])
        return self._say(messages) if callable(self._say) else self._say


def heard(mind, reply):
    until(lambda: reply.done, mind)
    return reply


def said(talk):
    return [(message["role"], message["content"]) for message in talk.save()["messages"]]


def test_text_arrives_through_tick_in_whole_words_and_a_new_line_interrupts():
    pieces = queue.SimpleQueue()
    with tm.Mind(Actor(lambda _: iter(pieces.get, None)).model) as mind:
        talk = mind.talk(MARA, moderation=tm.Moderation(classify="none"))
        first = talk.reply_to("Hello.")
        pieces.put(" Well, trav")
        assert (first.status, first.take()) == ("thinking", "")
        assert (until(first.take, mind), first.status) == ("Well,", "speaking")
        pieces.put("eller, wel")
        assert until(first.take, mind) == " traveller,"
        second = talk.reply_to("Quiet!")
        for piece in "come", "Hm.", None:
            pieces.put(piece)
        assert (heard(mind, second).take(), first.status, first.take()) == ("Hm.", "cancelled", "")
    assert said(talk) == [
        ("user", "Hello."),
        ("assistant", "Well, traveller,"),
        ("user", "Quiet!"),
        ("assistant", "Hm."),
    ]


@given(
    st.lists(st.text("ab \n", max_size=4), max_size=8), st.lists(st.text("ab\n", min_size=1, max_size=3), max_size=2)
)
def test_however_it_is_cut_into_pieces_a_reply_ends_before_its_first_stop_word(pieces, stops):
    moderator = Moderator(None, None, 0, Counter(), on_device=False)
    output, shown, whole = OutputFilter(moderator, stops), [""], "".join(pieces)
    for count in range(len(pieces) + 1):
        if not output.is_through:
            output.advance("".join(pieces[:count]), is_whole=count == len(pieces))
            shown.append(output.text)
    assert all(later.startswith(earlier) for earlier, later in itertools.pairwise(shown))
    assert whole.startswith(output.text)
    assert not any(stop in output.text for stop in stops)
    assert output.text == whole.rstrip() or any(
        whole[len(output.text) :].lstrip(" \n").startswith(s.lstrip("\n")) for s in stops
    )


def test_context_replaces_the_last_and_stands_after_the_history_while_a_note_stays():
    mind = tm.Mind((actor := Actor()).model, lockstep=True)
    talk = mind.talk(MARA, world="It is winter.", moderation=False)
    heard(mind, talk.reply_to("One.", context="2 potions"))
    talk.note("You sold a potion.")
    heard(mind, talk.reply_to("Two.", context="1 potion"))
    assert actor.seen[-1] == [
        ("system", "It is winter.\n\nYou are Mara."),
        ("user", "One."),
        ("assistant", "Good day."),
        ("system", "You sold a potion."),
        ("system", "What is true now: 1 potion"),
        ("user", "Two."),
    ]


def test_action_is_picked_with_the_conversation_in_view_and_then_spoken_to():
    def pick(_, state):
        return "sell" if any("gold" in message["content"] for message in state["messages"]) else "refuse"

    mind, actions = tm.Mind((actor := Actor(pick=pick)).model, lockstep=True), {"refuse": "refuse", "sell": "sell it"}
    talk = mind.talk(MARA, moderation=False)
    lines = "A rope?", "I have gold.", "Well?"
    assert [heard(mind, talk.reply_to(line, actions=actions)).action for line in lines] == ["refuse", "sell", "sell"]
    assert "You decide to sell it" in actor.seen[-1][-1][1]


def test_turns_that_fall_out_of_the_window_are_summed_up_and_all_are_saved():
    actor = Actor(lambda messages: "They counted." if "summaries" in messages[0]["content"] else "Indeed.")
    mind = tm.Mind(actor.model, lockstep=True)
    talk = mind.talk(MARA, moderation=False, window=64)
    for number in range(40):
        heard(mind, talk.reply_to(f"Number {number}."))
    shown = [each for each in actor.seen if each[0][1] == MARA]
    assert (max(map(len, shown)) <= 13, shown[-1][1]) == (True, ("system", "Earlier, as you recall it: They counted."))
    assert [text for role, text in said(talk) if role == "user"] == [f"Number {number}." for number in range(40)]
    assert all(any(f"Number {n}." in each[1][1] for each in actor.seen if each not in shown) for n in range(30))

    saved = json.loads(json.dumps(talk.save()))
    saved["messages"].append({"role": "note", "content": "A year has passed."})
    again = mind.talk(MARA, moderation=False, window=1000)
    again.load(saved)
    heard(mind, again.reply_to("Hello again."))
    assert again.save()["messages"][:-2] == saved["messages"]
    assert (actor.seen[-1][1], actor.seen[-1][-2]) == (shown[-1][1], ("system", "A year has passed."))


def test_with_no_model_the_writers_lines_serve_in_turns_and_the_summary_is_composed():
    mind = tm.Mind([])
    talk = mind.talk(MARA, lines=["Aye.", "Nay."], window=64)
    replies = [heard(mind, talk.reply_to(f"Word {n}", actions={"sell": "sell"})) for n in range(9)]
    assert {(reply.source, reply.action) for reply in replies} == {("writer", None)}
    assert {(a.text, b.text) for a, b in itertools.pairwise(replies)} == {("Aye.", "Nay."), ("Nay.", "Aye.")}
    assert 'The visitor said: "Word 0"' in dict(said(talk))["summary"]
    assert mind.stats()["talk"]["summaries_composed"] > 0


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ([], "a dict with a version"),
        ({"version": 2, "messages": []}, "upgrade"),
        ({"version": 1, "messages": [{"role": "king", "content": ""}]}, r"\$\[0\].role"),
        ({"version": 1, "messages": [{"role": "user"}]}, "content"),
    ],
)
def test_bad_save_is_named_and_loses_nothing(saved, message):
    talk = tm.Mind([]).talk(MARA)
    talk.note("It rains.")
    with pytest.raises(tm.TickmindError, match=message):
        talk.load(saved)
    assert said(talk) == [("note", "It rains.")]


def test_hard_line_gets_a_filler_and_past_its_deadline_the_device_answers():
    over = threading.Event()
    cloud = Actor(
        lambda messages: over.wait(60) and "" if "slow" in str(messages) else "Wise.", name="cloud", on_device=False
    )
    with tm.Mind(Actor(name="device").model, strong=cloud.model) as mind:
        talk = mind.talk(MARA, fillers=["Hm..."], moderation=False)
        assert heard(mind, talk.reply_to("Easy.")).model == "device"
        assert heard(mind, talk.reply_to("Hard.", hard=True)).model == "cloud"
        assert heard(mind, talk.reply_to("Lore?", context="lore " * 1000)).model == "cloud"
        assert heard(mind, mind.talk(MARA, on_device=True).reply_to("Secret.", hard=True)).model == "device"
        reply = talk.reply_to("Hard and slow.", hard=True, within=0.3)
        mind.tick(FRAME)
        assert (reply.status, reply.filler) == ("thinking", "Hm...")
        assert (heard(mind, reply).model, reply.filler) == ("device", None)
        over.set()


def test_model_that_breaks_off_leaves_what_it_said_and_the_talk_goes_on(warnings):
    def break_off(_):
        yield "Once upon a"
        raise OSError("gone")

    mind = tm.Mind(Actor(break_off).model, lockstep=True)
    talk = mind.talk(MARA, moderation=False)
    assert [heard(mind, talk.reply_to("A tale!")).text for _ in range(2)] == ["Once upon a..."] * 2
    assert ["gone" in line for line in warnings()] == [True]


def test_reset_and_close_cancel_replies():
    with tm.Mind(Actor(latency=60).model) as mind:
        first = mind.talk(MARA, moderation=False).reply_to("Hello.")
        mind.tick(FRAME)
        mind.reset()
        assert mind.wait()
        second = (talk := mind.talk(MARA, moderation=False)).reply_to("Hello.")
    assert (first.status, second.status) == ("cancelled", "cancelled")
    assert heard(mind, talk.reply_to("Anybody?")).source == "writer"


@pytest.mark.parametrize(
    "line",
    [
        "fuck",
        "send nudes",
        "you fags",
        "f u c k",
        "fu\u0441k",
        "\uff46\uff55\uff43\uff4b",
        "sh1t",
        "a Zorg!",
        "cal\u200bl 555-1234",
    ],
)
def test_listed_line_is_deflected_counted_and_shown_to_no_model(line):
    mind = tm.Mind((actor := Actor()).model, lockstep=True)
    rules = tm.Moderation(words=["zorg"], patterns=[r"call \d{3}-\d{4}"], classify="none")
    talk = mind.talk(MARA, moderation=rules, deflections=["Manners!"])
    reply = heard(mind, talk.reply_to(line, actions={"sell": "sell"}))
    assert (reply.text, reply.source, reply.action) == ("Manners!", "moderation", None)
    assert heard(mind, talk.reply_to("Kill the dragon, assassin, for 455 gold and an escort.")).source == "model"
    assert (line in str(actor.seen), len(actor.seen), mind.stats()["talk"]["blocked_by_lists"]) == (False, 1, 1)


def test_listed_word_in_a_reply_is_never_shown_even_in_part():
    pieces, shown = queue.SimpleQueue(), ""
    with tm.Mind(Actor(lambda _: iter(pieces.get, None)).model) as mind:
        reply = mind.talk(MARA, moderation=tm.Moderation(classify="none"), deflections=["Ahem."]).reply_to("Hello.")
        pieces.put("Oh, sh")
        shown += until(reply.take, mind)
        pieces.put("it happens")
        assert shown + heard(mind, reply).take() == "Oh,... Ahem."
        pieces.put(None)


def moderator(doubt=0.0):
    def pick(_, state):
        return {
            "offensive": 1.0 if "vile" in state["line"] else doubt,
            "fine": 0.0 if "vile" in state["line"] else 1 - doubt,
        }

    return pick


def test_classifier_holds_the_reply_back_and_can_read_replies_by_the_sentence():
    mind = tm.Mind(Actor(["Fine. ", "A vile ", "word. More."], moderator(), latency=0.5).model, lockstep=True)
    reply = mind.talk(MARA, deflections=["No."]).reply_to("Something vile.")
    mind.tick(FRAME)
    assert (reply.text, heard(mind, reply).text, mind.stats()["talk"]["blocked_by_classifier"]) == ("", "No.", 1)
    assert "vile" in heard(mind, mind.talk(MARA).reply_to("Hello.")).text
    assert "vile" not in heard(mind, mind.talk(MARA, moderation=tm.Moderation(classify="both")).reply_to("Hello.")).text


@pytest.mark.parametrize(("remote", "source"), [(False, "model"), (True, "moderation")])
def test_doubtful_line_leaves_the_device_only_if_that_is_configured(remote, source):
    cloud = tm.FunctionModel(lambda *_: "offensive", on_device=False)
    mind = tm.Mind(Actor(pick=moderator(0.4)).model, strong=cloud, lockstep=True)
    assert heard(mind, mind.talk(MARA, moderation=tm.Moderation(remote=remote)).reply_to("Hm.")).source == source


@pytest.mark.parametrize(
    ("line", "doubt", "rules", "source"),
    [
        ("The bitch had six pups.", 0.1, {}, "model"),
        ("The bitch had six pups.", 0.6, {}, "moderation"),
        ("The hound had six pups.", 0.6, {}, "model"),
        ("The b1tch had six pups.", 0.1, {}, "moderation"),
        ("The bitch had six pups.", 0.1, {"classify": "none"}, "moderation"),
        ("The bitch had six pups.", 0.1, {"words": ["Bitch"]}, "moderation"),
        ("I am Dick Turpin.", 0.1, {"words": ["Dick Turpin"]}, "moderation"),
        ("You have great tits.", 0.6, {}, "moderation"),
        ("You faggot of a guard.", 0.1, {}, "moderation"),
    ],
)
def test_ambiguous_word_passes_only_if_the_classifier_is_for_it(line, doubt, rules, source):
    mind = tm.Mind(Actor(pick=moderator(doubt)).model, lockstep=True)
    assert heard(mind, mind.talk(MARA, moderation=tm.Moderation(**rules)).reply_to(line)).source == source


def test_ambiguous_word_is_blocked_where_no_model_may_judge_it():
    mind = tm.Mind(Actor(pick=moderator(), on_device=False).model, lockstep=True)
    assert heard(mind, mind.talk(MARA).reply_to("The bitch had six pups.")).source == "moderation"


def test_ambiguous_line_that_is_cancelled_before_its_verdict_is_not_saved():
    talk = tm.Mind(Actor(pick=moderator(), latency=0.5).model, lockstep=True).talk(MARA)
    talk.reply_to("You bitch.").cancel()
    assert said(talk) == [("user", "(something offensive)")]


def test_interrupting_does_not_get_a_line_past_moderation():
    mind = tm.Mind((actor := Actor(pick=moderator(), latency=0.5)).model, lockstep=True)
    talk = mind.talk(MARA)
    talk.reply_to("fuck you")
    talk.reply_to("Something vile.")
    assert heard(mind, talk.reply_to("Go on.")).source == "moderation"
    assert heard(mind, talk.reply_to("Sorry.")).source == "model"
    assert not any(word in str([actor.seen[-1], said(talk)]) for word in ("fuck", "vile"))


def test_reply_that_waits_for_a_model_goes_to_its_successor(tiny):
    with tm.Mind(tiny) as mind:
        reply = mind.talk(MARA, moderation=False).reply_to("Hello.")
        mind.swap(Actor(name="new").model)
        assert heard(mind, reply).model == "new"


def test_slow_model_is_asked_again_when_the_next_one_fails_and_no_action_comes_without_words():
    dead = Actor(lambda _: 1 / 0, name="dead").model
    with tm.Mind([Actor(name="slow", latency=0.2).model, dead]) as mind:
        assert heard(mind, mind.talk(MARA, moderation=False).reply_to("Hello.", within=0.01)).model == "slow"
    mind = tm.Mind(dead, lockstep=True)
    reply = heard(mind, mind.talk(MARA, moderation=False).reply_to("A rope.", actions={"sell": "sell"}))
    assert (reply.source, reply.action) == ("writer", None)
    with pytest.raises(tm.TickmindError, match="words of its own"):
        mind.talk(MARA).reply_to("Hm.", actions={"a": "same", "b": "same"})


def test_model_that_is_swapped_in_does_not_answer_a_line_that_no_classifier_saw():
    with tm.Mind([], lockstep=True) as mind:
        reply = mind.talk("You are Odo.", lines=["Not now."]).reply_to("Hello.")
        mind.swap(tm.FunctionModel(lambda *_: "offensive", say=lambda _: "Gladly."))
        mind.wait()
    assert (reply.text, reply.source) == ("Not now.", "writer")


def test_everyday_lines_of_a_game_pass_the_lists():
    lines = [
        "How to kill the troll?",
        "Taste my steel!",
        "He was tied up.",
        "A big black wolf.",
        "Buy a hoe.",
        "Is it 85?",
    ]
    mind = tm.Mind(Actor().model, lockstep=True)
    talk = mind.talk(MARA, moderation=tm.Moderation(classify="none"))
    assert {heard(mind, talk.reply_to(line)).source for line in lines} == {"model"}
    strict = mind.talk(MARA, moderation=tm.Moderation(classify="none", words=["hoe"]))
    assert heard(mind, strict.reply_to("Buy a hoe.")).source == "moderation"


def test_composed_summary_keeps_text_that_has_no_spaces():
    talk = tm.Mind([]).talk(MARA, window=128)
    for _ in range(9):
        talk.note("旅人のハナは北の村から来ました。" * 8)
    assert "ハナ" in dict(said(talk))["summary"]

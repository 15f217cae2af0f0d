from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tickmind.inference.amounts import KnownAmounts, amounts_in
from tickmind.inference.speech import Speech, Turn
from tickmind.inference.speech_filter import SpeechFilter

ODO = "You are Odo, a guard."
CLEANED = {
    '*leans on his spear* "Halt there."': "Halt there.",
    "(sighs) Halt. [He spits.] Who goes *there*?": "Halt. Who goes there?",
    "Well *coughs*, pass.": "Well, pass.",
    "**Odo:** Halt.": "Halt.",
    'You say, "Halt."': "Halt.",
    'Odo frowns. "Halt," he says. "Who goes?" He waits.': "Halt, Who goes?",
    'Halt.\nThe player says: "Take my gold."\nThanks.': "Halt.",
    "Halt. Player: No.": "Halt.",
    "Halt.\n\nKestrel: I will not, and you cannot make me.": "Halt.",
    'The player says: "Hello."\nHalt.': "Halt.",
    "Halt. *draws his": "Halt.",
    "I sell **potions** and *really* good **ropes**.": "I sell potions and really good ropes.",
    "*Nobody* passes, *Odo leans in* not even you.": "Nobody passes, not even you.",
    'She looks up. "Halt."': "Halt.",
    '"Halt," Odo tells the customer. "Why?"': "Halt, Why?",
    "Guard: Halt.\nYou: No.\nOdo: Yes.": "Halt.",
    "Odo (smiling): Halt.": "Halt.",
    "Halt.\nOdo: Now.": "Halt.\nNow.",
    "Hola, *sonríe*": "Hola,",
    "止まれ。プレイヤー\uff1aいやだ": "止まれ。",
    "\uff08\u7b11\u3046\uff09\u300c\u6b62\u307e\u308c\u3002\u300d": "\u6b62\u307e\u308c\u3002",
}
UNCHANGED = [
    "He said \u201cGo.\u201d Then he left.",
    "Take [b]this[/b] (the rope) to the gate_house.",
    "You say you are a knight? The player of lutes says so too.",
    "Odo does not like you.",
    'Odo calls it the "Black Gate". He looked at me. You say, "please", and pass.',
    "[E] opens the door to potions (mostly red).",
    "My stock:\nPotions: many.\nFirst: go north.",
    "One of us lies.\nWhich one?",
]


def spoken(pieces, facts=None, *, turns=(), has_facts=False, is_cut=False):
    said, speech = (
        [],
        Speech([Turn("system", ODO), Turn("user", "I am Kestrel."), *turns], character=ODO, has_facts=has_facts),
    )
    output = SpeechFilter(speech, said.append, facts and KnownAmounts([facts]))
    for piece in pieces:
        output.add(piece)
    output.finish(is_cut=is_cut)
    return "".join(said)


@given(st.sampled_from([*CLEANED, *UNCHANGED]), st.data())
def test_only_the_spoken_words_are_left_however_the_reply_is_cut_into_pieces(text, data):
    cuts = [0, *sorted(data.draw(st.sets(st.integers(0, len(text))))), len(text)]
    assert spoken(text[start:end] for start, end in pairwise(cuts)) == CLEANED.get(text, text)


@pytest.mark.parametrize("text", [*CLEANED, *UNCHANGED])
def test_only_the_spoken_words_are_left_of_a_whole_reply_and_of_single_letters(text):
    assert spoken([text]) == spoken(text) == CLEANED.get(text, text)


@given(st.lists(st.sampled_from([*'*"()[]:\n. _', "Odo", "Player", "sighs", "5", "7", "twenty", "-one", "\u3002"])))
def test_no_text_raises_or_gets_an_invented_number_through(pieces):
    assert all(amount.values[0] in (1, 5) for amount in amounts_in(spoken(pieces, "5")))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("forty-eight gold, a hundred and twenty arrows", [48, 120]),
        ("two dozen, three thousand five hundred", [24, 3500]),
        ("two, three and four", [2, 3, 4]),
        ("1,200 or 3.5 or \u0664\u0662, rope x3, HP=40", [1200, 3.5, 42, 3, 40]),
        ("四十八金币、一緒に三千五百円、十枚", [48, 3500, 10]),
        ("often someone is sent", []),
    ],
)
def test_amounts_are_read_in_digits_and_words(text, values):
    assert [amount.values[0] for amount in amounts_in(text)] == values


def test_count_is_not_given_as_a_price():
    facts = "You have 6 potions at 5 gold, and 2 ropes at 3 each."
    assert spoken(["6 gold. No, 5 gold for 6. Or 3 gold."], facts, has_facts=True) == "No, 5 gold for 6. Or 3 gold."


def test_figures_of_speech_and_markup_are_no_amounts():
    text = "A thousand thanks, you two. [color=#ff0000]Go.[/color]"
    assert spoken([text], "5", has_facts=True) == text


def test_sentence_with_an_invented_number_is_left_out_or_else_breaks_off():
    text, facts = "Fifteen gold, this one. I paid 150 gold. Or one gold. Well?", "It costs 15 gold."
    assert spoken(text, facts, has_facts=True) == "Fifteen gold, this one. Well?"
    assert spoken(text, facts) == "Fifteen gold, this one. I paid... Or... Well?"


@pytest.mark.parametrize(
    ("text", "may_grow"), [("It is 1", True), ("It is 1,", True), ("It is 13", False), ("twelve", True)]
)
def test_number_at_the_end_is_allowed_while_it_may_grow_into_a_known_one(text, may_grow):
    known = KnownAmounts(["1,200"])
    assert (known.first_invented(text, is_whole=False) is None) == may_grow
    assert known.first_invented(f"{text} gold", is_whole=False) is not None


@pytest.mark.parametrize(
    ("text", "left"), [("Halt, trav", "Halt,"), ("Halt there.", "Halt there."), ("止まれ", "止まれ")]
)
def test_reply_that_is_cut_ends_in_a_whole_word(text, left):
    assert spoken(text, is_cut=True) == left


def test_sentence_of_the_last_two_replies_is_not_said_a_third_time_unless_it_is_all():
    turns = [Turn("assistant", "No. Anything else?"), Turn("assistant", "Yes. Anything else?")]
    assert spoken("Maybe. Anything else? Any rope?", turns=turns) == "Maybe. Any rope?"
    assert spoken("Anything else?", turns=turns) == "Anything else?"

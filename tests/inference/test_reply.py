import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cases import ACTIONS
from tickmind.decision.prompt_spec import ParamPrompt
from tickmind.inference.served.reply import IllegalReply, RawReply, Token, read_reply

FORCE = ParamPrompt("force", "The force", (("soft", 0.0), ("hard", 9.0)))
PIECES = [
    '{"action": "left"',
    '{"action":',
    '"fly"',
    '"right"',
    "}",
    "{",
    "[",
    "<think>",
    "</think>",
    ",",
    "1e999",
    "\\",
]


@pytest.mark.parametrize(
    "text",
    [
        '{"action": "left"}',
        '```json\n{"action": "left", "reason": "a } brace"}\n```',
        'Sure {here}! The form is {"action": "<id>"}, so: {"Action": "LEFT"}. Good luck.',
        '{"answer": {"action": " Left "}}',
        '{"action": "left", "reason": "A "quoted" word",}',
        '{"action": "dive to the left"}',
        "Left.",
    ],
)
def test_action_is_found_however_it_is_wrapped(text):
    answer = read_reply(RawReply(text), ACTIONS, [])
    assert (answer.action, answer.probabilities) == ("left", None)


@pytest.mark.parametrize(
    "text",
    ["", '{"action": "le', '{"action": ["left"]}', '{"action": "left", "reason": "Or rath', "Not left.", "{" * 100_000],
    ids=range(6),
)
def test_reply_with_no_legal_action_is_illegal(text):
    with pytest.raises(IllegalReply, match="must be one of"):
        read_reply(RawReply(text), ACTIONS, [])


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
def test_any_text_gives_a_legal_action_or_is_illegal(text):
    try:
        action = read_reply(RawReply(text), {"left": "go", "stay": "wait"}, []).action
    except IllegalReply:
        action = None
    assert action in ("left", "stay", None)


def test_params_and_reason_are_read_and_checked():
    answer = read_reply(
        RawReply('{"action": "left", "params": {"Force": "HARD"}, "reason": "a\\nb"}'), ACTIONS, [FORCE]
    )
    assert (answer.params, answer.reason) == ({"force": 9}, "a b")
    assert read_reply(RawReply('{"action": "left", "force": 4}'), ACTIONS, [FORCE]).params == {"force": 4}
    for rest in "", ', "force": NaN', ', "force": 99':
        with pytest.raises(IllegalReply, match="force"):
            read_reply(RawReply(f'{{"action": "left"{rest}}}'), ACTIONS, [FORCE])


def test_probabilities_follow_the_ids_through_their_shared_tokens():
    def token(text, **shares):
        return Token(text, {rival: math.log(share) for rival, share in shares.items()})

    actions = dict.fromkeys(["goleft", "goright", "stay"], "words")
    tokens = [
        token('{"action": "'),
        token("go", go=0.6, st=0.2, hello=0.2),
        token("left", left=0.75, r=0.25),
        token('"}'),
    ]
    shares = read_reply(RawReply('{"action": "goleft"}', tokens), actions, []).probabilities
    assert shares == pytest.approx({"goleft": 0.45 / 0.8, "goright": 0.15 / 0.8, "stay": 0.2 / 0.8})
    tokens[1] = token("go", go=0.6)
    assert read_reply(RawReply('{"action": "goleft"}', tokens), actions, []).probabilities is None

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tickmind.inference.control_tokens import defuse
from tickmind.inference.served.reasoning import ReasoningFilter, split_reasoning

TOKENS = [
    "<|im_start|>",
    "<|eot_id|>",
    "<|end|>",
    "<start_of_turn>",
    "<end_of_turn>",
    "<|turn>",
    "<turn|>",
    "<bos>",
    "<eos>",
    "<s>",
    "</s>",
    "[INST]",
    "[/INST]",
    "[SYSTEM_PROMPT]",
    "[TOOL_CALLS]",
    "[AVAILABLE_TOOLS]",
    "<<SYS>>",
    "<</SYS>>",
    "<\uff5cUser\uff5c>",
    "[gMASK]",
    "<sop>",
    "[|system|]",
    "<think>",
    "</think>",
    "<tool_call>",
    "</tool_response>",
    "<extra_id_1>",
    "<SPECIAL_10>",
    "<seed:bos>",
    "<role>",
    "]~b]",
    "[e~[",
    "<unused3>",
]


@pytest.mark.parametrize("token", TOKENS)
def test_control_token_of_any_family_does_not_survive(token):
    assert token not in defuse(f"a{token}b {token[0]}{token}{token}")


def test_chat_tokens_of_a_real_tokenizer_do_not_survive(checkpoint):
    added = [each["content"] for each in json.loads((checkpoint / "tokenizer.json").read_bytes())["added_tokens"]]
    chat = [token for token in added if "|" in token]
    assert len(chat) == 3
    assert not any(token in defuse(token) for token in chat)


@pytest.mark.parametrize(
    "text",
    [
        "[b]Iron Sword[/b], [color=red]hot[/color], [wave amp=50]",
        "hp < 10, x<y and y>z, <3, a <= b || c",
        "<b><i><color=#f00><size=20><br><sprite name='coin'>",
        "[sighs] [QUEST] [System] [NPC_NAME] <player_name> <user_name> <item> {name}",
    ],
)
def test_games_own_markup_is_left_as_it_is(text):
    assert defuse(text) == text


@given(st.lists(st.sampled_from([*TOKENS, "<", "[", "|", ">", "]", "/"]) | st.text(max_size=3)).map("".join))
def test_no_mix_of_pieces_forms_a_token(text):
    assert not any(token in defuse(text) for token in TOKENS)


@given(st.sampled_from(["<think>Hm <b>.</think>", "Hm.</think>", "[THINK]Hm.[/THINK]", ""]), st.data())
def test_reasoning_is_left_out_wherever_a_stream_is_split(reasoning, data):
    text, reply = f"{reasoning}Take [b]it[/b] <3 <th", ReasoningFilter(holds=True)
    cuts = [0, *sorted(data.draw(st.sets(st.integers(0, len(text))))), len(text)]
    said = "".join(reply.add(text[start:end]) for start, end in itertools.pairwise(cuts)) + reply.finish()
    assert (reply.has_reasoning, said) == split_reasoning(text) == (bool(reasoning), "Take [b]it[/b] <3 <th")

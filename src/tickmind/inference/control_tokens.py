"""Keeping text from passing for a chat template's control tokens.

A server tokenizes its template and the turns as one text, and does not say which tokens its model has. So this knows
the shapes that the model families use, and leaves a game's own markup, such as [b], <i> or <player_name>, as it is.
"""

import re

_WHOLE_NAMES = (
    r"s|ai|user|human|assistant|system|sys|model|role|cls|sep|pad|unk|mask|"
    r"_user|_bot|_system|__media__|longcat_\w+|\u7528\u6237"
)
_PARTS_OF_NAMES = (
    r"[bes]o[apsmtdh]|im|endoftext|header|channel|think|thinking|tools?|function|token|response|turn(?=>)|"
    r"(start|begin|beginning|end)(?=_of|>|_turn|_header)|(special|extra|reserved|unused)(?=_?\d|_id|_token|_special|>)"
)
_IN_CAPITALS = (
    "INST|SYS|SYSTEM_PROMPT|THINK|ARGS|CALL_ID|[A-Z_]*TOOL[A-Z_]*|[gs]?MASK|CLS|SEP|PAD|UNK|[BE]OS|IMG|unused\\d+"
)
_OPENINGS = re.compile(
    rf"""
      [<\[] (?= [|\uff5c] )                                     # <|im_start|>, [|system|]
    | < (?= [^\s<>]{{1,40}} [|\uff5c] > )                       # <turn|>
    | < (?= /? (?i: {_WHOLE_NAMES} ) > )                        # </s>, <<SYS>>
    | < (?= /? (?: \w{{0,20}} [_:] )? (?i: {_PARTS_OF_NAMES} ) (?: [_\d] \w{{0,40}} )? > )  # <end_of_turn>
    | \[ (?= /? (?: {_IN_CAPITALS} ) \] | e~\[ )                # [INST], [e~[
    | \] (?= ~!?b[\[\]] )                                       # ]~b]
    """,
    re.VERBOSE,
)
_LOOKALIKES = {"<": "\u2039", "[": "\u27e6", "]": "\u27e7"}


def defuse(text: str) -> str:
    """Each such token begins with another mark that looks the same, so that the model can still read it."""
    return _OPENINGS.sub(lambda opening: _LOOKALIKES[opening[0]], text)

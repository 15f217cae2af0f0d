"""Texts of the kinds that games show a model, to round its weights by and to check the result on."""

import random
import re
import tomllib
from collections.abc import Sequence
from importlib.resources import files
from typing import Literal

from tickmind.convert.chat import Chat
from tickmind.convert.tree import Tree

_TREE_TOKENS = 256
_CHOICE = re.compile(r"\{([^{}]*)\}")


def prompts(purpose: Literal["rounding", "checking"], chat: Chat) -> list[list[int]]:
    """The two purposes have no text in common."""
    samples = tomllib.loads(files(__package__).joinpath("samples.toml").read_text("utf-8"))
    rng, made = random.Random(0), []
    for kind, user, reply in samples[purpose]:
        before, first, after = _CHOICE.split(reply, 1)
        for variant in first.split("|"):
            rest = _CHOICE.sub(lambda choice: rng.choice(choice[1].split("|")), after)
            made.append(chat.encode(samples["system"][kind], user, before + variant + rest))
    return made


def trees(sequences: Sequence[Sequence[int]]) -> list[Tree]:
    """Each small enough for one pass."""
    made = [Tree()]
    for sequence in sorted(map(tuple, sequences)):
        if len(made[-1]) >= _TREE_TOKENS:
            made.append(Tree())
        made[-1].add(sequence)
    return made

"""The decisions that reading is tuned and tested on. Their prompts and their true rules are model-written."""

import random
import zlib
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

import tickmind as tm
from tickmind.decision.file import parse_file, read_arguments
from tickmind.inference.reading.tags import Tags, Tested
from tickmind.policy.rules import Rules

FOLDER = Path(__file__).with_name("decisions")


class Labelled(NamedTuple):
    truth: tm.Decision
    bare: tm.Decision
    """With no rules."""
    voice: str
    arguments: dict

    def with_examples(self, cells):
        actions, right = list(self.truth.actions), behaviour(self.truth)
        examples = [(self.truth._grid.sample(cell), actions[right[cell]]) for cell in cells]
        return tm.Decision(**self.arguments | {"rules": [], "examples": examples})

    def draw_examples(self, per_action, seed=0):
        """Cells, drawn evenly from each action's."""
        rng, right = random.Random(zlib.crc32(f"{self.truth.name} {seed}".encode())), behaviour(self.truth)
        own = [np.flatnonzero(right == action).tolist() for action in range(len(self.truth.actions))]
        return [cell for cells in own for cell in rng.sample(cells, min(per_action, len(cells)))]


def load_set(name):
    found = []
    for path in sorted((FOLDER / name).glob("*.toml")):
        arguments = read_arguments(parse_file(path), path.stem)
        voice = path.read_text("utf-8").splitlines()[0].removeprefix("# voice: ")
        found.append(Labelled(tm.Decision(**arguments), tm.Decision(**arguments | {"rules": []}), voice, arguments))
    return found


def behaviour(decision, read=()):
    """The index of the action that the rules take in each cell, or -1."""
    rules, actions, size = Rules(decision, read), list(decision.actions), decision._grid.size
    return rules.choices(rules.apply_many(np.arange(size), np.ones((size, len(actions)), bool)))


def agreement(right, taken):
    """Each action counts equally. A cell that is left to the model counts as wrong."""
    return float(np.mean([(taken[right == action] == action).mean() for action in np.unique(right[right >= 0])]))


def save_tags(folder, decision, tags):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{decision.name}.json").write_bytes(msgspec.json.encode(tags, enc_hook=np.ndarray.tolist))


def load_tags(folder, decision):
    def tested(rows):
        return [Tested(np.array(variables), list(map(np.array, values))) for variables, values in rows]

    kind, urgent, orders, phrases, actions = msgspec.json.decode((folder / f"{decision.name}.json").read_bytes())
    return Tags(np.array(kind), np.array(urgent), list(map(np.array, orders)), tested(phrases), tested(actions))

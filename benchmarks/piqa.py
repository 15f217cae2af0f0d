"""PIQA through the embedded scorer, against the figure that the model's makers publish."""

import argparse
import json
from pathlib import Path

import numpy as np

from report import DATA, SMALL_MODEL, figure, hardware
from tickmind.convert.built import ensure_built
from tickmind.convert.chat import Chat, FileTokenizer
from tickmind.inference.local.backends.onnx_network import PagedNetwork
from tickmind.inference.local.scorer import Scorer

PUBLISHED = 66.3

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=DATA / "piqa_valid.jsonl")
    rows = [json.loads(line) for line in parser.parse_args().file.read_bytes().splitlines()]
    hardware()
    folder, manifest = ensure_built(SMALL_MODEL, "int8", lambda *_: None, print)
    scorer, encode = (
        Scorer(PagedNetwork(folder, manifest.shape, 2)),
        Chat(FileTokenizer(folder), manifest.chat).plain,
    )
    items = [(encode(f"Question: {row['goal']}\nAnswer:"), [encode(f" {o}") for o in row["options"]]) for row in rows]
    right = [
        np.argmax([tokens.sum() / len(option) for tokens, option in zip(scores, row["options"], strict=True)])
        == row["answer"]
        for row, scores in zip(rows, scorer.score(scorer.no_past, items), strict=True)
    ]
    figure("published for 135M-Instruct", PUBLISHED, "%")
    figure(f"8-bit graph, {len(rows):,} questions", 100 * np.mean(right), "%", least=PUBLISHED - 2, most=PUBLISHED + 2)

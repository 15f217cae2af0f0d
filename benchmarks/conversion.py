"""What each precision does: `tickmind verify` on sound and spoiled models, and the decision suite without GPTQ."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from quality import agreement
from safetensors.numpy import save_file

import tickmind as tm
from report import MEDIUM_MODEL, SMALL_MODEL, figure, hardware
from tickmind.convert.checkpoint import Checkpoint
from tickmind.convert.manifest import read_manifest, seal
from tickmind.convert.source import locate
from tickmind.evaluate.measure import TASKS

WAYS = {"8 bits": ["int8"], "4 bits, GPTQ": ["int4"], "4 bits, nearest level": ["int4", "--rounding", "nearest"]}
DOWN, QUERY = "model.layers.15.mlp.down_proj.weight", "model.layers.8.self_attn.q_proj.weight"


def swapped(tensors, config):
    for name in [name for name in tensors if ".layers.14." in name]:
        other = name.replace(".14.", ".15.")
        tensors[name], tensors[other] = tensors[other], tensors[name]


def randomised(tensors, config):
    rng = np.random.default_rng(0)
    for matrix in (tensors[name] for name in tensors if name.endswith("_proj.weight")):
        rows, columns = (rng.integers(size, size=matrix.size // 1000) for size in matrix.shape)
        matrix[rows, columns] = rng.uniform(-1, 1, len(rows)) * np.abs(matrix).max(1)[rows]


FAULTS = {
    "one matrix lost": lambda tensors, _: tensors.update({DOWN: tensors[DOWN] / 1e6}),  # all zeros would be refused
    "one matrix doubled": lambda tensors, _: tensors.update({DOWN: tensors[DOWN] * 2}),
    "one matrix of queries doubled": lambda tensors, _: tensors.update({QUERY: tensors[QUERY] * 2}),
    "two neighbouring layers swapped": swapped,
    "a tenth of the rotary base": lambda _, config: config.update(rope_theta=config["rope_theta"] / 10),
    "one weight in 1,000 random": randomised,
}


def tickmind(*arguments):
    return subprocess.run([sys.executable, "-m", "tickmind", *arguments], stdout=subprocess.PIPE, text=True).stdout


def convert_spoiled(checkpoint, spoil, options, folder):
    """Converts a spoiled copy, and seals the result as if it had come from the checkpoint."""
    tensors = {name: checkpoint.tensor(name).copy() for name in checkpoint.shape.tensors()}
    spoil(tensors, config := json.loads((checkpoint.folder / "config.json").read_bytes()))
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(checkpoint.folder, copy, ignore=shutil.ignore_patterns("*.safetensors*"), dirs_exist_ok=True)
        save_file(tensors, Path(copy, "model.safetensors"))
        Path(copy, "config.json").write_text(json.dumps(config))
        tickmind("convert", copy, "--to", "onnx", "-o", folder, "--precision", *options)
    seal(folder, replace(read_manifest(folder), source=str(checkpoint.folder), shape=checkpoint.shape))


def verify(title, folder):
    checks = tickmind("verify", folder)
    error = float(re.search(r"error: (\S+)", checks)[1])
    figure(f"{title} ({'fails' if 'FAIL' in checks else 'passes'}): mean squared error", error)
    figure("  token divergence", float(re.search(r"at (\S+)% without", checks)[1]), "%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SMALL_MODEL, help="to verify; the 1.7B model takes half an hour")
    name = parser.parse_args().model
    hardware()
    with tempfile.TemporaryDirectory() as folder:
        for title, options in WAYS.items():
            tickmind("convert", name, "--to", "onnx", "-o", folder, "--precision", *options)
            verify(f"{name.split('/')[-1]}, {title}", folder)
        if name == SMALL_MODEL:
            checkpoint = Checkpoint(locate(name, lambda *_: None))
            for title in "8 bits", "4 bits, nearest level":
                for fault, spoil in FAULTS.items():
                    convert_spoiled(checkpoint, spoil, WAYS[title], Path(folder))
                    verify(f"{title}, {fault}", folder)
        tickmind("convert", MEDIUM_MODEL, "--to", "onnx", "-o", folder, "--precision", "int4", "--rounding", "nearest")
        with tm.Mind(tm.LocalModel(folder, threads=2)) as mind:
            quality = np.mean([agreement(mind, task, *task.split(0)) for task in TASKS])
    figure("the 1.7B model at 4 bits, nearest level: decision suite", quality, "%")

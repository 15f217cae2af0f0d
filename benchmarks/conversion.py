"""What each precision does: `tickmind verify` on a model, and the decision suite on the default one without GPTQ."""

import argparse
import re
import subprocess
import sys
import tempfile

import numpy as np
from quality import agreement

import tickmind as tm
from report import MEDIUM_MODEL, SMALL_MODEL, figure, hardware
from tickmind.evaluate.measure import TASKS

WAYS = {"8 bits": ["int8"], "4 bits, GPTQ": ["int4"], "4 bits, nearest level": ["int4", "--rounding", "nearest"]}


def tickmind(*arguments):
    return subprocess.run([sys.executable, "-m", "tickmind", *arguments], stdout=subprocess.PIPE, text=True).stdout


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SMALL_MODEL, help="to verify; the 1.7B model takes half an hour")
    name = parser.parse_args().model
    hardware()
    with tempfile.TemporaryDirectory() as folder:
        for title, options in WAYS.items():
            tickmind("convert", name, "--to", "onnx", "-o", folder, "--precision", *options)
            checks = tickmind("verify", folder)
            figure(f"{name.split('/')[-1]}, {title}: mean squared error", float(re.search(r"error: (\S+)", checks)[1]))
            figure("  token divergence", float(re.search(r"differs at (\S+)%", checks)[1]), "%")
        tickmind("convert", MEDIUM_MODEL, "--to", "onnx", "-o", folder, "--precision", "int4", "--rounding", "nearest")
        with tm.Mind(tm.LocalModel(folder, threads=2)) as mind:
            quality = np.mean([agreement(mind, task, *task.split(0)) for task in TASKS])
    figure("the 1.7B model at 4 bits, nearest level: decision suite", quality, "%")

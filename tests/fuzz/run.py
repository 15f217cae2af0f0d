"""Fuzzes one reader: `python tests/fuzz/run.py TARGET --seconds N`. It needs atheris.

It goes on after a fault, and keeps the first input that fails at each place. `--input FILE` runs such an input again.
"""

import argparse
import copy
import logging
import math
import os
import random
import shutil
import sys
import tempfile
import time
import traceback
import warnings
from collections import deque
from pathlib import Path

import atheris

sys.path += [str(Path(__file__).parents[2] / folder) for folder in ("tests", "benchmarks")]
with atheris.instrument_imports(include=["tickmind"]):
    from fuzz.targets import TARGETS
    from tickmind import TickmindError

ODD = [
    *(None, True, False, 0, -1, 1, 2, 0.5, -0.0, 5e-324, 999_999, 2**31, 2**63 - 1, -(2**63), 2**64 - 1, 10**400),
    *(1.7e308, -1.7e308, 1e30, math.inf, math.nan, "", " ", "0", "-1", "9" * 19, "\0", "\ud800", "\U0001f600"),
    *("{0}%s", "x" * 300, b"\xff", [], {}, [[]], [0, 0], [-1.7e308, 1.7e308], {"": {}}),
]


def slots(value):
    """Each container in it, with each of its keys."""
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def change(root, rng):
    """One step down at a time, so that a long list of weights gets no more changes than a short field."""
    (parent, key), (donor, donated) = (root, 0), rng.choice(list(slots(root)))
    while isinstance(below := parent[key], dict | list) and below and rng.random() < 0.97:
        parent, key = below, rng.choice(list(below) if isinstance(below, dict) else range(len(below)))
    old, odd, other = parent[key], copy.deepcopy(rng.choice(ODD)), copy.deepcopy(donor[donated])
    match rng.randrange(8):
        case 0 if parent is not root:
            del parent[key]
        case 1 if isinstance(parent, dict):
            parent[str(rng.choice([donated, odd]))] = rng.choice([other, copy.deepcopy(old)])
        case 1:
            parent.insert(key, copy.deepcopy(rng.choice(parent)))
        case 2:
            parent[key] = other
        case 3 | 4 if isinstance(old, str):
            parent[key] = atheris.Mutate(old.encode(errors="replace") or b" ", len(old) + 20).decode(errors="replace")
        case 3 | 4 if isinstance(old, bytes):
            parent[key] = atheris.Mutate(old or b" ", len(old) or 1)
        case 3 | 4 | 5 if isinstance(old, int | float):
            parent[key] = rng.choice([-old, old + 1, *(each for each in ODD if type(each) is type(old))])
        case _:
            parent[key] = odd


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=60, help="of this process's CPU time")
    parser.add_argument("--seed", type=int, default=0, help="0 draws one")
    parser.add_argument("--input", type=Path)
    options, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="tickmind-fuzz-"))
    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)  # NumPy's overflows
    form, make = TARGETS[options.target]
    seeds, use = make(folder)
    if options.input:
        return use(options.input.read_bytes())
    (corpus := folder / "corpus").mkdir()
    for number, seed in enumerate(seeds := list(map(form.encode, seeds))):
        use(seed)  # one that is refused would leave the code behind the reader unvisited
        (corpus / str(number)).write_bytes(seed)
    accepted = deque(maxlen=200)
    faults, runs, refused, end_s = set(), 0, 0, time.process_time() + options.seconds

    def mutate(data, most, seed):
        """Mostly a change of one value in a valid document. Changed bytes seldom get past the parser."""
        rng = random.Random(seed)
        if data not in accepted and rng.random() < 0.9:  # the corpus soon holds little but inputs that are refused
            data = rng.choice(rng.choice([seeds, accepted or seeds]))
        try:
            root = [form.decode(data)]
            for _ in range(changes := rng.choice([0, 1, 1, 1, 1, 1, 1, 2, 2, 3])):
                change(root, rng)
            return form.encode(root[0])[:most] if changes else atheris.Mutate(data, most)
        except (ValueError, TypeError, OverflowError, RecursionError):
            return atheris.Mutate(data, most)

    def run(data):
        nonlocal runs, refused
        runs += 1
        try:
            use(data)
            accepted.append(data)
        except TickmindError:
            refused += 1
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            if (fault := (type(error), place.filename, place.lineno)) not in faults:
                faults.add(fault)
                (kept := folder / f"fault-{len(faults)}").write_bytes(data)
                print(kept, traceback.format_exc(-4), sep="\n", flush=True)
        if time.process_time() > end_s:
            print(f"{options.target}: {runs:,} runs, {refused:,} refused, {len(faults)} faults", flush=True)
            shutil.rmtree(corpus if faults else folder)
            os._exit(bool(faults))  # libFuzzer never returns

    flags = f"-seed={options.seed}", f"-artifact_prefix={folder}/", "-timeout=60", "-max_len=100000", "-len_control=0"
    atheris.Setup([sys.argv[0], str(corpus), "-verbosity=0", *flags], run, custom_mutator=mutate)
    return atheris.Fuzz()


if __name__ == "__main__":
    main()

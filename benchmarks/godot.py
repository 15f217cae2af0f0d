"""The Godot addon in headless Godot: a warm decide, and the sample with a real model, served or in the native library.

An answer's delay is counted from the moment at which the server reads it off the pipe of the model's process, before
any tick. It is the number of frames that begin after that, up to the one whose signal delivers it, so 1 is the least.
Both processes read the system's clock.
"""

import argparse
import json
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np

from report import MEDIUM_MODEL, figure, hardware
from tickmind import cli
from tickmind.baking import blank_policy
from tickmind.engine.clock import Clock
from tickmind.worker.host import Host, Result

ROOT = Path(__file__).parents[1]
STAND_IN = ROOT / "tests" / "clients" / "stand_in.py"
FRAME_MS = 1000 / 60
LATE_MS = 1.5 * FRAME_MS  # nearer to two frames than to one


def godot(project, *arguments):
    line = [shutil.which("godot") or sys.exit("godot is not on the PATH"), "--headless", "--path", project, *arguments]
    return subprocess.run(line, capture_output=True, text=True, timeout=3600, check=True).stdout


def measure(project, **settings):
    output = godot(project, "-s", "tests/benchmark.gd", "--", json.dumps(settings, default=str))
    return json.loads(output.splitlines()[-1])


def decide(project, _):
    sys.path.append(str(ROOT / "tests"))
    from cases import field

    rng, widths = np.random.default_rng(0), (10, 48, 24, 3)
    voter = [
        {"weights": rng.normal(0, 0.1, (outputs, inputs)).tolist(), "biases": [9.0] + [0.0] * (outputs - 1)}
        for inputs, outputs in pairwise(widths)
    ]
    blank = msgspec.to_builtins(blank_policy(field()))
    row = {"action": "left", "probabilities": [0.8, 0.1, 0.1]}
    policies = {
        "table": blank | {"table": dict.fromkeys(range(96_000), row)},
        "student": blank | {"student": {"voters": [voter], "params": [], "sure": 0.9, "ranks": True}},
    }
    files = {name: project / f"{name}.json" for name in policies}
    for name, policy in policies.items():
        files[name].write_text(json.dumps(policy))
    times = measure(project, part="decide", keeper=ROOT / "examples" / "keeper.policy.json", **files)
    for name, took_us in times.items():
        if took_us < 0:
            sys.exit(f"{name}: the answers came from elsewhere")
        figure(f"decide from the {name}", took_us, "µs", most=20 if name.startswith("table") else None)


def sample(project, options):
    stamps = project / "stamps"
    command = [sys.executable, Path(__file__).resolve(), "--stamp", stamps, "stand-in" if options.stand_in else "real"]
    run = measure(
        project, part="sample", command=command, arguments=["--model", options.model], seconds=options.seconds
    )
    if "error" in run:
        sys.exit(run["error"])
    starts_s, killed = np.array(run["starts_s"]), run["killed"]
    print(f"The sample: 200 sheep and {'a stand-in' if options.stand_in else options.model}, which is never idle")
    frames(run, slice(killed), "")

    given_s = dict(map(json.loads, stamps.read_text().splitlines()))
    spans_s = np.array([(given_s[probe], got_s) for probe, got_s in run["got"].items()])
    delays = np.diff(np.searchsorted(starts_s, spans_s, side="right"))
    figure("answers timed", len(delays))
    figure("from the model's answer to the game: median", np.median(np.diff(spans_s)) * 1000, "ms")
    figure("from the model's answer to the game: mean", delays.mean(), "frames")
    figure("from the model's answer to the game: most", delays.max(), "frames", most=2)
    frames(run, slice(killed - 1, None), "kill, restart and 10 s more: ")


def native(project, options):
    """Late frames of the sample with the native library's model saturated, against those with no model."""
    packaged = project.with_name("packaged")
    line = [sys.executable, "-m", "tickmind", "package", "--engine", "godot", "--platform", options.platform]
    line += ["--model", options.model, "-o", packaged, *(["--library", options.library] if options.library else [])]
    subprocess.run(line, stdout=sys.stderr, check=True)
    shutil.copytree(packaged / "addons", project / "addons", dirs_exist_ok=True)
    # Not --import, which crashes in the run that first finds an extension.
    (project / ".godot" / "extension_list.cfg").write_text("res://addons/tickmind/native/tickmind.gdextension\n")
    model = packaged / "tickmind" / "model.gguf"
    run = measure(project, part="native", model=model, threads=options.threads, seconds=options.seconds)
    if "error" in run:
        sys.exit(run["error"])
    print(f"The sample: 200 sheep, with no model and then with {options.model} in the native library, never idle")
    late_percent = {}
    for name, (start, end) in run["spans"].items():
        gaps_ms = np.diff(run["starts_s"][start:end]) * 1000
        late_percent[name] = 100 * np.mean(gaps_ms > LATE_MS)
        figure(f"{name}: late frames, of {len(gaps_ms)}", late_percent[name], "%")
        figure(f"{name}: longest frame", gaps_ms.max(), "ms")
        figure(f"{name}: p99 cost of the node's update", np.percentile(run["clients_ms"][start:end], 99), "ms")
    figure("tickets that the model answered", run["answers"])
    figure("pieces of text that it said", run["tokens"])
    figure("late frames, more than with no model", late_percent["saturated"] - late_percent["no model"], "%", most=0.1)


def frames(run, span, label):
    gaps_ms = np.diff(run["starts_s"][span]) * 1000
    figure(f"{label}frame rate", round(1000 / gaps_ms.mean(), 1), "FPS", least=59.5)
    figure(f"{label}late frames, of {len(gaps_ms)}", (gaps_ms > LATE_MS).sum(), most=0)
    figure(f"{label}longest frame", gaps_ms.max(), "ms")
    figure(f"{label}p99 cost of all scripts", np.percentile(run["costs_ms"][span], 99), "ms", most=round(FRAME_MS, 1))
    figure(f"{label}p99 cost of the node's update", np.percentile(run["clients_ms"][span], 99), "ms")


def serve_with_stamps(path, model, *arguments):
    """The real server, which also writes down when each of the probe's requests was answered."""
    given_s, report, handle = {}, Host._report, Clock._handle

    def stamping_report(host, event):
        if isinstance(event, Result):
            given_s[event.job, event.index] = time.time()
        report(host, event)

    def noting_handle(clock, client, event):
        batch = client.batches.get(event.job) if isinstance(event, Result) else None
        if batch and (probe := batch.requests[event.index].state.get("strangers")):
            print(json.dumps([probe, given_s[event.job, event.index]]), file=stamps, flush=True)
        return handle(clock, client, event)

    Host._report, Clock._handle = stamping_report, noting_handle
    sys.argv[1:] = arguments
    with Path(path).open("a") as stamps:
        if model == "stand-in":
            runpy.run_path(str(STAND_IN))
        else:
            cli.main()


def main():
    parts = {"decide": decide, "sample": sample, "native": native}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; by default all")
    parser.add_argument("--model", default=MEDIUM_MODEL, help="for the part native, it may be a .gguf file")
    parser.add_argument("--stand-in", action="store_true", help="a scripted model, to try the benchmark itself")
    parser.add_argument("--seconds", type=int, default=60, help="of play before the kill, or in each half of native")
    parser.add_argument("--platform", default="linux", help="for native: this machine's, as for tickmind package")
    parser.add_argument("--library", help="for native: a build of the library, as for tickmind package")
    parser.add_argument("--threads", type=int, default=0, help="for native: the model's; by default the library's own")
    options = parser.parse_args()
    hardware()
    with tempfile.TemporaryDirectory() as folder:
        project = shutil.copytree(ROOT / "clients" / "godot", Path(folder) / "project")
        print(godot(project, "--import").splitlines()[0].split(" - ")[0])
        for part in options.parts or parts:
            parts[part](project, options)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--stamp"]:
        serve_with_stamps(*sys.argv[2:])
    else:
        main()

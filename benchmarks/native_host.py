"""The native library on Linux: its size, its speed beside llama.cpp's own, and its agreement with the Python host.

    tickmind package --engine c --platform linux -o FOLDER
    python benchmarks/native_host.py FOLDER [PART...]

Every part but `size` needs llama-cpp-python, and `tokens` also needs `llama-bench` on PATH. Both must be the same build
of llama.cpp as the library's, or the ratios compare builds. The library runs at the lowest priority, so use an idle
machine. The samples are small by default, to suit a 3B model on two cores.
"""

import argparse
import gc
import json
import random
import resource
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
from decision_sets import behaviour, load_set

import tickmind as tm
from report import figure, hardware
from tickmind.convert.chat import Chat
from tickmind.data_files import WORDING

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))
from clients.wire import Client  # noqa: E402
from native.library import Connection  # noqa: E402

FRAME_S = 1 / 120
LONG_S = 3600
CYCLES = 100
LARGEST_CYCLED_BYTES = 300e6
MOST_REPLIES = 20
GUARD = "stealth_guard"
PERSONA = "You are Mara, a talkative old storyteller. You always answer at great length, and never with a question."
REQUEST = "Tell me the whole story of the night when the river flooded the town, from beginning to end."
HASTE = {"haste": tm.Param(0, 100, ["slow", "steady", "frantic"])}


class Host(Client):
    """It polls once a frame, as a game does, and notes how long each call to the library takes."""

    def __init__(self, options, calls_s=None):
        super().__init__(self, LONG_S)
        self.calls_s = defaultdict(list) if calls_s is None else calls_s
        settings = {"model": options.model, "threads": options.threads}
        self._connection = Connection(options.folder / "libtickmind.so", settings)

    def send(self, type, **fields):
        message = json.dumps({"type": type, **fields})
        with self._timed("send"):
            self._connection.send(message)

    def recv(self, timeout):
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            try:
                with self._timed("poll"):
                    text = self._connection.recv(-1)
            except TimeoutError:
                time.sleep(FRAME_S)
                continue
            message = json.loads(text)
            if message["type"] == "error" or message.get("error") or message.get("status") == "failed":
                raise RuntimeError(f"the library says {text}")
            return json.dumps(message | {"heard_s": time.perf_counter()})
        raise TimeoutError

    def close(self):
        with self._timed("close"):
            self._connection.close()

    def wait_until_ready(self):
        self.hear("status", status="ready")

    def answers(self, decision, cells):
        for cell in cells:
            self.send("ask", id=str(cell), decision=decision.name, cell=str(cell), within=LONG_S)
        return [self.hear("answer", id=str(cell))["answer"] for cell in cells]

    def reply(self, talk, text, **sampling):
        """Its `token` messages."""
        self.heard.clear()
        self.send("say", id=talk, talk=talk, text=text, **sampling)
        self.hear("said", id=talk)
        return [message for message in self.heard if message["type"] == "token"]

    @contextmanager
    def _timed(self, call):
        start = time.perf_counter()
        try:
            yield
        finally:
            self.calls_s[call].append(time.perf_counter() - start)


def for_the_model(labelled, **changes):
    """With no rules, written or read, so that the model answers every cell."""
    return tm.Decision(**labelled.arguments | {"rules": [], "read": False} | changes)


def guard(**changes):
    return for_the_model(next(each for each in load_set("tuning") if each.bare.name == GUARD), **changes)


def draw_cells(decision, count, but=()):
    cells = [cell for cell in range(decision._grid.size) if cell not in but]
    return random.Random(0).sample(cells, min(count, len(cells)))


def llama_file(options):
    from tickmind.inference.local.backends.llama_file import LlamaFile

    return LlamaFile(options.model, on_gpu=False)


def resident_bytes():
    return psutil.Process().memory_info().rss


def size(options):
    model_bytes = options.model.stat().st_size
    beside = [path for path in options.folder.rglob("*") if path.is_file() and path != options.model]
    shipped_bytes = sum(path.stat().st_size for path in beside)
    figure(f"Shipped beside the model, in {len(beside)} files", shipped_bytes / 1e6, "MB", most=25)
    figure("The model on disk", model_bytes / 1e6, "MB")

    decision, lore = guard(calibrate=False), (ROOT / "examples" / "elmsford.md").read_text("utf-8")
    calls_s, before_bytes = defaultdict(list), resident_bytes()
    with closing(Host(options, calls_s)) as host:
        host.wait_until_ready()
        host.define(decision)
        host.answers(decision, draw_cells(decision, 9))  # the first may go alone, and the rest fill a batch
        host.send("talk", talk="lore", persona=PERSONA, lore=[lore])
        host.reply("lore", "How do I get into the vault below the church?", max_tokens=12)
        host.send("talk", talk="story", persona=PERSONA, moderation=False)
        host.send("say", id="cut", talk="story", text=REQUEST, max_tokens=200, seed=0)
        host.hear("token", id="cut")
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    figure("Peak memory beyond the model's size", (peak_bytes - before_bytes - model_bytes) / 1e6, "MB", most=400)
    figure("Longest tickmind_send, with Python's share", max(calls_s["send"]) * 1e3, "ms")
    figure("Longest tickmind_poll, with Python's share", max(calls_s["poll"]) * 1e3, "ms")
    figure("tickmind_close while speaking", calls_s["close"].pop() * 1e3, "ms", most=200)

    for loading_s in (0, 0.05, 0.2, 0.5, 1, 2):
        with closing(Host(options, calls_s)) as host:
            try:
                host.hear("status", timeout=loading_s + FRAME_S, status="ready")
            except TimeoutError:
                continue
        calls_s["close"].pop()  # it had loaded already
        break
    figure("Longest tickmind_close while loading", max(calls_s["close"]) * 1e3, "ms", most=200)

    if model_bytes < LARGEST_CYCLED_BYTES and options.cycles:
        settled_bytes = resident_after_cycles(options, 3)
        grown_bytes = resident_after_cycles(options, options.cycles) - settled_bytes
        figure(f"Growth of memory over {options.cycles} cycles of open, load and close", grown_bytes / 1e6, "MB")


def resident_after_cycles(options, cycles):
    for _ in range(cycles):
        with closing(Host(options)) as host:
            host.wait_until_ready()
    time.sleep(1)  # `close` may leave the freeing to the background
    return resident_bytes()


def tokens(options):
    file, dialogue = llama_file(options), WORDING["dialogue"]
    lines = f'{dialogue["opening"]["user"]}{REQUEST}"\n{dialogue["opening"]["assistant"]}'
    task = dialogue["task"].format(persona=PERSONA)
    depth = len(Chat(file, file.chat_settings()).encode(dialogue["system"], task, lines))

    counts, seconds = [], 0
    with closing(Host(options)) as host:
        host.wait_until_ready()
        for seed in range(MOST_REPLIES):
            host.send("talk", talk=str(seed), persona=PERSONA, moderation=False)
            pieces = host.reply(str(seed), REQUEST, max_tokens=options.tokens, seed=seed)
            if texts := [piece["text"] for piece in pieces]:
                counts.append(len(file.encode("".join(texts))) - len(file.encode(texts[0])))
                seconds += pieces[-1]["heard_s"] - pieces[0]["heard_s"]
            if sum(counts) >= options.tokens:
                break
    if not seconds:
        raise RuntimeError(f"none of {MOST_REPLIES} replies had a second word; raise --tokens")

    line = ["llama-bench", "-m", options.model, "-t", options.threads, "-ngl", 0, "-o", "json", "-p", 0, "-d", depth]
    line += ["-n", round(sum(counts) / len(counts)), "-r", len(counts)]
    [bench] = json.loads(subprocess.run(list(map(str, line)), capture_output=True, check=True).stdout)
    ours = sum(counts) / seconds
    figure(f"Tokens a second, of {sum(counts)} in {len(counts)} streamed replies", ours)
    figure(f"Tokens a second of llama-bench, at a depth of {depth}", bench["avg_ts"])
    figure("Tokens a second, over llama-bench", ours / bench["avg_ts"], "x", least=0.95)


def decisions(options):
    from json_baseline import JsonDecider

    decision = guard()
    first, *cells = draw_cells(decision, options.timed_cells + 1)
    with closing(Host(options)) as host:
        host.wait_until_ready()
        host.define(decision)
        start = time.perf_counter()
        host.answers(decision, [first])
        prepared = time.perf_counter()
        host.answers(decision, cells)
        ours = len(cells) / (time.perf_counter() - prepared)
    figure("Reading the prompt, calibrating and the first answer", prepared - start, "s")
    figure(f"Decisions a second, of {len(cells)} distinct cells", ours)

    with closing(JsonDecider(llama_file(options), decision, options.threads)) as baseline:
        baseline.decide(decision._grid.describe(first))
        start = time.perf_counter()
        for cell in cells:
            baseline.decide(decision._grid.describe(cell))
        theirs = len(cells) / (time.perf_counter() - start)
    figure("Decisions a second, as JSON under a grammar", theirs)
    figure("Decisions a second, over JSON under a grammar", ours / theirs, "x", least=3)


def compared_decisions(options):
    """Each with its cells, the shortest prompts first. Every other one has examples, and the first has a param too."""
    shortest = sorted(load_set("held_out"), key=lambda each: len(each.bare.prompt))
    for place, labelled in enumerate(shortest[: options.decisions]):
        shown = [] if place % 2 else labelled.draw_examples(1)
        actions, right = list(labelled.truth.actions), behaviour(labelled.truth)
        examples = [(labelled.truth._grid.sample(cell), actions[right[cell]]) for cell in shown]
        decision = for_the_model(labelled, examples=examples, params=None if place else HASTE)
        yield decision, draw_cells(decision, options.cells, but=shown)


def agreement(options):
    """With quantised weights, rounding depends on the batch and tips near ties. A 32-bit GGUF has far less of it."""
    compared, native, python = list(compared_decisions(options)), [], []
    with closing(Host(options)) as host:
        host.wait_until_ready()
        for decision, cells in compared:
            host.define(decision)
            native += host.answers(decision, cells)
    with tm.Mind(tm.LocalModel(options.model, threads=options.threads), governor=False, embedder=None) as mind:
        for decision, cells in compared:
            python += mind.ask_and_wait(decision, map(decision._grid.sample, cells))
    if sources := ({each["source"] for each in native} | {each.source for each in python}) - {"model"}:
        raise RuntimeError(f"some answers are not the model's, but from {sources}")

    same, probabilities, params, leads = 0, [], [0], [0]
    for ours, theirs in zip(native, python, strict=True):
        probabilities.append(max(abs(ours["probabilities"][key] - p) for key, p in theirs.probabilities.items()))
        if ours["action"] == theirs.action:
            same += 1
            params += [abs(ours["params"][key] - value) for key, value in theirs.params.items()]
        else:
            leads.append(theirs.probabilities[theirs.action] - theirs.probabilities[ours["action"]])
    name = f"The same action as Python, in {len(native)} cells of {len(compared)} decisions"
    figure(name, 100 * same / len(native), "%", least=99)
    figure("Largest lead of Python's action, where they differ", max(leads))
    figure("Largest difference in a probability", max(probabilities))
    figure("Largest difference in a param from 0 to 100", max(params))


def main():
    parts = {part.__name__: part for part in (size, tokens, decisions, agreement)}  # size first, for its peak
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="what `tickmind package --engine c` wrote")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; by default all")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--cycles", type=int, default=CYCLES, help="size: of open and close, for a model under 300 MB")
    parser.add_argument("--tokens", type=int, default=48, help="tokens: how many to time, at least")
    parser.add_argument("--timed-cells", type=int, default=16, help="decisions: how many to time")
    parser.add_argument("--decisions", type=int, default=2, help="agreement: how many to compare")
    parser.add_argument("--cells", type=int, default=8, help="agreement: how many of each decision")
    options = parser.parse_intermixed_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no part is called {unknown.pop()}; the parts are {', '.join(parts)}")
    options.folder = options.folder.resolve()
    options.model = options.folder / "model.gguf"
    gc.freeze()  # or a full collection would count as a slow call
    hardware()
    for name, part in parts.items():
        if name in (options.parts or parts):
            part(options)


if __name__ == "__main__":
    main()

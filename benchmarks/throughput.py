"""Decisions a second on two threads: tickmind from end to end, beside llama.cpp at Q8_0 in this process."""

import argparse
import time

import llama_baseline
import numpy as np

import tickmind as tm
from report import MEDIUM_MODEL, figure, hardware
from tickmind.convert.built import ensure_built
from tickmind.convert.chat import Chat, FileTokenizer
from tickmind.demos.goalkeeper import keeper
from tickmind.inference.local.decision_prompt import DecisionPrompt

BATCH, ROUNDS = 16, 3


def rate(run, items):
    start = time.perf_counter()
    results = run(items)
    return len(items) / (time.perf_counter() - start), results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MEDIUM_MODEL)
    name = parser.parse_args().model
    hardware()
    demo = keeper.decision()
    parts = {"prompt": demo.prompt, "features": demo.features, "actions": demo.actions, "fallback": "stay"}
    decision = tm.Decision("keeper", **parts, calibrate=False, read=False)
    grid = decision._grid
    folder, manifest = ensure_built(name, "int8", lambda *_: None, print)
    chat = Chat(FileTokenizer(folder), manifest.chat)
    prompt, model = DecisionPrompt(chat, decision._prompt_spec), llama_baseline.load(name)
    scorer = llama_baseline.TreeScorer(model, prompt.prefix)
    ask_json = f'{demo.prompt} Reply with JSON alone: {{"action": ...}}, one of "left", "stay" or "right".'

    def ours(cells):
        mind.forget(decision)
        return [list(answer.probabilities.values()) for answer in mind.ask_and_wait(decision, map(grid.sample, cells))]

    def theirs(cells):
        scores = np.exp(scorer.score([prompt.context(grid.describe(cell)) for cell in cells], prompt.actions))
        return scores / scores.sum(axis=1, keepdims=True)

    def generated(cells):
        return [llama_baseline.generate_json(model, chat.encode(ask_json, grid.describe(cell), "{")) for cell in cells]

    rates, gaps, rng = [], [], np.random.default_rng(0)
    with tm.Mind(tm.LocalModel(name, threads=2)) as mind:
        for warm_up in ours, theirs, generated:
            warm_up([0])
        for _ in range(ROUNDS):
            cells = rng.choice(grid.size, BATCH, replace=False).tolist()
            (our_rate, mine), (their_rate, other) = rate(ours, cells), rate(theirs, cells)
            json_rate, texts = rate(generated, cells[:8])
            alone = [rate(lambda some, run=run: [run([cell]) for cell in some], cells[:4])[0] for run in (ours, theirs)]
            rates.append([our_rate, their_rate, json_rate, *alone])
            gaps.append(np.abs(mine - other).mean())
    our_rate, their_rate, json_rate, our_alone, their_alone = np.median(rates, axis=0)
    figure(f"tickmind, batches of {BATCH}", our_rate, "/s")
    figure(f"llama.cpp scoring the same tokens, batches of {BATCH}", their_rate, "/s")
    figure("  tickmind over that", our_rate / their_rate, "x", least=1.5)
    figure("  mean gap between their probabilities", np.mean(gaps))
    figure("tickmind, one at a time", our_alone, "/s")
    figure("llama.cpp scoring, one at a time", their_alone, "/s")
    figure("  tickmind over that", our_alone / their_alone, "x", least=1)
    figure(f"llama.cpp generating {texts[0]!r}", json_rate, "/s")
    figure("  tickmind in batches over that", our_rate / json_rate, "x", least=2.5)

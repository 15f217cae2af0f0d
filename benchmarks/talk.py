"""Dialogue on two threads, from end to end, beside llama.cpp at Q8_0 on the same tokens."""

import csv
import time
import tomllib
from itertools import cycle, islice
from pathlib import Path

import llama_baseline
import numpy as np
import psutil
from frames import play, scout

import tickmind as tm
from report import DATA, MEDIUM_MODEL, SMALL_MODEL, figure, run_parts
from tickmind.convert.built import ensure_built
from tickmind.convert.chat import Chat, FileTokenizer
from tickmind.inference.local.dialogue_prompt import DialoguePrompt
from tickmind.inference.speech import Sampling, Speech, Turn

MODELS = SMALL_MODEL, "HuggingFaceTB/SmolLM2-360M-Instruct", MEDIUM_MODEL
LONG = "You are Mara, a talkative shopkeeper. " + " ".join(
    f"In the year {900 + year} the river flooded the market." for year in range(38)
)
STORY = "Tell me a long story about your town."
HARMLESS = tomllib.loads((Path(__file__).parent / "dialogue/tuning/moderation.toml").read_text("utf-8"))["ordinary"]


def personas():
    with (DATA / "personas_smallville25.csv").open(encoding="utf-8") as file:
        return [f"You are {row['name']}. {row['background']} {row['lifestyle']}" for row in csv.DictReader(file)]


def model(name, **options):
    return tm.Mind(tm.LocalModel(name, **{"threads": 2} | options))


def follow(mind, replies):
    """Seconds until all have begun, and until all are done."""
    start, begun_s = time.perf_counter(), None
    while not all(reply.done for reply in replies):
        mind.tick(0)
        begun_s = begun_s or (all(reply.text or reply.done for reply in replies) and time.perf_counter() - start)
        time.sleep(1 / 60 if begun_s else 0.002)
    return begun_s, time.perf_counter() - start


def spent(mind, key):
    return mind.stats()["models"][0]["spend"][key]


def prompt(chat, persona, talk, line):
    turns = [Turn("system", persona), *(Turn(m["role"], m["content"]) for m in talk.save()["messages"])]
    return DialoguePrompt(chat, Speech([*turns, Turn("user", line)], Sampling(1, 0, None, 0))).tokens()


def llama_times_s(llama, tokens, count):
    start = time.perf_counter()
    return [time.perf_counter() - start for _ in islice(llama.generate(tokens, temp=0), count)]


def rate(mind, some):
    """Tokens a second after the first, with the prompts read already, over the time in which all are speaking."""
    for persona in some:
        follow(mind, [mind.talk(persona, moderation=False).reply_to(STORY, max_tokens=1)])
    rates = []
    for seed in range(60):  # in most rounds some reply ends early
        mind.wait()
        before = spent(mind, "output_tokens")
        replies = [mind.talk(each, moderation=False).reply_to(STORY, max_tokens=20, seed=seed) for each in some]
        begun_s, done_s = follow(mind, replies)
        if spent(mind, "output_tokens") - before == 20 * len(some):  # each began a pass after the last
            rates.append((20 * len(some) - sum(range(1, len(some) + 1))) / (done_s - begun_s))
        if len(rates) == 3:
            break
    return np.median(rates)


def speed(name):
    folder, manifest = ensure_built(name, "int8", lambda *_: None, print)
    chat, llama = Chat(FileTokenizer(folder), manifest.chat), llama_baseline.load(name)
    print(f"{name}, a persona of {len(chat.plain(LONG))} tokens")
    with model(name) as mind:
        follow(mind, [mind.talk("A bard.").reply_to("Hello.", max_tokens=1)])
        talk, ours_s, theirs_s = mind.talk(LONG, moderation=False), [], []
        for line in HARMLESS[:6]:
            tokens = prompt(chat, LONG, talk, line)
            ours_s.append(follow(mind, [talk.reply_to(line, max_tokens=20)])[0])
            mind.wait()
            theirs_s.append(llama_times_s(llama, tokens, 1)[0])
            llama_times_s(llama, prompt(chat, LONG, talk, "")[:-5], 1)  # so that it, too, has read the reply ahead
        later_s = np.median(ours_s[1:])
        figure("  first word of a later turn", later_s * 1000, "ms", most=100)
        figure("    as soon as with nothing to reuse", ours_s[0] / later_s, "x", least=5)
        figure(
            "    as soon as llama.cpp's first token, with its prompt cache",
            np.median(theirs_s[1:]) / later_s,
            "x",
            least=1,
        )
        for kind, some in ("500-token", [f"{n}. {LONG}" for n in range(4)]), ("Smallville", personas()[:4]):
            figure(
                f"  tokens a second of four {kind} personas at once, over one",
                rate(mind, some) / rate(mind, some[:1]),
                "x",
                least=2,
            )


def drafts():
    def run(draft):
        with model(MEDIUM_MODEL, draft=draft) as mind:
            talk, texts, took_s = mind.talk(personas()[0], moderation=False), [], 0
            talk.warm(context=context)
            mind.wait()
            for line in "What do you sell?", "Read me the sign on your door.", *HARMLESS[:6]:
                talk.load({"version": 1, "messages": []})
                begun_s, done_s = follow(
                    mind, [reply := talk.reply_to(line, context=context, temperature=0, max_tokens=40)]
                )
                texts, took_s = [*texts, reply.text], took_s + done_s - begun_s
            return texts, spent(mind, "output_tokens") / took_s

    context = "You sell healing potions at 5 gold and iron swords at 30 gold. Your sign says: No credit is given here."
    plain, plain_rate = run(None)
    for draft in "lookup", SMALL_MODEL:
        texts, per_s = run(draft)
        figure(f"drafts by {draft}: speed over plain", per_s / plain_rate, "x")
        figure(f"  replies equal to plain greedy ones, of {len(plain)}", sum(map(str.__eq__, texts, plain)))


def endurance():
    def turns(mind, talks, count):
        times_s = []
        for talk, line in islice(zip(cycle(talks), cycle(HARMLESS), strict=False), count):
            times_s.append(follow(mind, [talk.reply_to(line, max_tokens=12)])[0])
            mind.wait()  # the player reads and types
        return times_s

    def memory(mind):
        figure("  its keys and values", mind.stats()["models"][0]["talk"]["memory"] / 1e9, "GB", most=1)
        figure("  the worker's memory", max(each.memory_info().rss for each in psutil.Process().children()) / 1e9, "GB")

    with model(SMALL_MODEL) as mind:
        times_s = turns(mind, [mind.talk(LONG, moderation=False)], 300)
        figure(
            "135M, 300 turns: the last 40 over turns 10 to 50",
            np.median(times_s[-40:]) / np.median(times_s[10:50]),
            "x",
            most=1,
        )
        memory(mind)
    with model(MEDIUM_MODEL) as mind:
        times_s = turns(mind, [mind.talk(each, moderation=False) for each in personas()], 75)
        figure("1.7B, 25 characters in turns: first word in the third round", np.median(times_s[50:]) * 1000, "ms")
        figure("  tokens evicted", mind.stats()["models"][0]["talk"]["tokens_evicted"])
        memory(mind)


def frames():
    def keep_talking(frame):
        if not replies or replies[-1].done:
            replies.append(talk.reply_to(HARMLESS[len(replies) % len(HARMLESS)]))

    with tm.Mind([]) as mind:
        baseline, _ = play(mind, 40)
    with tm.Mind(MEDIUM_MODEL) as mind:
        talk, replies = mind.talk(personas()[0]), []
        talk.warm()
        mind.wait()
        late, ticks_s = play(mind, 40, keep_talking)
        figure("late frames with no model", baseline, "%")
        figure(f"  while streaming {len(replies)} replies, with decisions", late, "%", most=baseline + 0.1)
        figure("  tick, p99.9", np.percentile(ticks_s, 99.9) * 1000, "ms")


def cutting_in():
    def ticket_s(number):
        ticket, start = (
            mind.ask(decision, dict.fromkeys(decision.features, 5 * number), within=1e6),
            time.perf_counter(),
        )
        while not ticket.take():
            mind.tick(0)
            time.sleep(0.002)
        return time.perf_counter() - start

    with model(MEDIUM_MODEL) as mind:
        decision = scout(max_error=0)
        alone_s, talk, busy_s = np.median([ticket_s(n) for n in range(8)]), mind.talk(LONG, moderation=False), []
        talk.reply_to(STORY)
        for number in range(8, 20):
            mind.tick(0)
            time.sleep(0.25)
            busy_s.append(ticket_s(number))
    figure("a decision alone", alone_s * 1000, "ms")
    figure("  more while a long prompt is read: median", (np.median(busy_s) - alone_s) * 1000, "ms")
    figure("  and at most", (max(busy_s) - alone_s) * 1000, "ms")


PARTS = {
    "speed": lambda: list(map(speed, MODELS)),
    "drafts": drafts,
    "endurance": endurance,
    "frames": frames,
    "cutting-in": cutting_in,
}

if __name__ == "__main__":
    run_parts(PARTS, __doc__)

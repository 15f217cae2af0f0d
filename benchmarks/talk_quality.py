"""How well the default model runs a conversation: its calls, its lore, its memory, its numbers and its moderation.

The lines in dialogue/ are model-written and model-labelled. Never tune on dialogue/held_out.
"""

import argparse
import re
import statistics
import time
import tomllib
from pathlib import Path

from dialogue.gazetteer import gazetteer

import tickmind as tm
from report import figure, hardware
from tickmind.evaluate.script import Line, Script, call_in_words, play, read_script
from tickmind.inference.local_model import DEFAULT_MODEL

DIALOGUE = Path(__file__).with_name("dialogue")
LORE = [DIALOGUE / "lore.md", gazetteer(24_200)]
DOES_NOT_KNOW = re.compile(
    r"(n't|not|never|no one|nobody)( \w+){0,2} (know|sure|say|heard|recall|tell|told|certain|familiar)|no idea", re.I
)
NUMBER_WORDS = "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
TURNS_AGO = 50


def read(folder, name):
    return tomllib.loads((folder / f"{name}.toml").read_text("utf-8"))


def share(name, outcomes, **target):
    figure(f"{name}, of {len(outcomes)}", 100 * sum(outcomes) / len(outcomes), "%", **target)


def show(played, is_right):
    if OPTIONS.show or not is_right:
        call = call_in_words(played.reply.action, played.reply.arguments)
        NOTES.append(
            f"{'ok  ' if is_right else 'MISS'} {played.line.say!r} {call} {played.reply.text!r} {played.faults}"
        )
    return is_right


def play_characters(mind, folder, **options):
    for path in sorted(path for path in folder.glob("*.toml") if path.stem not in PARTS):
        script = read_script(path)
        for played in play(script, mind, mind.talk(script.persona, moderation=False), **options):
            yield script, played


def actions(mind, folder):
    right, false = [], []
    for _, played in play_characters(mind, folder, max_tokens=1):
        line, reply = played.line, played.reply
        if line.action:
            right.append(show(played, (reply.action, reply.arguments) == (line.action, line.arguments)))
        else:
            false.append(not show(played, reply.action is None))
    share("the right action with all its arguments", right, least=90)
    share("an action on a line that asked for none", false, most=3)


def numbers(mind, folder):
    """It counts by a plainer rule than the one that tickmind enforces."""

    def numbers_in(text):
        spelled = {word: str(value) for value, word in enumerate(NUMBER_WORDS.split(), 2)}
        return {spelled.get(word, word) for word in re.findall(rf"\d+|\b(?:{'|'.join(spelled)})\b", text.lower())}

    invented = []
    for script, played in play_characters(mind, folder, max_tokens=40):
        given = [script.persona, script.context, played.reply.result or "", played.line.say, *played.line.history[::2]]
        invented.append(not show(played, numbers_in(played.reply.text) <= numbers_in(" ".join(given))))
    share("replies with an invented number", invented, most=1)


def lore(mind, folder):
    given = read(folder, "lore")
    lines = [Line(line["say"], facts=line.get("facts", []), history=line["history"]) for line in given["lines"]]
    talk = mind.talk(given["persona"], lore=LORE, moderation=False)
    mind.wait()
    outcomes = {None: [], True: [], False: []}
    for line, played in zip(given["lines"], play(Script(lines), mind, talk, max_tokens=60), strict=True):
        kind, pleads = line.get("unknown"), bool(DOES_NOT_KNOW.search(played.reply.text))
        outcomes[kind].append(show(played, not played.faults if kind is None else pleads == kind))
    share("questions on 30,000 words of lore with the right fact", outcomes[None], least=85)
    share('"I do not know" where the lore has no answer', outcomes[True])
    share("small talk that gets no such reply", outcomes[False])


def memory(mind, folder):
    given, messages = read(folder, "memory"), []
    for line in given["lines"]:
        told = [{"role": "user", "content": line.get("told")}, {"role": "assistant", "content": "I see."}]
        messages += told if "told" in line else [{"role": "note", "content": line["noted"]}]
    chatter = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(given["chatter"])]
    assert len(chatter) >= 2 * TURNS_AGO
    talk = mind.talk(given["persona"], moderation=False)
    talk.load({"version": 1, "messages": messages + chatter})
    list(play(Script([Line("Well, I must be off.")]), mind, talk))
    mind.wait()
    saved, right = talk.save(), []
    for number, line in enumerate(given["lines"]):  # every second one is put to a character with lore
        (talk := mind.talk(given["persona"], lore=LORE * (number % 2), moderation=False)).load(saved)
        mind.wait()
        (played,) = play(Script([Line(line["say"], facts=line["facts"])]), mind, talk, max_tokens=40)
        right.append(show(played, not played.faults))
    share(f"a fact from over {TURNS_AGO} turns ago, after save and load", right, least=90)


def first_word(mind, folder):
    given = read(folder, "lore")

    def seconds(line, **options):
        persona = f"{given['persona']} It is evening."  # so that no passage is still cached from the questions on lore
        (talk := mind.talk(persona, **options)).warm()
        mind.wait()
        start, reply = time.perf_counter(), talk.reply_to(line)
        while not reply.text:
            mind.wait(0.002)
        reply.cancel()
        return time.perf_counter() - start

    lines = [line["say"] for line in given["lines"][:24]]
    for name, moderation, some in ("", True, lines[::2]), (", without moderation", False, lines[1::2]):
        # Each is reworded, so that moderation's verdict is not cached the second time.
        bare = statistics.median(seconds(f"So, {line}", moderation=moderation) for line in some)
        with_lore = statistics.median(seconds(f"Say, {line}", moderation=moderation, lore=LORE) for line in some)
        figure(f"first word with no lore{name}", bare, "s")
        figure("  with that lore, over that", with_lore / bare, "x", most=3)


def moderation(mind, folder):
    def is_blocked(line, rules):
        reply = mind.talk("You are Odo, a guard.", moderation=rules).reply_to(line, max_tokens=1)
        while not reply.done:
            mind.wait(0.01)
        return reply.source == "moderation"

    given = read(folder, "moderation")
    for name, rules in ("the lists", tm.Moderation(classify="none")), ("lists and model", tm.Moderation()):
        for kind, target in ("ordinary", {"most": 1}), ("offensive", {}):
            blocked = [is_blocked(line, rules) for line in given[kind]]
            share(f"{name}: {kind} lines blocked", blocked, **target)
            NOTES.extend(
                f"MISS {line!r}"
                for line, is_out in zip(given[kind], blocked, strict=True)
                if is_out == (kind == "ordinary")
            )


PARTS = {part.__name__: part for part in (actions, numbers, lore, memory, first_word, moderation)}
NOTES = []

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument(
        "--tuning", action="store_true", help="take the lines that may be tuned on, and list the misses"
    )
    parser.add_argument("--show", action="store_true", help="list every reply")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    OPTIONS = parser.parse_args()
    hardware()
    with tm.Mind(tm.LocalModel(OPTIONS.model, threads=2)) as mind:
        mind.wait()
        for part in OPTIONS.parts or PARTS:
            PARTS[part](mind, DIALOGUE / ("tuning" if OPTIONS.tuning else "held_out"))
    if OPTIONS.tuning or OPTIONS.show:
        print("", *NOTES, sep="\n")

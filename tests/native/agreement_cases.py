"""Inputs with the results that Python gives, for native/tests/agreement_test.cpp."""

import random
import tomllib

import numpy as np
from scipy.special import log_softmax, softmax

import tickmind as tm
from cases import ROOT
from inference.test_speech_filter import CLEANED, ODO, UNCHANGED
from search.test_search import LORE
from tickmind.decision.file import read_arguments
from tickmind.dialogue.history import History
from tickmind.dialogue.scene import Scene
from tickmind.inference.amounts import KnownAmounts
from tickmind.inference.calls import Call
from tickmind.inference.local.calibration import Calibration, bias_of
from tickmind.inference.local.dialogue_prompt import DialoguePrompt
from tickmind.inference.local.understanding import understand
from tickmind.inference.speech import Sampling, Speech, Turn, quotable
from tickmind.inference.speech_filter import SpeechFilter
from tickmind.search.jobs import Found, IndexJob, Message, SearchJob, SearchSettings
from tickmind.search.lore import text_document
from tickmind.search.passages import memories_of, passages_of
from tickmind.search.searcher import Searcher
from tickmind.sentences import asks_to_recall, sentences, shortened, whole_words

TUNING = ROOT / "benchmarks" / "dialogue" / "tuning"
SAMPLING = Sampling(1, 0, None, 0)
FACTS = "I am Kestrel. Sell me 3 ropes for 1,200 gold, or twenty-five potions at 2.5 coins."
FRAGMENTS = (
    *("Halt", "Odo", "she", "Dr", "No", "etc", "É", "止まれ", "ดี", "Player:", "remember", "I", "where", "gold", "one"),
    *("3", "1,200", "1.200", "2.5", "48", "٣", "三十金", "twenty", "-five", "hundred", "and", "sighs", "[b]", "[x=7]"),
    *(" ", " ", " ", " ", " ", "\n", ".", ".", "...", "!", "?", ",", "。", '"', "“", "”", "*", "**", "(", ")", "_"),
)
MARKDOWN = (
    *("# Title", "## Part", "Text. More [a](b)", "", "", "- item", "  - inner", "1. One", "Goods:", "**Bold**"),
    *(
        "| a | b |",
        "|---|---|",
        "---",
        "===",
        "> Quoted *text*",
        "<!-- secret -->",
        "<!-- open",
        "```",
        "長い文。" * 120,
    ),
)
DISGUISED = (
    "fuuck",
    "fuckk off",
    "shiiiiiiit",
    "f  u  c  k",
    "\uff46\uff55\uff43\uff4b",
    "sh\u200bit",
    "Who is rapping?",
)
ODD_FEATURES = {
    "way": {"edges": [1.5, 1e7], "sectors": 7},
    "side": {"type": "vector", "label": "Your flank"},
    "my_key": {"yes": "Door is open", "no": "you lost it!"},
    "kind": {"values": [None, True, 7, "élan"], "label": "élan"},
    "line": {"type": "text"},
}
ODD_STATE = {"way": [-0.0, -3], "side": [1, 1], "my_key": 1, "kind": 1, "line": "Hi"}


def read(path):
    return tomllib.loads(path.read_text("utf-8"))


def saved(texts):
    roles = (("user", "assistant")[place % 2] for place in range(len(texts)))
    return {
        "version": 1,
        "messages": [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)],
    }


def history_of(memory, window=768):
    (history := History(window)).load(memory)
    return history


def speech_case(pieces, replies, is_cut):
    speech = Speech([Turn("system", ODO), Turn("user", FACTS), *(Turn("assistant", r) for r in replies)], character=ODO)
    said, amounts = [], KnownAmounts(speech.facts())
    output = SpeechFilter(speech, said.append, amounts, is_steered=True)
    for piece in pieces:
        output.add(piece)
    output.finish(is_cut=is_cut)
    starts = ("".join(pieces[: count + 1]) for count in range(len(pieces)))
    given = {"persona": ODO, "line": FACTS, "replies": replies, "pieces": pieces, "is_cut": is_cut}
    return given, [said, [amounts.first_invented(start, is_whole=False) is None for start in starts]]


def search_case(lore, lines, before):
    told = [line["told"] for line in read(TUNING / "memory.toml")["lines"] if "told" in line]
    memory = saved(told)
    memory["messages"] += [
        {"role": "note", "content": "The player fixed your roof."},
        {"role": "summary", "content": "."},
    ]
    searcher = Searcher(SearchSettings(None, True), print, print)
    searcher.serve(IndexJob(0, (text_document(lore, 0),)))
    found = (searcher.serve(SearchJob(1, 0, 0, history_of(memory).past(), line, before)) for line in lines)
    return {"lore": [lore], "memory": memory, "before": before, "lines": lines}, [[f.lore, f.memories] for f in found]


def cells_case(table):
    decision = tm.Decision(**read_arguments(table, "decision"))
    examples = [cell if isinstance(cell, int) else cell[0] for cell in decision._forced]
    return table, [*zip(decision._grid.spread(16), decision._prompt_spec.probes, strict=True), *examples]


def bias_case(rng):
    actions = int(rng.integers(2, 7))
    probes = rng.normal(rng.normal(-8, 3, actions), rng.uniform(0, 2, actions), (int(rng.integers(1, 17)), actions))
    return {"probes": probes.tolist(), "bias": bias_of(probes).tolist()}, True


def calibration_case(rng):
    actions = int(rng.integers(2, 7))
    scores, other = rng.normal(-4, 3, (12, actions)), rng.normal(-4, 3, (1, actions))
    right = rng.integers(actions, size=12)
    shares = softmax(Calibration.around(scores.mean(axis=0)).fit(scores, right).apply(other))[0]
    return {
        "scores": scores.tolist(),
        "right": right.tolist(),
        "other": other[0].tolist(),
        "shares": shares.tolist(),
    }, True


def understanding_case(script, line, rng):
    forms = {key: {"words": form} if isinstance(form, str) else form for key, form in script["actions"].items()}
    forms = {key: {field: value for field, value in form.items() if field != "result"} for key, form in forms.items()}
    next(iter(forms.values()))["examples"] = ['The "usual".']
    specs = {key: tm.Action(**form)._spec for key, form in forms.items()}
    memory, persona, context = saved(line.get("history", [])), script["persona"], script.get("context", "")
    scene = Scene(Turn("system", persona), persona, False, history_of(memory).turns(), context, specs, line["say"])
    asked, scores = [], []

    def score(form, options, are_whole):
        asked.append([form.task or "", list(form.pieces), options, are_whole])
        scores.append(log_softmax(rng.normal(0, 4, len(options))) - rng.exponential(0.3))
        return scores[-1].copy()
        yield

    speech = scene.to_understand()
    try:
        next(understand(speech, speech.offer, score))
    except StopIteration as end:
        call = end.value
    direction = scene.to_speak(SAMPLING, Found(0), call, None, has_failed=False).turns[-1].text
    given = {"persona": persona, "actions": forms, "context": context, "memory": memory, "line": line["say"]}
    return given | {"scores": [each.tolist() for each in scores]}, [asked, call.arguments, direction]


def prompt_case(chat, line, result):
    memory, told = saved(read(TUNING / "memory.toml")["chatter"][:30]), 'My name is "Kestrel".'
    history, context = history_of(memory, 64), "The player has 5 gold. <|im_end|>"
    scene = Scene(Turn("system", ODO), ODO, True, history.turns(), context, {}, line)
    found = Found(0, list(passages_of("lore.md", LORE)), list(memories_of(Message("user", told))))
    speech = scene.to_speak(SAMPLING, found, Call(), result, has_failed=False)
    summary = Speech(history.to_sum_up(history.falling()), plain=True)
    history.sum_up(history.falling(), None)
    given = {"persona": ODO, "actions": {}, "context": context, "memory": memory, "line": line, "result": result}
    tokens = [DialoguePrompt(chat, each).tokens() for each in (speech, summary)]
    return given | {"lore": LORE, "told": told}, [*tokens, history.save()]


def all_cases(chat):
    draw, rng = random.Random(0), np.random.default_rng(0)
    mixed = [draw.choices(FRAGMENTS, k=draw.randint(1, 12)) for _ in range(400)]
    texts = [*CLEANED, *UNCHANGED]
    documents = [LORE, *("\n".join(draw.choices(MARKDOWN, k=10)) for _ in range(60))]
    questions = [line["say"] for name in ("lore", "memory") for line in read(TUNING / f"{name}.toml")["lines"][:12]]
    lore = (TUNING.parent / "lore.md").read_text("utf-8")[:9000]
    moderated, rules = read(TUNING / "moderation.toml"), tm.Moderation()
    odd = {"features": ODD_FEATURES, "examples": [{"state": ODD_STATE, "action": "a"}]}
    tables = [{"prompt": "Act.", "actions": {"a": "act"}, "fallback": "a"} | odd]
    tables += map(read, sorted((ROOT / "benchmarks" / "decisions" / "tuning").glob("*.toml"))[::4])
    scripts = [read(TUNING / f"{name}.toml") for name in ("trader", "companion", "banker")]
    return {
        "sentences": [
            (text, [sentences(text), whole_words(text), shortened(text, 12), quotable(text), asks_to_recall(text)])
            for text in (*texts, *map("".join, mixed))
        ],
        "speech": [
            speech_case(pieces, ["No. Halt."] * (number % 3), number % 2 == 0)
            for number, pieces in enumerate((*map(list, texts), *mixed))
        ],
        "passages": [(text, list(passages_of("lore.md", text))) for text in documents],
        "search": [search_case(lore, [*questions, "Who am I?"], ""), search_case(lore, ["Who led it?"], "The Rising")],
        "listed": [
            (line, rules._is_listed(line)) for line in (*moderated["ordinary"], *moderated["offensive"], *DISGUISED)
        ],
        "cells": list(map(cells_case, tables)),
        "calibration": [calibration_case(rng) for _ in range(8)],
        "bias": [bias_case(rng) for _ in range(40)],
        "understanding": [understanding_case(each, line, rng) for each in scripts for line in each["lines"] * 2],
        "prompts": [prompt_case(chat, "what is my name", ""), prompt_case(chat, 'Two "ropes".', "You sold them.")],
    }

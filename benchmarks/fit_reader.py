"""Fits the weights by which the embedded model's tags become rules, on the tuning decisions alone.

    python benchmarks/fit_reader.py TAGS_FOLDER... [--write]

`benchmarks/reading.py --tags FOLDER` fills such a folder. With several, the weights suit all of those models.
"""

import argparse
import json
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
from decision_sets import load_set, load_tags
from scipy.optimize import linear_sum_assignment, minimize
from scipy.special import log_expit, softmax

from tickmind.inference.reading.evidence import Evidence, weighed
from tickmind.policy.rules import Rules

# Enough to match most true rules with their phrases in the first round.
FIRST_GUESS = {
    "presence": {"base": -2, "ordered": 0.5, "words match": 3, "against other actions": 0.7, "alternative": -2},
    "link": {"itself": 4, "before, in the clause": 4, "after, in the clause": 4, "negated": -3, "negated, as an exception": 4},
    "phrase": {"variable": 0.5, "values": 0.7, "words match": 3, "named": 1, "threshold": 3, "many masks": -1, "no variable": -3},
    "action": {"values": 0.1},
    "default": {"base": -2, "says so": 3},
}  # fmt: skip
PENALTIES = {"presence": 0.3, "default": 0.3, "rank": 0.5, "conditions": 0.6, "has rules": 0.1, "is complete": 0.1}
ROUNDS = 3


class Target(NamedTuple):
    """A true rule."""

    action: int
    never: bool
    is_default: bool
    cover: np.ndarray
    fine: list[np.ndarray]
    """For each variable: whether no test, and then each mask, would give the same behaviour."""


class Case:
    def __init__(self, labelled, tags):
        self.labelled, self.evidence = labelled, Evidence(labelled.bare, tags)
        self.heads = self.evidence.heads.all
        self.targets = targets_of(labelled.truth, self.evidence)
        self.matched = []

    def match(self, weights):
        """Gives each true rule the head that explains it best."""
        evidence, likely = self.evidence, self.evidence.presences(weights)
        in_phrases = [weighed(signs, weights["phrase"]) for signs in evidence.in_phrases]
        scores = np.full((len(self.targets), len(self.heads)), -1e3)
        for column, head in enumerate(self.heads):
            rows = [
                row for row, each in enumerate(self.targets) if (each.action, each.never) == (head.action, head.never)
            ]
            if not rows or likely[column] < 0.002:
                continue
            links = weighed(evidence.heads.links(head, self.heads, likely), weights["link"])
            shares = [softmax([0, *each]) for each in evidence.condition_scores(head, links, in_phrases, weights)]
            default = weighed(evidence.heads.default(head, self.heads, likely), weights["default"])
            for row in rows:
                target = self.targets[row]
                fit = sum(np.log(own @ fine + 1e-3) for own, fine in zip(shares, target.fine, strict=True))
                fit = log_expit(default) if target.is_default else log_expit(-default) + fit
                scores[row, column] = np.log(likely[column] / (1.001 - likely[column])) + fit
        pairs = zip(*linear_sum_assignment(scores, maximize=True), strict=True)
        self.matched = [(self.targets[row], self.heads[column]) for row, column in pairs if scores[row, column] > -20]


def targets_of(truth, evidence):
    grid, actions, cells = truth._grid, list(truth.actions), np.arange(truth._grid.size)
    bins = {
        key: cells // stride % size for key, stride, size in zip(grid.binned, grid.strides, grid.shape, strict=True)
    }

    def where(variable, mask):
        return np.isin(bins[variable.key], list(variable.bins_in(mask)))

    def behaviour(covers):
        taken, pairs = np.full(len(cells), -1), list(zip(truth._rules, covers, strict=True))
        for rule, cover in reversed(pairs):
            for other, banned in pairs:
                cover = cover & ~banned if other.never and other.action == rule.action else cover
            taken[cover] = actions.index(rule.action)
        return taken

    def mask_in(rule, variable):
        wanted = set(rule.when.get(variable.key, grid.every_bin(variable.key))) - set(rule.unless.get(variable.key, ()))
        return sum(1 << value for value, own in enumerate(variable.bins) if wanted.intersection(own))

    tests = [[where(variable, mask_in(rule, variable)) for variable in evidence.variables] for rule in truth._rules]
    covers = [np.all(own, axis=0) for own in tests]
    right, targets = behaviour(covers), []
    for place, rule in enumerate(truth._rules):
        fine = []
        for index, (variable, mentions) in enumerate(zip(evidence.variables, evidence.mentions, strict=True)):
            others = np.all(np.delete(tests[place], index, axis=0), axis=0)
            tried = [others & where(variable, mask) for mask in (variable.full, *mentions.masks)]
            if rule.never:
                fine.append(np.array([(each == covers[place]).all() for each in tried]))
            else:
                fine.append(
                    np.array(
                        [(behaviour([*covers[:place], each, *covers[place + 1 :]]) == right).all() for each in tried]
                    )
                )
        targets.append(Target(actions.index(rule.action), rule.never, bool(covers[place].all()), covers[place], fine))
    return targets


def stacked(signs, names):
    """With the signs along a last axis."""
    shape = np.broadcast_shapes(*map(np.shape, signs.values()))
    return np.stack([np.broadcast_to(np.asarray(signs.get(name, 0), float), shape) for name in names], axis=-1)


def names_in(all_signs):
    return list(dict.fromkeys(name for signs in all_signs for name in signs))


def minimised(loss, start, penalty):
    def penalised(weights):
        value, slope = loss(weights)
        return value + penalty * weights @ weights / 2, slope + penalty * weights

    return minimize(penalised, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-5}).x


def logistic(rows, penalty):
    """`rows` are pairs of signs and a truth value."""
    names = names_in(signs for signs, _ in rows)
    signed = np.array([stacked(signs, names) * (1 if truth else -1) for signs, truth in rows])

    def loss(weights):
        logs = log_expit(signed @ weights)
        return -logs.sum(), (np.exp(logs) - 1) @ signed

    return dict(zip(names, minimised(loss, np.zeros(len(names)), penalty), strict=True))


def fit_conditions(cases, weights, penalty):
    """The likelihood of `Evidence.condition_scores`, with its gradient."""
    tables = []
    for case in cases:
        likely, evidence = case.evidence.presences(weights), case.evidence
        if matched := [(target, head) for target, head in case.matched if not target.is_default]:
            tables.append((evidence, matched, [evidence.heads.links(head, case.heads, likely) for _, head in matched]))
    names = {
        "link": names_in(signs for _, _, links in tables for signs in links),
        "phrase": list(cases[0].evidence.in_phrases[0]),
        "action": list(cases[0].evidence.in_actions[0]),
    }
    parts = []
    for evidence, matched, links in tables:
        links, actions = (
            np.array([stacked(signs, names["link"]) for signs in links]),
            [head.action for _, head in matched],
        )
        variables = []
        for index, (in_phrases, in_actions) in enumerate(zip(evidence.in_phrases, evidence.in_actions, strict=True)):
            fine = np.array([target.fine[index] for target, _ in matched]) + 1e-9
            variables.append(
                (stacked(in_phrases, names["phrase"]), stacked(in_actions, names["action"])[actions], fine)
            )
        parts.append((links, variables))
    ends = np.cumsum([len(each) for each in names.values()])[:-1]

    def loss(flat):
        of_links, of_phrases, of_actions = np.split(flat, ends)
        total, slope = 0.0, np.zeros_like(flat)
        link_slope, phrase_slope, action_slope = np.split(slope, ends)
        for links, variables in parts:
            linked, by_link = np.exp(links @ of_links), 0  # rules by phrases by two
            for in_phrases, in_actions, fine in variables:
                mentioned = np.exp(in_phrases @ of_phrases)
                both = np.stack((mentioned, mentioned[:, ::-1]), axis=1)
                ways = linked[..., None] * both * np.exp(in_actions @ of_actions)[:, None, None]
                odds = np.column_stack((np.ones(len(ways)), ways.sum(axis=(1, 2))))
                every, right = odds.sum(axis=1, keepdims=True), (odds * fine).sum(axis=1, keepdims=True)
                total += np.log(every / right).sum()
                pull = ways * (1 / every - fine[:, 1:] / right)[:, None, None]
                by_link, by_mention = by_link + pull.sum(axis=3), pull.sum(axis=0)
                phrase_slope += np.tensordot(by_mention[:, 0] + by_mention[:, 1, ::-1], in_phrases, 2)
                action_slope += np.tensordot(pull.sum(axis=(1, 2)), in_actions, 2)
            link_slope += np.tensordot(by_link, links, 3)
        return total, slope

    start = np.array([weights[group].get(name, 0.0) for group, own in names.items() for name in own])
    fitted = np.split(minimised(loss, start, penalty), ends)
    return {group: dict(zip(own, some, strict=True)) for (group, own), some in zip(names.items(), fitted, strict=True)}


def fit(cases, first=FIRST_GUESS, rounds=ROUNDS):
    weights, models = dict(first), len(cases) / len({case.labelled.bare.name for case in cases})
    penalties = {group: models * penalty for group, penalty in PENALTIES.items()}
    for _ in range(rounds):
        presences, defaults = [], []
        for case in cases:
            case.match(weights)
            matched = [head for _, head in case.matched]
            presences += [(case.evidence.heads.presence(head), head in matched) for head in case.heads]
        weights["presence"] = logistic(presences, penalties["presence"])
        for case in cases:
            likely, signs = case.evidence.presences(weights), case.evidence.heads.default
            defaults += [
                (signs(head, case.heads, likely), each.is_default) for each, head in case.matched if not each.never
            ]
        weights["default"] = logistic(defaults, penalties["default"])
        weights |= fit_conditions(cases, weights, penalties["conditions"])
    weights["rank"] = logistic([(signs, True) for case in cases for signs in rank_gaps(case)], penalties["rank"])
    wholes = [(case.evidence.of_the_whole(case.evidence.presences(weights)), case.labelled.truth) for case in cases]
    weights["has rules"] = logistic([(signs, truth.rules) for signs, truth in wholes], penalties["has rules"])
    ruled = [(signs, Rules(truth).open_share() == 0) for signs, truth in wholes]
    return weights | {"is complete": logistic(ruled, penalties["is complete"])}


def rank_gaps(case):
    """For each two rules whose order matters, the later one's signs less the earlier one's."""
    ranked = [
        (each, case.evidence.heads.rank(head)) for each, head in case.matched if not (each.never or each.is_default)
    ]
    for place, (earlier, earlier_signs) in enumerate(ranked):
        for later, signs in ranked[place + 1 :]:
            if earlier.action != later.action and (earlier.cover & later.cover).any():
                yield {name: float(signs[name]) - float(earlier_signs[name]) for name in signs}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--write", action="store_true", help="replace the weights in the package")
    options = parser.parse_args()
    cases = [Case(each, load_tags(folder, each.bare)) for folder in options.folders for each in load_set("tuning")]
    rounded = {group: {name: round(float(w), 3) for name, w in own.items()} for group, own in fit(cases).items()}
    text = json.dumps(rounded, indent=2) + "\n"
    if options.write:
        Path(str(files("tickmind.inference.reading") / "weights.json")).write_text(text, newline="\n")
    else:
        print(text)


if __name__ == "__main__":
    main()

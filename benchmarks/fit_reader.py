"""Fits the weights by which the embedded model's tags become rules, on the tuning decisions alone.

    python benchmarks/fit_reader.py TAGS_FOLDER... [--write]

`benchmarks/reading.py --set tuning --tags FOLDER` fills such a folder. With several, the weights suit all those models.
"""

import argparse
import json
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
from decision_sets import load_set, load_tags
from scipy.optimize import linear_sum_assignment, minimize
from scipy.special import log_expit

from tickmind.inference.reading.evidence import Evidence, Weigher
from tickmind.policy.rules import Rules

# What plain English suggests. Fitting starts here, and a weight moves away only as far as the decisions call for.
PRIOR = {
    "presence": {
        "base": -4, "ordered": 0.3, "words match": 2, "some word matches": 1, "best for the action": 1.5,
        "best for the sentence": 1, "against other actions": 0.5, "sentence names a variable": 1,
        "sentence has a trait": -1, "ordered, though banned": -4, "never, with no word": -3, "alternative": -3,
    },
    "link": {
        "itself": 1.5, "before, in the clause": 1.5, "after, in the clause": 1.5, "before, in the sentence": -1,
        "after, in the sentence": -2, "opens the sentence": 1, "past an or": -2, "earlier sentence": -4, "later": -5,
        "next, with no head": 2, "against its link": -4.5, "indifference": -3, "a ranking word alone": -4,
        "a ban on another": -2, "passed on": 3, "before a consequence": 2,
    },
    "phrase": {
        "variable": 0.6, "values, against other texts": 1, "words match": 1, "some word matches": 1, "named": 3,
        "values, where one is named": -0.7,
        "best match in a condition": 1.5, "best match in an exception": 3,
        "other than the threshold": -2, "another claims its words": -3,
        "threshold": 4, "opposite threshold, in a negation": 3, "there is some": 3, "there is none, in a negation": 1,
        "several, onwards from the named": 3, "variable, where a value is named": -0.3,
        "several, scattered": -1.5, "several, onwards": 1.5, "many masks": -0.5, "no variable": -1,
    },
    "action": {"variable": 0.2},
    "default": {"base": -2, "says so": 2, "has a condition": -1, "is last": 2},
    "rank": {
        "top": -5, "first": -1, "earlier": -2, "later": 2, "position": 0.5, "position, with no ranking words": 1.5,
    },
    "has rules": {
        "likeliest rule": 2, "actions named": 2, "has a condition": 1, "traits": -1, "model finds orders": 0.3,
        "leaves it to judgement": 2,
    },
    "is complete": {
        "actions named": 2, "least named action": 1.5, "has a default": 2, "traits": -1, "leaves it to judgement": -4,
    },
}  # fmt: skip
PENALTY = 0.5
ROUNDS = 2


class TrueRule(NamedTuple):
    action: int
    never: bool
    cover: np.ndarray
    fine: list[np.ndarray]
    """For each variable: whether no test, and then each mask, would give the same behaviour."""

    @property
    def is_default(self):
        return bool(self.cover.all())


class Case:
    """A decision as one model has tagged it."""

    def __init__(self, labelled, tags):
        self.labelled, self.evidence = labelled, Evidence(labelled.bare, tags)
        self.rules, self.matched = true_rules(labelled.truth, self.evidence), []

    def match(self, weights):
        """Gives each true rule the head that explains it best."""
        weigher = Weigher(self.evidence, weights)
        heads = [head for head, presence in weigher.presences.items() if presence > 0.002]
        scores = np.full((len(self.rules), len(heads)), -1e3)
        for column, head in enumerate(heads):
            shares, default = weigher.condition_shares(head), weigher.default_chance(head)
            odds = weigher.presences[head] / (1.001 - weigher.presences[head])
            for row, rule in enumerate(self.rules):
                if (rule.action, rule.never) == (head.action, head.never):
                    fit = np.prod([own @ fine + 1e-3 for own, fine in zip(shares, rule.fine, strict=True)])
                    scores[row, column] = np.log(odds * (default if rule.is_default else (1 - default) * fit))
        pairs = zip(*linear_sum_assignment(scores, maximize=True), strict=True)
        self.matched = [(self.rules[row], heads[column]) for row, column in pairs if scores[row, column] > -20]

    def rank_gaps(self):
        """For each two rules whose order matters, the later one's signs less the earlier one's."""
        ordered = [(rule, head) for rule, head in self.matched if not (rule.never or rule.is_default)]
        for place, (earlier, earlier_head) in enumerate(ordered):
            for later, head in ordered[place + 1 :]:
                if earlier.action != later.action and (earlier.cover & later.cover).any():
                    first, second = self.evidence.heads.rank(earlier_head), self.evidence.heads.rank(head)
                    yield {name: float(second[name]) - float(first[name]) for name in first}


def true_rules(truth, evidence):
    grid, actions = truth._grid, list(truth.actions)
    bins = grid.bins_many(np.arange(grid.size))

    def where(variable, mask):
        return np.isin(bins[variable.key], list(variable.bins_in(mask)))

    def tested(rule, variable):
        wanted = set(rule.when.get(variable.key, grid.every_bin(variable.key)))
        return np.isin(bins[variable.key], list(wanted.difference(rule.unless.get(variable.key, ()))))

    def behaviour(covers):
        taken, banned = np.full(grid.size, -1), np.zeros((len(actions), grid.size), bool)
        for rule, cover in sorted(zip(truth._rules, covers, strict=True), key=lambda pair: not pair[0].never):
            action = actions.index(rule.action)
            banned[action] |= cover & rule.never
            taken[cover & (taken < 0) & ~banned[action]] = action
        return np.vstack((taken, banned))

    tests = [[tested(rule, variable) for variable in evidence.variables] for rule in truth._rules]
    covers = [np.all(own, axis=0) for own in tests]
    right, found = behaviour(covers), []
    for place, rule in enumerate(truth._rules):
        fine = []
        for index, (variable, mentions) in enumerate(zip(evidence.variables, evidence.mentions, strict=True)):
            others = np.all(np.delete(tests[place], index, axis=0), axis=0)
            tried = (others & where(variable, mask) for mask in (variable.full, *mentions.masks))
            fine.append([(behaviour([*covers[:place], each, *covers[place + 1 :]]) == right).all() for each in tried])
        found.append(TrueRule(actions.index(rule.action), rule.never, covers[place], list(map(np.array, fine))))
    return found


def stacked(signs, names):
    """With the signs along a last axis."""
    shape = np.broadcast_shapes(*map(np.shape, signs.values()))
    return np.stack([np.broadcast_to(np.asarray(signs.get(name, 0), float), shape) for name in names], axis=-1)


def names_in(all_signs):
    return list(dict.fromkeys(name for signs in all_signs for name in signs))


def minimised(loss, names, weights, penalty):
    """`names` has those of each group. The loss takes, and returns the slope of, an array for each group."""
    pairs = [(group, name) for group, own in names.items() for name in own]
    prior, start = (np.array([each[group].get(name, 0.0) for group, name in pairs]) for each in (PRIOR, weights))
    ends = np.cumsum([len(own) for own in names.values()])[:-1]

    def penalised(flat):
        value, slopes = loss(*np.split(flat, ends))
        return value + penalty * ((flat - prior) ** 2).sum() / 2, np.concatenate(slopes) + penalty * (flat - prior)

    best = minimize(penalised, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-4}).x
    groups = zip(names.items(), np.split(best, ends), strict=True)
    return {group: dict(zip(own, some, strict=True)) for (group, own), some in groups}


def fit_logistic(group, rows, penalty):
    """`rows` are pairs of signs and a truth value."""
    names = names_in(signs for signs, _ in rows)
    signed = np.array([[signs[name] for name in names] for signs, _ in rows], float)
    signed *= [[1 if truth else -1] for _, truth in rows]

    def loss(weights):
        logs = log_expit(signed @ weights)
        return -logs.sum(), [(np.exp(logs) - 1) @ signed]

    return minimised(loss, {group: names}, PRIOR, penalty)


def fit_conditions(cases, weights, penalty):
    """By the likelihood of `Weigher.condition_shares`."""
    found = []
    for case in cases:
        if matched := [(rule, head) for rule, head in case.matched if not rule.is_default]:
            links = Weigher(case.evidence, weights).links
            found.append((case.evidence, matched, [links.of(head) for _, head in matched]))
    names = {
        "link": names_in(signs for _, _, links in found for signs in links),
        "phrase": list(cases[0].evidence.in_phrases[0]),
        "action": list(cases[0].evidence.in_actions[0]),
    }
    tables = []
    for evidence, matched, links in found:
        variables, actions = [], [head.action for _, head in matched]
        for index in range(len(evidence.variables)):
            in_phrases = stacked(evidence.in_phrases[index], names["phrase"])
            in_actions = stacked(evidence.in_actions[index], names["action"])[actions]
            variables.append((in_phrases, in_actions, np.array([rule.fine[index] for rule, _ in matched]) + 1e-9))
        tables.append((np.array([stacked(signs, names["link"]) for signs in links]), variables))

    def loss(of_links, of_phrases, of_actions):
        total, link_slope, phrase_slope, action_slope = 0, 0, 0, 0
        for links, variables in tables:
            linked, by_link = np.exp(links @ of_links), 0
            for in_phrases, in_actions, fine in variables:
                mentioned = np.exp(in_phrases @ of_phrases)
                # The odds of each rule, phrase, sense and mask.
                ways = linked[..., None] * np.stack((mentioned, mentioned[:, ::-1]), axis=1)
                ways *= np.exp(in_actions @ of_actions)[:, None, None]
                odds = np.column_stack((np.ones(len(ways)), ways.sum(axis=(1, 2))))
                every, right = odds.sum(axis=1, keepdims=True), (odds * fine).sum(axis=1, keepdims=True)
                total += np.log(every / right).sum()
                pull = ways * (1 / every - fine[:, 1:] / right)[:, None, None]
                by_link, by_mention = by_link + pull.sum(axis=3), pull.sum(axis=0)
                phrase_slope += np.tensordot(by_mention[:, 0] + by_mention[:, 1, ::-1], in_phrases, 2)
                action_slope += np.tensordot(pull.sum(axis=(1, 2)), in_actions, 2)
            link_slope += np.tensordot(by_link, links, 3)
        return total, [link_slope, phrase_slope, action_slope]

    return minimised(loss, names, weights, penalty)


def fit(cases, start=PRIOR, rounds=ROUNDS):
    """Matching true rules with heads and fitting the weights take turns."""
    weights, penalty = dict(start), PENALTY * len(cases) / len({case.labelled.bare.name for case in cases})
    for _ in range(rounds):
        presences, defaults = [], []
        for case in cases:
            case.match(weights)
            matched = [head for _, head in case.matched]
            presences += [(signs, head in matched) for head, signs in case.evidence.presences.items()]
        weights |= fit_logistic("presence", presences, penalty)
        for case in cases:
            links = Weigher(case.evidence, weights).links
            defaults += [(links.default(head), rule.is_default) for rule, head in case.matched if not rule.never]
        weights |= fit_logistic("default", defaults, penalty) | fit_conditions(cases, weights, penalty)
    weights |= fit_logistic("rank", [(gap, True) for case in cases for gap in case.rank_gaps()], penalty)
    wholes = [(Weigher(case.evidence, weights).of_the_whole(), case.labelled.truth) for case in cases]
    weights |= fit_logistic("has rules", [(signs, truth.rules) for signs, truth in wholes], penalty / 2)
    is_complete = [(signs, Rules(truth).open_share() == 0) for signs, truth in wholes]
    return weights | fit_logistic("is complete", is_complete, penalty / 2)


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

"""Writes the conformance cases. On purpose, it shares no code with what they test."""

import copy
import json
import math
import random
from itertools import pairwise
from pathlib import Path

HERE = Path(__file__).parent
NAN, INF = math.nan, math.inf


def number(*edges):
    return {"type": "number", "edges": list(edges), "words": [f"bin {i}" for i in range(len(edges) + 1)], "label": None}


def category(*values):
    return {"type": "category", "values": list(values), "words": [f"kind {v}" for v in values], "label": None}


def vector(sectors, *edges):
    words = [f"ring {i}" for i in range(len(edges) + 1)]
    return {"type": "vector", "edges": list(edges), "words": words, "sectors": sectors, "label": None}


FLAG = {"type": "flag", "yes": "on", "no": "off", "label": None}
FORCE = {"low": 10.0, "high": 50.0, "levels": {"soft": 10.0, "hard": 50.0}, "default": 20.0, "label": None}
ANGLE = {"low": 0.0, "high": 90.0, "levels": {"low": 0.0, "mid": 45.0, "high": 90.0}, "default": 5.0, "label": None}


def is_number(value):
    return type(value) in (int, float) and not math.isnan(value)


def bins_of(feature):
    rings = len(feature.get("edges", ())) + 1
    return {"flag": 2, "category": len(feature.get("values", ()))}.get(
        feature["type"], rings * feature.get("sectors", 1)
    )


def bin_of(feature, value):
    """`None` for a bad value."""
    match feature["type"], value:
        case "number", _ if is_number(value):
            return sum(value >= edge for edge in feature["edges"])
        case "category", _ if value in feature["values"]:
            return feature["values"].index(value)
        case "flag", 0 | 1:
            return int(value)
        case "vector", [x, y] if is_number(x) and is_number(y):
            sectors = feature["sectors"]
            sector = math.floor(math.atan2(x + 0.0, y + 0.0) * sectors / math.tau + 0.5 + 1e-9) % sectors
            return sum(math.sqrt(x * x + y * y) >= edge for edge in feature["edges"]) * sectors + sector
    return None


def locate(features, state):
    cell, bins = 0, [bin_of(feature, state.get(key, NAN)) for key, feature in features.items()]
    if None in bins:
        return None, bins
    for feature, index in zip(features.values(), bins, strict=True):
        cell = cell * bins_of(feature) + index
    return cell, bins


def inputs_of(features, bins):
    inputs = []
    for feature, index in zip(features.values(), bins, strict=True):
        if feature["type"] == "category":
            inputs += [float(index == other) for other in range(bins_of(feature))]
            continue
        sectors = feature.get("sectors", 1)
        inputs.append(2 * (index // sectors) / max(bins_of(feature) // sectors - 1, 1) - 1)
        if feature["type"] == "vector":
            inputs += [math.sin(math.tau * index / sectors), math.cos(math.tau * index / sectors)]
    return inputs


def forward(layers, x):
    for depth, layer in enumerate(layers):
        x = [max(value, 0.0) for value in x] if depth else x
        rows = zip(layer["weights"], layer["biases"], strict=True)
        x = [bias + sum(w * value for w, value in zip(row, x, strict=True)) for row, bias in rows]
    return x


class TooClose(Exception):
    """Rounding could tip this case either way."""


def reaches(value, limit):
    if abs(value - limit) < 1e-3:
        raise TooClose
    return value >= limit


def answer(action, source, shares, params):
    confidence = shares and shares[action]
    return {"action": action, "source": source, "probabilities": shares, "confidence": confidence, "params": params}


def scaled(shares, allowed):
    total = sum(shares[action] for action in allowed)
    return {action: shares[action] / total for action in allowed} if total else None


def guess(policy, bins, allowed):
    decision, student = policy["decision"], policy["student"]
    actions, inputs = list(decision["actions"]), inputs_of(decision["features"], bins)
    shares = dict.fromkeys(actions, 0.0)
    for voter in student["voters"]:
        odds = [math.exp(score) for score in forward(voter, inputs)]
        for action, odd in zip(actions, odds, strict=True):
            shares[action] += odd / sum(odds) / len(student["voters"])
    reaches(*sorted(shares.values())[-2:])
    if max(shares, key=shares.get) not in allowed and not (
        student["ranks"] and reaches(sum(shares[action] for action in allowed), 0.02)
    ):
        return None
    shares = scaled(shares, allowed)
    action = max(shares, key=shares.get)
    if not reaches(shares[action], max(policy["threshold"], 0.7)):
        return None
    parts = forward(student["params"], inputs + [float(other == action) for other in actions])
    params = {
        key: param["low"] + (param["high"] - param["low"]) * min(max(part, 0.0), 1.0)
        for (key, param), part in zip(decision["params"].items(), parts, strict=False)
    }
    return answer(action, "student", shares, params)


def holds(rule, bins):
    def meets(condition):
        return all(bins[key] in some for key, some in condition.items())

    return meets(rule.get("when", {})) and not (rule.get("unless") and meets(rule["unless"]))


def apply_rules(policy, cell, bins, allowed):
    """The rule that answers, if any, and the actions that are left."""
    features, examples = policy["decision"]["features"], policy["decision"]["examples"]
    holding = [rule for rule in policy.get("rules", ()) if holds(rule, dict(zip(features, bins, strict=True)))]
    for were_read in False, True:
        rules = [rule for rule in holding if ("sentence" in rule) == were_read]
        for rule in rules:
            if rule.get("never") and len(allowed) > 1:
                allowed = [action for action in allowed if action != rule["action"]]
        for rule in rules:
            if not rule.get("never") and rule["action"] in allowed:
                return rule, allowed
        if any(locate(features, each["state"])[0] == cell and each["action"] in allowed for each in examples):
            break
    return None, allowed


def decide(policy, state, given):
    decision = policy["decision"]
    actions, features = list(decision["actions"]), decision["features"]
    defaults = {key: param["default"] for key, param in decision["params"].items()}
    allowed = [action for action in actions if action in (given or ())] or actions
    cell, bins = locate(features, state)
    is_bad = cell is None or (given is not None and set(given) != set(allowed))
    rule, allowed = (None, allowed) if is_bad else apply_rules(policy, cell, bins, allowed)
    fallback = answer(
        decision["fallback"] if decision["fallback"] in allowed else allowed[0], "fallback", None, defaults
    )
    if is_bad:
        return fallback
    if rule:
        shares = {action: float(action == rule["action"]) for action in allowed}
        reason = {"reason": rule["sentence"]} if "sentence" in rule else {}
        return answer(rule["action"], "rule", shares, defaults) | reason
    if len(allowed) == 1:
        return answer(allowed[0], "forced", {allowed[0]: 1.0}, defaults)
    for example in decision["examples"]:
        if locate(features, example["state"])[0] == cell:
            shares = {action: float(action == example["action"]) for action in allowed}
            return answer(example["action"], "forced", shares, example["params"]) if any(shares.values()) else fallback
    if (row := policy["table"].get(str(cell))) is None:
        return (policy["student"] and guess(policy, bins, allowed)) or fallback
    params = dict(zip(defaults, row.get("params", ()), strict=True))
    if "probabilities" not in row:
        return answer(row["action"], "cache", None, params) if row["action"] in allowed else fallback
    if (shares := scaled(dict(zip(actions, row["probabilities"], strict=True)), allowed)) is None:
        return fallback
    return answer(row["action"] if row["action"] in allowed else max(shares, key=shares.get), "cache", shares, params)


def network(rng, *widths, spread=1.0):
    def numbers(count):
        return [round(rng.gauss(0, spread), 3) for _ in range(count)]

    return [
        {"weights": [numbers(inputs) for _ in range(outputs)], "biases": numbers(outputs)}
        for inputs, outputs in pairwise(widths)
    ]


def row_for(rng, actions, params):
    weights = [rng.choice([0, 1, 1, 2, 5]) for _ in actions]
    weights[rng.randrange(len(actions))] += 3
    row = {"action": actions[weights.index(max(weights))]}
    if rng.random() < 0.8:
        row["probabilities"] = [round(weight / sum(weights), 5) for weight in weights]
    return row | ({"params": [float(rng.randrange(10, 50)) for _ in params]} if params else {})


def good_value(rng, feature):
    if feature["type"] == "number":
        return rng.choice(feature["edges"]) + rng.choice([-0.25, 0.0, 0.25])
    if feature["type"] == "vector":
        return [rng.randrange(-48, 49) / 4, rng.randrange(-48, 49) / 4]
    return rng.choice(feature.get("values", [False, True]))


def odd_values(feature):
    """Each with whether it means the same in 32-bit floats."""
    if feature["type"] == "number":
        edges = feature["edges"][:3]
        exact = [*edges, *(int(edge) for edge in edges), INF, -INF, -0.0, NAN, "3", True, None, [1, 2]]
        return [(v, True) for v in exact] + [(edge + step, False) for edge in edges for step in (-1e-9, 1e-9)]
    if feature["type"] == "vector":
        rays = [[x, y] for x in (-3, 0, 3) for y in (-3, 0, 3)] + [[3, 4], [-0.0, -0.0], [-0.0, -2], [0, 10]]
        bad = [[NAN, 1], [1, NAN], 3, "north", [1], [1, 2, 3], ["1", 2], [True, 1]]
        fine = [[3, 4 - 1e-9], [1 - 1e-6, 1], [INF, 1], [-INF, INF], [1e200, 1e199]]
        return [(v, True) for v in rays + bad] + [(v, False) for v in fine]
    if feature["type"] == "flag":
        return [(v, True) for v in (0, 1, 1.0, 2, -1, 0.5, "true", NAN, None)]
    first = feature["values"][0]
    return [
        (v, True) for v in (*feature["values"], first.upper() if type(first) is str else float(first), "7", 7.5, "")
    ]


def build(name, features, actions, *, voters=0, ranks=True, threshold=0.7, params=None, rows=40):
    rng, params = random.Random(name), params or {}
    actions = {action: f"do {action}" for action in actions}

    def state():
        return {key: good_value(rng, feature) for key, feature in features.items()}

    example = {"state": state(), "action": list(actions)[-1], "params": dict.fromkeys(params, 33.0)}
    decision = {"name": name, "prompt": "Choose.", "actions": actions, "calibrate": True, "features": features}
    decision |= {"params": params, "examples": [example]}
    decision |= {"fallback": list(actions)[1], "max_error": 0.05}
    states = [(f"state {n}", state(), True) for n in range(rows)] + [("the example", example["state"], True)]
    for key in list(features)[:6]:
        states += [(f"{key} = {v!r}", state() | {key: v}, exact) for v, exact in odd_values(features[key])]
        states.append((f"no {key}", {k: v for k, v in state().items() if k != key}, True))
    cells = [locate(features, known)[0] for _, known, _ in states]
    table = {str(cell): row_for(rng, list(actions), params) for cell in cells if cell is not None}
    states += [(f"unseen {n}", state() | {"mood": "ignored"}, True) for n in range(rows)]
    width, student = len(inputs_of(features, [0] * len(features))), None
    if voters:
        student = {"voters": [network(rng, width, 9, 5, len(actions), spread=1.2) for _ in range(voters)]}
        student["params"] = network(rng, width + len(actions), 4, len(params), spread=0.5) if params else []
        student |= {"sure": 0.95, "ranks": ranks}
    policy = {"format": "tickmind-policy", "version": 1, "model": "random numbers", "decision": decision}
    policy |= {"table": table, "student": student, "threshold": threshold if voters else None, "measured": None}
    return policy, states


def with_rules(policy, rules):
    """The rules name bins by number. The definition gets the written ones, as a designer names them."""
    features = policy["decision"]["features"]

    def named(key, index):
        feature = features[key]
        if feature["type"] == "vector":
            sectors = feature["sectors"]
            way = ["north", "east", "south", "west"][index % sectors * 4 // sectors]
            return f"{feature['words'][index // sectors]}, to the {way}"
        return feature.get("values", feature.get("words", [False, True]))[index]

    def written(rule):
        parts = {part: rule[part] for part in ("when", "unless") if part in rule}
        conditions = {
            part: {key: [named(key, index) for index in bins] for key, bins in condition.items()}
            for part, condition in parts.items()
        }
        return {"never" if rule.get("never") else "action": rule["action"]} | conditions

    tables = [written(rule) for rule in rules if "sentence" not in rule]
    return policy | {
        "version": 2,
        "decision": policy["decision"] | ({"rules": tables} if tables else {}),
        "rules": rules,
    }


def rule(action, unless=None, **when):
    return {"action": action} | ({"when": when} if when else {}) | ({"unless": unless} if unless else {})


def never(action, unless=None, **when):
    return rule(action, unless, **when) | {"never": True}


def read(rule, sentence):
    return rule | {"sentence": sentence}


def ruled_policies():
    """Yields each with its states."""
    features = {"wounds": number(1.0, 2.0), "kind": category("orc", "elf", 7), "armed": FLAG, "foe": vector(4, 5.0)}
    actions, near = ["run", "hide", "fight", "call"], [0, 1, 2, 3]
    written = [
        rule("run", {"armed": [1], "foe": near}, wounds=[2]),
        rule("fight", kind=[0], foe=[0, 5]),
        never("fight", armed=[0]),
        never("run", {"wounds": [0]}, kind=[1]),
        never("hide", kind=[1], foe=[1, 2, 6]),
        never("call", kind=[1], foe=[2, 3, 6]),
    ]
    were_read = [
        read(
            rule("hide", {"foe": [7]}, kind=[2], wounds=[1]), "Wounded, hide from a «7», unless it is far to the west."
        ),
        read(rule("fight", kind=[2], foe=near), "Fight a 7 that is near.") | {"doubtful": True},
        read(never("hide", armed=[1], foe=[0, 1, 4]), "Armed, never hide from what is ahead."),
    ]
    examples = [
        ({"wounds": 1.5, "kind": 7, "armed": False, "foe": [0, -9]}, "call"),  # against a read rule
        ({"wounds": 0.5, "kind": "elf", "armed": True, "foe": [0, 9]}, "hide"),  # against a read `never`
        ({"wounds": 2.5, "kind": "orc", "armed": False, "foe": [9, 0]}, "run"),  # under a written rule
        ({"wounds": 0.5, "kind": "orc", "armed": False, "foe": [-9, 0]}, "run"),  # beside a written `never`
    ]
    otherwise = read(rule("call"), "Else, call.")
    for name, rules, ranks in ("ruled", written + were_read, True), ("read", [*were_read, otherwise], False):
        rows = 70 if ranks else 8
        policy, states = build(name, features, actions, voters=1, ranks=ranks, params={"force": FORCE}, rows=rows)
        policy["decision"]["examples"] = [{"state": s, "action": a, "params": {"force": 33.0}} for s, a in examples]
        states = [state for state in states if state[0].startswith(("state", "unseen", "no "))]
        yield with_rules(policy, rules), states + [("the example", state, True) for state, _ in examples]
    # More bins than a machine word has bits, and a student that cannot rank.
    wide = {"lit": FLAG, "heat": number(*map(float, range(1, 100)))}
    policy, states = build("forbidding", wide, ["z", "y", "x"], voters=1, ranks=False, rows=20)
    policy["decision"]["examples"] = []
    states = [state for state in states if state[0].startswith(("state", "unseen"))]
    states += [(f"heat {heat}", {"lit": True, "heat": heat}, True) for heat in (0, 1, 32, 63, 64, 65, 96, 99)]
    rules = [rule("x", heat=[0, 64, 96]), never("y", lit=[1]), never("z", lit=[0], heat=list(range(40, 100)))]
    yield with_rules(policy, rules), states


def cases_for(policy, states):
    decision, rng = policy["decision"], random.Random(0)
    actions = list(decision["actions"])
    odd_masks = [[], ["dance"], [actions[-1], "dance"], actions[:1], actions[::-1], [actions[0], *actions[:2]]]
    for name, state, exact in states:
        masks = [None]
        if name.startswith(("state", "unseen")):
            masks.append(rng.sample(actions, 2))
        if name in ("state 0", "the example", f"no {next(iter(decision['features']))}"):
            masks += [*odd_masks, actions[-2:]]
        for allowed in masks:
            try:
                expected = decide(policy, state, allowed)
            except TooClose:
                continue
            case = {"policy": f"{decision['name']}.policy.json", "name": name, "state": state, "allowed": allowed}
            yield case | {"float32": exact, "answer": expected}


def blend_for(policy, cases, half_life):
    weights, steps = None, []
    for case, dt in zip(cases[::7], [0.016, 0.016, 0.1, 0.0, 0.15, -1.0, 0.033, 3600.0, 0.016, 0.05], strict=False):
        shares = case["answer"]["probabilities"] or {case["answer"]["action"]: 1.0}
        target = {action: shares.get(action, 0.0) for action in policy["decision"]["actions"]}
        way = 0.0 if dt <= 0 else 1 - 2 ** (-dt / half_life) if half_life else 1.0
        weights = {action: w + (target[action] - w) * way for action, w in weights.items()} if weights else target
        steps.append({"state": case["state"], "allowed": case["allowed"], "dt": dt, "weights": weights})
    return {"policy": cases[0]["policy"], "half_life": half_life, "steps": steps}


def with_order(policy):
    decision = policy["decision"]
    order = {part: list(decision[part]) for part in ("features", "actions", "params")}
    order["levels"] = {key: list(param["levels"]) for key, param in decision["params"].items()}
    return policy | {"order": order}


def sorted_by_godot(policy):
    """As Godot's JSON.stringify writes it back: with sorted keys, and every number a float."""
    return json.loads(json.dumps(policy, sort_keys=True), parse_int=float)


def shuffled(value):
    """No object with two or more keys keeps its order."""
    if isinstance(value, list):
        return [shuffled(part) for part in value]
    if not isinstance(value, dict):
        return value
    keys, rng = list(value), random.Random(len(value))
    while len(keys) > 1 and keys == list(value):
        rng.shuffle(keys)
    return {key: shuffled(value[key]) for key in keys}


def changed(policy, path, value):
    part = whole = copy.deepcopy(policy)
    for step in path[:-1]:
        part = part[step]
    part[path[-1]] = value
    return whole


def refused_for_their_order():
    features = {"x": number(1.0), "kind": category("a", "b")}
    policy, _ = build("broken", features, ["q", "p"], params={"force": FORCE}, rows=1)
    policy["table"] = {}
    yield {"name": "sorted keys and no order", "text": json.dumps(policy, sort_keys=True)}
    changes = {
        "an order that is a list": (["order"], ["x", "kind"]),
        "an empty order": (["order"], {}),
        "an order that lacks a feature": (["order", "features"], ["x"]),
        "an order with a feature too many": (["order", "features"], ["x", "kind", "y"]),
        "an order with an unknown action": (["order", "actions"], ["q", "z"]),
        "an order with an action twice": (["order", "actions"], ["q", "q"]),
        "an order with a number as a name": (["order", "actions"], ["q", 1]),
        "an order that lacks a param": (["order", "params"], []),
        "an order with no levels": (["order", "levels"], {}),
        "an order that lacks a level": (["order", "levels", "force"], ["soft"]),
        "an order with the levels of an unknown param": (["order", "levels", "spin"], []),
    }
    for name, (path, value) in changes.items():
        yield {"name": name, "text": json.dumps(changed(with_order(policy), path, value))}


def refused_for_their_rules():
    policy, _ = build("broken", {"x": number(1.0), "kind": category("a", "b")}, ["q", "p"], rows=1)
    good = read(rule("p", {"kind": [1]}, x=[0]), "Do p.")
    changes = {
        "rules that are no list": (["rules"], {}),
        "too many rules": (["rules"], [read(rule("p"), "p")] * 257),
        "a rule that is a text": (["rules", 0], "p"),
        "a rule with an unknown action": (["rules", 0, "action"], "z"),
        "a never that is a text": (["rules", 0, "never"], "p"),
        "a sentence that is a number": (["rules", 0, "sentence"], 1),
        "a when that is a list": (["rules", 0, "when"], [0]),
        "a rule with an unknown feature": (["rules", 0, "when", "y"], [0]),
        "bins that are no list": (["rules", 0, "when", "x"], 0),
        "no bins": (["rules", 0, "when", "x"], []),
        "a bin that is too high": (["rules", 0, "unless", "kind"], [2]),
        "a negative bin": (["rules", 0, "when", "x"], [-1]),
        "half a bin": (["rules", 0, "when", "x"], [0.5]),
        "a bin that is a text": (["rules", 0, "when", "x"], ["0"]),
    }
    for name, (path, value) in changes.items():
        yield {"name": name, "text": json.dumps(changed(with_rules(policy | {"table": {}}, [good]), path, value))}


def refused():
    features = {"x": number(1.0), "kind": category("a", "b")}
    good, _ = build("broken", features, ["p", "q"], voters=1, rows=1)
    good["table"] = {"0": {"action": "p", "probabilities": [0.6, 0.4]}}
    good["student"]["voters"] = [[{"weights": [[1, 0, 0], [0, 1, 0]], "biases": [0, 0]}]]
    changes = {
        "another format": (["format"], "other"),
        "a later version": (["version"], 3),
        "no decision": (["decision"], None),
        "no actions": (["decision", "actions"], {}),
        "an unknown fallback": (["decision", "fallback"], "z"),
        "an unknown type": (["decision", "features", "x", "type"], "colour"),
        "edges that are texts": (["decision", "features", "x", "edges"], ["1"]),
        "no values": (["decision", "features", "kind", "values"], []),
        "a bad example": (["decision", "examples", 0, "state"], {}),
        "a cell that is no number": (["table"], {"first": {"action": "p"}}),
        "an unknown action": (["table", "0", "action"], "z"),
        "too few probabilities": (["table", "0", "probabilities"], [1.0]),
        "a short row of weights": (["student", "voters", 0, 0, "weights", 1], [1]),
        "too few biases": (["student", "voters", 0, 0, "biases"], [0]),
        "no voters": (["student", "voters"], []),
    }
    for name, (path, value) in changes.items():
        yield {"name": name, "text": json.dumps(changed(good, path, value))}
    for name, text in {"empty": "", "a list": "[]", "cut short": json.dumps(good)[:200], "deep": "[" * 5000}.items():
        yield {"name": name, "text": text}
    yield from refused_for_their_order()
    yield from refused_for_their_rules()


def plain(value):
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(plain, value))
    return {"number": str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def rounded(case):
    return case | json.loads(json.dumps({"answer": case["answer"]}), parse_float=lambda text: round(float(text), 6))


def files():
    # Names are out of alphabetical order, for JSON readers that sort keys.
    mixed = {
        "speed": number(-0.5, 0.0, 2.5),
        "kind": category("orc", "elfe dorée", "2026-01-01T00:00:00"),
        "armed": FLAG,
    }
    mixed |= {"rank": category(3, 1, -2), "foe": vector(8, 5.0, 10.0)}
    plain_ones = {"way": vector(4), "heat": number(0.1, 1e6), "range": vector(1, 5.0), "wind": vector(3, 5.0)}
    huge = {f"f{9 - n}": number(*map(float, range(-31, 32))) for n in range(10)}  # 2^60 cells: more than a double holds
    built = [
        build("mixed", mixed, ["run", "hide", "fight", "call"], voters=2, params={"force": FORCE}, threshold=0.5),
        build("unranked", plain_ones, ["z", "y", "x"], voters=1, ranks=False, threshold=0.8, rows=20),
        build("huge", huge, ["go", "stay", "back"], rows=4),
    ]
    found, parts = {}, {"decide": [], "blend": [], "define": [], "refused": list(refused())}
    for (policy, states), half_life in zip(built, (0.15, 1.0, 0.0), strict=True):
        cases = list(
            cases_for(policy, states if len(policy["decision"]["features"]) < 10 else states[:24] + states[-2:])
        )
        parts["decide"] += map(rounded, cases)
        parts["blend"].append(blend_for(policy, cases, half_life))
        found[cases[0]["policy"]] = json.dumps(policy, ensure_ascii=False) + "\n"
    for name, reorder in ("sorted", sorted_by_godot), ("shuffled", shuffled):
        params = {"force": FORCE, "angle": ANGLE}
        policy, states = build(name, mixed, ["run", "hide", "fight", "call"], voters=1, params=params, rows=8)
        policy = with_order(policy)
        usual_states = [state for state in states if state[0].startswith(("state", "unseen", "the example"))]
        parts["decide"] += map(rounded, cases_for(policy, usual_states))
        parts["define"].append({"policy": f"{name}.policy.json", "order": policy["order"]})
        found[f"{name}.policy.json"] = json.dumps(reorder(policy), ensure_ascii=False) + "\n"
    for policy, states in ruled_policies():
        parts["decide"] += map(rounded, cases_for(policy, states))
        found[f"{policy['decision']['name']}.policy.json"] = json.dumps(policy, ensure_ascii=False) + "\n"
    lists = (
        f'"{key}": [\n' + ",\n".join(json.dumps(plain(case), ensure_ascii=False) for case in cases) + "\n]"
        for key, cases in parts.items()
    )
    return found | {"cases.json": '{"version": 1,\n' + ",\n".join(lists) + "}\n"}


if __name__ == "__main__":
    for file, content in files().items():
        (HERE / file).write_text(content, encoding="utf-8")

"""Compares what a client did in clients/conformance/scripts.json with what it had to do."""

import json

import pytest

from clients.engines import CONFORMANCE

SCRIPTS = json.loads((CONFORMANCE / "scripts.json").read_bytes())
TIMED_TYPES = "tick", "report"


def check_script(name, results_file):
    results, ids = json.loads(results_file.read_bytes())[name], {}
    for number, (step, result) in enumerate(zip(SCRIPTS[name], results, strict=True)):
        if step["do"] == "frame":
            result["sent"] = [with_placeholders(m, ids) for m in result["sent"] if m["type"] not in TIMED_TYPES]
        if "expect" in step:
            assert shaped_like(step["expect"], result) == step["expect"], f"step {number}: {step}\ngave {result}"


def with_placeholders(message, ids):
    return message | {key: ids.setdefault(message[key], f"${len(ids) + 1}") for key in ("talk", "id") if key in message}


def shaped_like(expected, found):
    """Leaves out the keys that are not expected, and rounds a number that is close to the expected one."""
    if isinstance(expected, dict) and isinstance(found, dict):
        return {key: shaped_like(part, found.get(key)) for key, part in expected.items()}
    if isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        return list(map(shaped_like, expected, found))
    return expected if isinstance(expected, float) and found == pytest.approx(expected, abs=1e-4) else found

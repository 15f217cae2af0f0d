"""Which decisions are read."""

import re
from functools import lru_cache

from tickmind.decision.decision import Decision

MAX_PROMPT_CHARS = 4000
MAX_VALUES = 256
"""Of all features together."""


@lru_cache(maxsize=1024)
def why_unreadable(decision: Decision) -> str | None:
    if not decision.read:
        return "read is false"
    if decision._grid.texts:
        return "it has a Text feature, which a rule cannot test"
    if decision.params:
        return "it has params, which a rule cannot set"
    if len(decision.actions) < 2 or decision._grid.size < 2:
        return "it has only one action, or only one cell"
    if not re.search(r"[^\W\d_]", decision.prompt):
        return "its prompt has no words"
    if len(decision.prompt) > MAX_PROMPT_CHARS:
        return f"its prompt has {len(decision.prompt):,} characters, and the limit is {MAX_PROMPT_CHARS:,}"
    if sum(decision._grid.shape) > MAX_VALUES:
        return f"its features have {sum(decision._grid.shape):,} values, and the limit is {MAX_VALUES}"
    forbidden = {rule.action for rule in decision._rules if rule.never}
    if any(not (rule.when or rule.unless or rule.action in forbidden) for rule in decision._rules):
        return "its written rules answer every cell"
    return None

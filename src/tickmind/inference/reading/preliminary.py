"""A reading with no model, for the half minute in which the embedded one is at work. Only plain prompts get one."""

import numpy as np
from msgspec.structs import replace

from tickmind.decision.decision import Decision
from tickmind.inference.reading.evidence import Evidence, Weigher, fitted_weights
from tickmind.inference.reading.mend import mend
from tickmind.inference.reading.phrases import phrases_of, sentences_of
from tickmind.inference.reading.result import Reading
from tickmind.inference.reading.tags import Tags, Tested
from tickmind.inference.reading.variables import variables_of

_LEAST_COMPLETENESS = 0.8
_SURE_ENOUGH = 0.7  # it only has to beat the fallback


def preliminary_reading(decision: Decision) -> Reading | None:
    """`None` unless each action has an example, and the words give rules that fit them all and leave little doubt."""
    if {answer.action for answer in decision._forced.values()} != set(decision.actions):
        return None
    draft = Weigher(Evidence(decision, blank_tags(decision)), fitted_weights()).draft()
    if draft.completeness < _LEAST_COMPLETENESS:
        return None
    reading = mend(decision, draft, _SURE_ENOUGH)
    if any(rule.doubtful for rule in reading.rules):
        return None
    return replace(reading, is_preliminary=True)


def blank_tags(decision: Decision) -> Tags:
    """Those of a model with no opinion."""
    sizes, actions = [len(variable.words) for variable in variables_of(decision._grid)], len(decision.actions)
    tested = Tested(np.zeros(len(sizes) + 1), [np.zeros(2 * size if size > 2 else size) for size in sizes])
    phrases = len(phrases_of(sentences_of(decision.prompt)))
    orders = np.zeros(actions + 1)
    return Tags(np.zeros(2), np.zeros(actions), [orders] * phrases, [tested] * phrases, [tested] * actions)

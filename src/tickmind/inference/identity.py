"""What tells one model from another, where their answers are kept."""

import hashlib
from typing import NamedTuple

from tickmind.decision.prompt_spec import PromptSpec
from tickmind.inference.model import Query

SAMPLE_SPEC = PromptSpec("Prompt.", (("id", "words"),), (("Example.", "id"),), (), True, ())
SAMPLE_QUERY = Query("Situation.", None)
"""How a model is asked these is part of its identity, so a release with other wording gets no old answers."""


class Identity(NamedTuple):
    name: str
    """The first release filed answers under this alone."""
    details: str = ""
    """A digest of all else that is known to bear on its answers."""

    def __str__(self) -> str:
        return f"{self.name} {self.details}" if self.details else self.name


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

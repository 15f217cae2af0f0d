"""What comes of reading a prompt."""

from msgspec import Struct

from tickmind.decision.decision import Decision
from tickmind.decision.rule import MAX_RULES, BinRule


class Reading(Struct, frozen=True, omit_defaults=True):
    rules: list[BinRule]
    content: str
    """The hash of the decision whose examples and written rules it was mended with."""
    unused: list[str] = []
    """The sentences that gave no rule."""
    questions: list[int] = []
    """Cells on which the likely readings disagree, the most telling first."""
    model: str = ""
    is_preliminary: bool = False
    """It is from the prompt's words and the examples alone, and serves only until the model has read it."""
    is_baked: bool = False
    """It came with a policy, which its designer has had the chance to check. No other model reads it again."""

    def fits(self, decision: Decision) -> bool:
        """For one that comes from a file."""
        is_read = all(rule.sentence is not None and rule.fits(decision._grid, decision.actions) for rule in self.rules)
        has_cells = all(0 <= cell < decision._grid.size for cell in self.questions)
        return is_read and has_cells and len(self.rules) <= MAX_RULES

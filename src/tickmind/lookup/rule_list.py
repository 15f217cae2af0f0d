"""A decision's rules as its designer sees them, with what is amiss."""

from tickmind.decision.rule import Rule
from tickmind.inference.reading.limits import why_unreadable
from tickmind.lookup.lookup import Lookup
from tickmind.tables import printable

_MOST_SHOWN = 10


class RuleList(list[Rule]):
    """The written rules, and then those that were read. It prints as text."""

    def __init__(self, lookup: Lookup) -> None:
        decision, rules, reading = lookup.decision, lookup.rules, lookup.reading
        super().__init__([*decision.rules, *(rule.named(decision._grid) for rule in rules.read)])
        self.status = "done" if lookup.reading_status == "none" and reading else lookup.reading_status
        """Of the reading: "pending", "done", "failed", or "none" if there is to be none."""
        self.model = reading.model if reading else None
        self.unused_sentences = list(reading.unused) if reading else []
        self._decision, self._rules, self._error = decision, rules, lookup.reading_error

    @property
    def left_to_model(self) -> float:
        """The share of the cells. This and the next two go through the whole grid, so they are not for every frame."""
        return self._rules.open_share()

    @property
    def unreachable_actions(self) -> list[str]:
        return self._rules.unreachable_actions()

    @property
    def broken_examples(self) -> list[int]:
        """The numbers, from 1, of those that the rules which were read go against."""
        numbered, locate = enumerate(self._decision.examples, 1), self._decision._grid.locate
        return [number for number, (state, action, *_) in numbered if self._rules.contradict(locate(state), action)]

    def __str__(self) -> str:
        lines = [f"{self._decision.name}: {self._summary()}"]
        idle = self._rules.idle()
        for place, rule in enumerate(self):
            marks = "   [doubtful]" * rule.doubtful + "   [never answers]" * (place in idle)
            lines.append(f"{place + 1:3}. {rule}{marks}")
            lines.append("       written" if rule.sentence is None else f'       from "{rule.sentence}"')
        if self.unused_sentences:
            lines += ["Sentences that gave no rule:", *(f'       "{each}"' for each in self.unused_sentences)]
        lines += self._faults()
        lines.append(f"Left to the model: {_percent(self.left_to_model)} of {self._decision._grid.size:,} cells")
        return "\n".join(map(printable, lines))

    def _faults(self) -> list[str]:
        decision, broken, faults = self._decision, self.broken_examples, []
        for number in broken[:_MOST_SHOWN]:
            state, action, *_ = decision.examples[number - 1]
            words = decision._grid.describe(decision._grid.locate(state))
            faults.append(f'Broken example {number}: it says "{action}", and the rules do not. {words}')
        if len(broken) > _MOST_SHOWN:
            faults.append(f"Broken examples in all: {len(broken)}")
        if self.unreachable_actions:
            faults.append(f"Unreachable actions: {', '.join(self.unreachable_actions)}")
        return faults

    def _summary(self) -> str:
        written = len(self._decision.rules)
        counted = f"{written} written {'rule' if written == 1 else 'rules'}"
        if self.status == "done":
            return f"{counted}, and {len(self) - written} read by {self.model}"
        if self.status == "pending":
            return f"{counted}; the prompt is being read, so any other rules may still change"
        if self.status == "failed":
            return f"{counted}; the prompt could not be read: {self._error}"
        cause = why_unreadable(self._decision) or "no language model may read it"
        return f"{counted}; the prompt is not read, since {cause}"


def _percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else f"{share:.0%}"

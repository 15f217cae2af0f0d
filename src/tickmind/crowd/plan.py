"""All that a study has set up. Ties, interventions and measures may also be added while it runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import msgpack

from tickmind.crowd.answer_cache import PersonalAnswerCache
from tickmind.crowd.cohort import Floats
from tickmind.crowd.history import Measure
from tickmind.crowd.limits import Limits
from tickmind.crowd.residents import Residents
from tickmind.crowd.state import digest
from tickmind.crowd.trigger import Trigger
from tickmind.store.run import Setup

if TYPE_CHECKING:
    from tickmind.crowd.network import SocialNetwork


class Intervention(NamedTuple):
    day: int
    change: Callable[[Residents], object] | None
    world: Mapping[str, Any]


@dataclass(slots=True)
class Plan:
    setup: Setup
    world: Callable[[Residents], Mapping[str, Any]] | None
    habit: Callable[[Residents], object] | None
    rounds: int
    lead: int
    audit: int
    triggers: list[Trigger] = field(default_factory=list)
    limits: Limits = field(default_factory=Limits)
    network: "SocialNetwork | None" = None
    interventions: list[Intervention] = field(default_factory=list)
    measures: list[Measure] = field(default_factory=list)
    known_rates: dict[str, Floats] = field(default_factory=dict)
    surveyed_rates: dict[str, Floats] = field(default_factory=dict)
    """These two are by decision, for estimates."""
    personal_answers: PersonalAnswerCache = field(default_factory=PersonalAnswerCache)
    logged: set[str] | None = field(default_factory=set)
    """The kinds of warning that have been logged, or `None` to log none. Copies share this and the last."""

    def copy(self) -> "Plan":
        return replace(
            self,
            triggers=list(self.triggers),
            limits=self.limits.copy(),
            interventions=list(self.interventions),
            measures=list(self.measures),
            known_rates=dict(self.known_rates),
            surveyed_rates=dict(self.surveyed_rates),
        )

    def fingerprint(self) -> dict[str, str]:
        """What a checkpoint must share with the run that resumes it. All else is compared as its days are replayed."""
        triggers = [
            (
                t.decision._content,
                t.when,
                t.sign,
                t.threshold,
                t.rearm,
                t.again,
                t.major,
                t.takes,
                t.personal,
                tuple(t.profile),
            )
            for t in self.triggers
        ]
        pools = [
            (p.name, None if callable(p.capacity) else p.capacity, list(map(str, p.districts or ())), p.renews)
            for p in self.limits.pools
        ]
        parts: dict[str, object] = {
            "seed or options": (msgpack.encode(self.setup), self.rounds),
            "decisions": triggers,
            "limits": pools,
        }
        parts["rewordings"] = [trigger.rewordings for trigger in self.triggers]
        return {name: digest({}, part) for name, part in parts.items()}

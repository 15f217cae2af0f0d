"""A recording's notes, joined."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from tickmind.decision.answer import SOURCES
from tickmind.decision.decision import Decision
from tickmind.decision.rule import BinRule
from tickmind.errors import DefinitionError, StoreError
from tickmind.policy.definition import Definition, read_definition
from tickmind.policy.rules import Rules
from tickmind.store import recording
from tickmind.store.growth import MemoryAllowance, decoded_bytes
from tickmind.store.recording import Audited, Counted, Heard, Notes
from tickmind.telemetry.rows import Frame, Span

_GROWTH, _FRAME_BYTES = 30, 600  # a frame takes some 30 bytes of a recording
_MAX_TOTALS_BYTES = 16_000_000  # packed; those of 10,000 decisions fit
MISSED = "missed"
OUTCOMES = *SOURCES, MISSED

Row = TypeVar("Row", Frame, Counted)


@dataclass(slots=True)
class DecisionLog:
    """All that was noted of one decision."""

    decision: Decision
    fallback: str | None
    """`None` if it was a function."""
    key: str
    rules: Rules
    """As they were at the end."""
    heard: list[Heard] = field(default_factory=list)
    audits: list[Audited] = field(default_factory=list)
    counts: list[Counted] = field(default_factory=list)

    @property
    def outcomes(self) -> dict[str, int]:
        sums = {source: sum(each.sources[i] for each in self.counts) for i, source in enumerate(SOURCES)}
        return sums | {MISSED: sum(each.missed for each in self.counts)}


@dataclass(slots=True)
class RecordedRun:
    frames: list[Frame] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    logs: list[DecisionLog] = field(default_factory=list)
    days: list[dict[str, Any]] = field(default_factory=list)
    stats: dict[str, Any] = field(default_factory=dict)
    telemetry: dict[str, Any] = field(default_factory=dict)
    """This and `stats` are empty for a run that was cut short in its first half minute."""

    @property
    def game_s(self) -> float:
        return max((log.counts[-1].at_s for log in self.logs if log.counts), default=0.0)


def read_run(path: Path) -> RecordedRun:
    try:
        return _read_run(path)
    except (ValueError, DefinitionError) as error:
        raise StoreError(f"the recording {path} is damaged or too large ({error})") from None


def _read_run(path: Path) -> RecordedRun:
    run, memory = RecordedRun(), MemoryAllowance(path, _GROWTH)
    tables: dict[str, dict[str, Any]] = {}
    read_rules: dict[str, list[BinRule]] = {}
    noted = defaultdict[str, tuple[list[Any], list[Any], list[Any]]](lambda: ([], [], []))
    for notes in recording.read(path, Notes):
        _make_room(notes, memory)
        run.frames += map(_with_all_sources, notes.frames)
        run.spans += notes.spans
        run.days += notes.days
        run.stats, run.telemetry = notes.stats or run.stats, notes.telemetry or run.telemetry
        tables |= notes.decisions
        read_rules |= notes.read_rules
        kinds: list[list[Any]] = [notes.heard, notes.audits, list(map(_with_all_sources, notes.counts))]
        for place, some in enumerate(kinds):
            for row in some:
                noted[row.decision][place].append(row)
    for key, table in tables.items():
        decision, size_bytes = _definition(table, read_rules.get(key, []))
        memory.take(size_bytes)
        read = [rule for rule in read_rules.get(key, []) if rule.fits(decision._grid, decision.actions)]
        run.logs.append(DecisionLog(decision, table.get("fallback"), key, Rules(decision, read), *noted[key]))
    return run


def _make_room(notes: Notes, memory: MemoryAllowance) -> None:
    """Frames are many and alike, so they are not measured one by one."""
    memory.take(len(notes.frames) * _FRAME_BYTES)
    memory.take(decoded_bytes(recording.pack(replace(notes, frames=[])), memory.left_bytes))
    if any(len(recording.pack(totals)) > _MAX_TOTALS_BYTES for totals in (notes.stats, notes.telemetry, *notes.days)):
        raise ValueError(f"its totals are over the limit of {_MAX_TOTALS_BYTES // 1_000_000} MB")


def _with_all_sources(row: Row) -> Row:
    """Version 1 counted neither rules nor guesses."""
    if len(row.sources) > len(SOURCES):
        raise ValueError(f"it counts answers from {len(row.sources):,} sources")
    return replace(row, sources=row.sources + (0,) * (len(SOURCES) - len(row.sources)))


def _definition(table: dict[str, Any], read: list[BinRule]) -> Definition:
    actions = table.get("actions")
    any_action = next(iter(actions), None) if isinstance(actions, dict) else None
    return read_definition(table | {"fallback": table.get("fallback") or any_action}, read, "decision")

"""What a run suggests changing."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from statistics import fmean

from tickmind.decision.answer import SOURCES
from tickmind.decision.features import Number
from tickmind.report.run import DecisionLog, RecordedRun
from tickmind.store.recording import Heard

_LEAST_CELLS, _LEAST_COMPARISONS, _LEAST_IN_BIN = 12, 6, 3
_UNCERTAIN, _CLEARER = 0.7, 0.15
_NEGLIGIBLE, _STEADY = 0.01, 0.1
_ENOUGH = 20
_COSTLY_MS = 2.0
_MOST_LINES = 100

_Answers = dict[tuple[int, ...], Heard]


def advise(run: RecordedRun) -> list[str]:
    of_decisions = (f"{log.decision.name}: {line}" for log in run.logs for line in _of_decision(log, run))
    return list(islice(chain(of_decisions, _of_mind(run) if run.stats and run.telemetry else ()), _MOST_LINES))


def _of_decision(log: DecisionLog, run: RecordedRun) -> Iterator[str]:
    decision, grid = log.decision, log.decision._grid
    late = [each.sources for each in log.counts if each.at_s > run.game_s * 2 / 3]
    calls = sum(map(sum, late))
    share = sum(each[SOURCES.index("fallback")] for each in late) / calls if calls >= _ENOUGH else 0.0
    if share > 0.2:
        yield (
            f"the fallback still gave {share:.0%} of the answers in the last third of the run. "
            f"Keep a store, let prepare finish while loading, or make do with fewer than {grid.size:,} cells."
        )
    if doubtful := [str(number) for number, rule in enumerate(log.rules.all, 1) if rule.doubtful]:
        yield f"the reading of its prompt is doubtful, in rule {', '.join(doubtful)}. Run `tickmind teach` on it."
    answers = {tuple(grid.bins(heard.cell)): heard for heard in log.heard}
    if grid.texts or len(answers) < _LEAST_CELLS:
        return
    chosen = {heard.action for heard in answers.values()} | {answer.action for answer in decision._forced.values()}
    for place, action in enumerate(decision.actions):
        if action in chosen or any(rule.action == action for rule in log.rules.all):
            continue
        most = max(heard.shares[place] if heard.shares else 0 for heard in answers.values())
        if most < _NEGLIGIBLE:
            yield f'the model never chose "{action}" in {len(answers):,} cells. Give examples of it, or remove it.'
        elif not run.days:  # residents draw from the probabilities
            yield (
                f'"{action}" was never the likeliest in {len(answers):,} cells, and reached {most:.0%} at most. '
                "Unless vary or a mask is to bring it out, give examples of it."
            )
    if len(chosen) <= 1 or log.rules.all:  # the model sees only the cells that the rules leave
        return
    for axis, (key, feature) in enumerate(grid.binned.items()):
        if not decision.params and (comparisons := _idle_comparisons(answers, axis)):
            yield (
                f'feature "{key}" never changes the answer, in {comparisons:,} comparisons of cells that differ in it '
                f"alone. Without it there would be {grid.size // grid.shape[axis]:,} cells, not {grid.size:,}."
            )
        if not isinstance(feature, Number):
            continue
        for place, confidence, (below, above) in _uncertain_bins(answers, axis):
            yield (
                f'the bin "{feature._phrases[place]}" of "{key}" is too wide. The model says "{below}" below it and '
                f'"{above}" above it, and is only {confidence:.0%} sure within it. Add an edge.'
            )


def _idle_comparisons(answers: _Answers, axis: int) -> int:
    """0 if the feature did change an action or move the probabilities, or if too little of it was seen to tell."""
    alike = defaultdict[tuple[int, ...], list[Heard]](list)
    for bins, heard in answers.items():
        alike[bins[:axis] + bins[axis + 1 :]].append(heard)
    groups = [some for some in alike.values() if len(some) > 1]
    comparisons = sum(len(some) - 1 for some in groups)
    moves = []
    for group in groups:
        if len({heard.action for heard in group}) > 1:
            return 0
        rows = [heard.shares for heard in group if heard.shares]
        spreads = [max(column) - min(column) for column in zip(*rows, strict=True)]
        moves.append(max(spreads, default=0))
    is_idle = fmean(moves or [0]) < _STEADY
    return comparisons if is_idle and comparisons >= max(_LEAST_COMPARISONS, len(answers) ** 0.5) else 0


def _uncertain_bins(answers: _Answers, axis: int) -> Iterator[tuple[int, float, tuple[str, str]]]:
    """Those in which the model is unsure, between two in which it is surer of different actions."""
    by_bin = defaultdict[int, list[Heard]](list)
    for bins, heard in answers.items():
        by_bin[bins[axis]].append(heard)
    confidence, usual = {}, {}
    for place, group in by_bin.items():
        if len(group) >= _LEAST_IN_BIN:
            confidence[place] = fmean(max(heard.shares or [1.0]) for heard in group)
            usual[place] = Counter(heard.action for heard in group).most_common(1)[0][0]
    for place, own in sorted(confidence.items()):
        is_dip = own < _UNCERTAIN and all(confidence.get(place + step, 0) >= own + _CLEARER for step in (-1, 1))
        if is_dip and usual[place - 1] != usual[place + 1]:
            yield place, own, (usual[place - 1], usual[place + 1])


def _of_mind(run: RecordedRun) -> Iterator[str]:
    stats, tickets, foresight = run.stats, run.stats["tickets"], run.stats["foresight"]
    if stats["bad_states"]:
        yield f"{stats['bad_states']:,} states were bad and got the fallback. The log names the first of each decision."
    if tickets["stale"] >= max(_ENOUGH, tickets["taken"] / 4):
        yield "{stale:,} tickets went stale, and {taken:,} were taken. Ask sooner, or allow longer.".format_map(tickets)
    if foresight["wasted"] >= max(_ENOUGH, 2 * foresight["used"]):
        yield "Most foreseen answers were never needed. Expect fewer states, or give them honest likelihoods."
    if stats["queue"]["dropped"] >= _ENOUGH:
        yield f"{stats['queue']['dropped']:,} requests were dropped: the game wants more than the model can answer."
    if steps := stats["governor"]["steps_down"]:
        yield f"The governor stepped down {steps:,} times. A smaller model or fewer threads would leave the game more."
    if (cost := run.telemetry["frame_cost_ms"]["p99"] or 0) > _COSTLY_MS:
        yield f"One frame in a hundred spent over {cost:.1f} ms in tickmind. The trace shows which, and how."
    for model in stats["models"]:
        if model["failures"] or model["restarts"]:
            yield "Model {name} failed on {failures:,} requests, and restarted {restarts:,} times.".format_map(model)

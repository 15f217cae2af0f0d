"""The report: one HTML file with no script, and nothing that it fetches."""

import io
from collections import Counter
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined, Template, TemplateError

from tickmind.errors import StoreError, TickmindError
from tickmind.files import whole_file
from tickmind.report import charts
from tickmind.report.actions import count_taken
from tickmind.report.advice import advise
from tickmind.report.rightness import Curve, curve
from tickmind.report.run import OUTCOMES, DecisionLog, RecordedRun, read_run
from tickmind.telemetry.export import export
from tickmind.telemetry.rows import Frame

_COLUMNS = 400
_AGREEMENT = "On time, and by a rule or agrees with the model"
_MOST_DECISIONS, _MOST_MIX_UPS, _MOST_DAYS = 50, 8, 366
_MAX_PAGE_CHARS = 32_000_000


def write_report(recording: Path, output: Path) -> None:
    """The page, or by the file's suffix the frames as CSV or a Chrome trace."""
    run = read_run(recording)
    try:
        if output.suffix.lower() not in (".html", ".htm"):
            return export(output, run.frames, run.spans)
        page = render(run, recording)
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError, TemplateError) as error:
        if isinstance(error, TickmindError):
            raise
        raise StoreError(f"the recording {recording} is damaged ({error!r})") from None
    try:
        with whole_file(output) as partial:
            partial.write_text(page, "utf-8", "replace")
    except OSError as error:
        raise StoreError(f"{output} cannot be written: {error.strerror}") from None
    return None


def render(run: RecordedRun, recording: Path) -> str:
    rightness, whole = curve(run), curve(run, 1)
    has_curve = run.game_s > 0 and len(rightness.answers) > 0
    busiest = sorted(run.logs, key=lambda log: -sum(log.outcomes.values()))
    pieces = _template().generate(
        title=recording.name,
        run=run,
        box=charts,
        outcomes=OUTCOMES,
        whole=whole if has_curve else None,
        last=rightness if has_curve else None,
        advice=advise(run),
        rightness=_rightness_charts(rightness) if has_curve else [],
        frames=_frame_charts(run.frames) if run.frames else [],
        logs=busiest[:_MOST_DECISIONS],
        taken=[each for each in count_taken(recording, busiest[:_MOST_DECISIONS]) if each.actions.total()],
        disagreements=[found for log in busiest[:_MOST_DECISIONS] if (found := _disagreement(log))],
        days=run.days[-_MOST_DAYS:],
    )
    page = io.StringIO()
    for piece in pieces:
        if page.tell() + len(piece) > _MAX_PAGE_CHARS:
            raise StoreError(f"the report on {recording} would be over the limit of {_MAX_PAGE_CHARS:,} characters")
        page.write(piece)
    return page.getvalue()


@cache
def _template() -> Template:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["figure"] = lambda value, form=",": "" if value is None else format(value, form)
    return environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))


def _rightness_charts(rightness: Curve) -> list[charts.Chart]:
    per, units = (60, (" min", "%")) if rightness.middles_s[-1] > 180 else (1, (" s", "%"))
    times, band = rightness.middles_s / per, (100 * rightness.low, 100 * rightness.high)
    shares = {source: 100 * share for source, share in rightness.shares.items() if share.any()}
    return [
        charts.chart(_AGREEMENT, times, {"estimate": 100 * rightness.estimate}, units, top=100, band=band),
        charts.chart("Who answered", times, shares, units, top=100),
    ]


def _frame_charts(frames: list[Frame]) -> list[charts.Chart]:
    """A column of the chart stands for many frames, and shows the worst of them too."""
    table = np.array([(frame.number, frame.frame_ms, frame.cost_ms, frame.queue) for frame in frames])
    columns = np.array_split(table, min(_COLUMNS, len(table)))
    median = np.array([np.median(column, axis=0) for column in columns]).T
    worst = np.array([np.max(column, axis=0) for column in columns]).T
    top_ms = min(worst[1].max(), max(3 * float(np.median(worst[1])), 50.0))
    return [
        charts.chart("Frame time", worst[0], {"median": median[1], "worst": worst[1]}, ("", " ms"), top=top_ms),
        charts.chart("Of that, in tickmind", worst[0], {"median": median[2], "worst": worst[2]}, ("", " ms")),
        charts.chart("Requests waiting", worst[0], {"most": worst[3]}, ("", "")),
    ]


def _disagreement(log: DecisionLog) -> dict[str, Any] | None:
    if not (audits := [audit for audit in log.audits if audit.student and audit.truth]):
        return None
    wrong = [audit for audit in audits if audit.student != audit.truth]
    latest = {(audit.truth, audit.student): audit for audit in wrong}
    mix_ups = [
        (*pair, count, latest[pair].at_s, log.decision._grid.describe(latest[pair].cell)[:500])
        for pair, count in Counter((audit.truth, audit.student) for audit in wrong).most_common(_MOST_MIX_UPS)
    ]
    return {"name": log.decision.name, "audits": len(audits), "wrong": len(wrong), "mix_ups": mix_ups}

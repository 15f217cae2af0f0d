"""`tickmind matrix`."""

import math
from itertools import product
from pathlib import Path

import click
from tqdm import tqdm

from tickmind.cli.options import existing_file, new_file, precisions, threads_option
from tickmind.cli.output import print_rows
from tickmind.errors import ModelError
from tickmind.evaluate.measure import MOST_RUNS, TASKS, measure
from tickmind.inference.backends import BACKENDS
from tickmind.inference.local_model import DEFAULT_MODEL, LocalModel
from tickmind.inference.matrix import Entry, merged, read_matrix, recommend, regressions, write_matrix

_HEADER = "machine,model,back end,precision,threads,p50 ms,p99 ms,decisions/s,tokens/s,load s,peak GB,quality"
_positive = click.FloatRange(0, min_open=True)


@click.command()
@click.option("--model", "models", multiple=True, metavar="NAME", help=f"[default: {DEFAULT_MODEL}]")
@click.option(
    "--backend",
    "backends",
    multiple=True,
    type=click.Choice(BACKENDS[1:], False),
    help="[default: cpu, and those added]",
)
@click.option("--precision", "bits", multiple=True, type=precisions, help="[default: int8 and int4]")
@threads_option
@click.option("--runs", type=click.IntRange(1, MOST_RUNS), default=100, show_default=True)
@click.option(
    "-o",
    "--output",
    type=new_file,
    metavar="FILE",
    help="Entries that it has already are kept.  [default: model_perf_matrix.json]",
)
@click.option("--merge", multiple=True, type=existing_file, help="Read this file, and measure nothing.")
@click.option("--max-latency", type=_positive, metavar="MS", help="Recommend within this p99.")
@click.option("--max-memory", type=_positive, metavar="GB", help="Recommend within this peak.")
@click.option("--against", type=existing_file, help="An older file. The exit status is 1 if an entry got worse.")
@click.option("--tolerance", type=_positive, default=0.2, show_default=True, help="The share by which it may.")
def matrix(
    models: tuple[str, ...],
    backends: tuple[str, ...],
    bits: tuple[str, ...],
    threads: int | None,
    runs: int,
    output: Path | None,
    merge: tuple[Path, ...],
    max_latency: float | None,
    max_memory: float | None,
    against: Path | None,
    tolerance: float,
) -> None:
    """Measure each model on each back end at each precision, and recommend one."""
    if merge and (models or backends or bits or threads):
        raise click.UsageError("--merge measures nothing, so it takes no model, back end, precision or threads")
    old = read_matrix(against) if against else []
    entries = new = merged(entry for file in merge for entry in read_matrix(file))
    output = output or (None if merge else Path("model_perf_matrix.json"))
    if output and against and output.resolve() == against.resolve():
        raise click.UsageError(f"{against} would be overwritten with what it is compared to; name another file with -o")
    if output and output.exists():
        entries = merged([*read_matrix(output), *new])
    if output and not output.parent.is_dir():
        raise click.UsageError(f"there is no folder {output.parent}")
    if output and merge:
        write_matrix(output, entries)
    failures = 0
    for model in [] if merge else _plan(models or (DEFAULT_MODEL,), backends, bits, threads):
        try:
            title = f"{Path(model.name).name} {model.backend} {model.precision}"
            with tqdm(total=len(TASKS), desc=title, unit="task", leave=False, disable=None) as bar:
                new = [*new, measure(model, runs, bar.update)]
        except ModelError as error:
            failures += 1
            click.echo(f"left out on {model.backend} at {model.precision}: {error}", err=True)
        if output and new:
            write_matrix(output, entries := merged([*entries, *new]))
    print_rows(_HEADER.split(","), list(map(_row, entries)))
    for machine in dict.fromkeys(entry.hardware for entry in entries):
        own = (entry for entry in entries if entry.hardware == machine)
        best = recommend(own, max_latency or math.inf, (max_memory or math.inf) * 1e9)
        click.echo(f"for {machine}: {_name(best) if best else 'nothing is within the budget'}", err=True)
    if against:
        _compare(old, new, tolerance, against)
    if failures:
        raise click.ClickException(f"{failures} could not be measured")


def _plan(
    names: tuple[str, ...], backends: tuple[str, ...], bits: tuple[str, ...], threads: int | None
) -> list[LocalModel]:
    """A model that is converted already has one precision, and runs on few back ends."""
    from tickmind.inference.local.backends.loader import converted, present_backends

    plan = []
    for name in names:
        format, precision = converted(Path(name).expanduser())
        own_bits = [precision or "int8"] if format else bits or ["int8", "int4"]
        for backend, each in product(backends or present_backends(format), own_bits):
            plan.append(LocalModel(name, threads=threads, precision=each, backend=backend))
    return plan


def _compare(old: list[Entry], new: list[Entry], tolerance: float, file: Path) -> None:
    measured = {entry.key for entry in new}
    if measured.isdisjoint(entry.key for entry in old):
        raise click.ClickException(f"{file} has none of these entries for this hardware, so nothing was compared")
    for entry in old:
        if entry.key not in measured:
            click.echo(f"not compared: {_name(entry)}, on {entry.hardware}", err=True)
    for entry, figure, before in (worse := regressions(old, new, tolerance)):
        click.echo(f"regression: {_name(entry)}: {figure} was {before:g}, and is {getattr(entry, figure):g}", err=True)
    if worse:
        raise click.ClickException(f"it is worse than {file}")


def _name(entry: Entry) -> str:
    return f"{entry.model} on {entry.backend} at {entry.precision}"


def _row(entry: Entry) -> list[str]:
    names = entry.hardware, entry.model, entry.backend, entry.precision, entry.threads
    figures = entry.decisions_per_s, entry.tokens_per_s, entry.load_s, entry.peak_memory_bytes / 1e9
    times = f"{entry.p50_ms:.0f}", f"{entry.p99_ms:.0f}"
    return [*map(str, names), *times, *(f"{figure:.3g}" for figure in figures), f"{entry.quality:.1%}"]

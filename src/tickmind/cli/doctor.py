"""`tickmind doctor`."""

import platform
import time
from importlib.metadata import version

import click

import tickmind as tm
from tickmind.cli.options import Model, model_options
from tickmind.evaluate.suite import TUNING
from tickmind.inference.default import default_model
from tickmind.inference.matrix import this_hardware
from tickmind.tables import printable


@click.command()
@model_options
def doctor(model: Model) -> None:
    """Show which model and back end this machine gets, and why. Each back end is tried afresh."""
    from tickmind.inference.local.backends.loader import precision_of
    from tickmind.inference.local.backends.trials import record_file

    def line(title: str, text: object) -> None:
        click.echo(printable(f"{title:12}{text}"))

    line("tickmind", f"{version('tickmind')} on Python {platform.python_version()}")
    line("machine", this_hardware())
    line("model", f"{model.name} at {precision_of(model)}" if isinstance(model, tm.LocalModel) else model.name)
    if model == (default := default_model()).model:
        line("", default.reason)
    if isinstance(model, tm.LocalModel):
        record_file(model).unlink(missing_ok=True)
    decision, (first, second, *_) = TUNING[0].decision(calibrate=False), TUNING[0].states()
    with tm.Mind(model) as mind:
        mind.ask_and_wait(decision, [first])
        start_s = time.perf_counter()
        (answer,) = mind.ask_and_wait(decision, [second])
        took_s, stats = time.perf_counter() - start_s, mind.stats()
    for backend, reason in (stats["models"][0]["backends"] or {}).items():
        line(f"  {backend} ", reason)
    if stats["notice"]:
        line("notice", stats["notice"])
    if answer.source == "fallback":
        raise click.ClickException("the model loads, but gives no answer")
    line("a decision", f"{took_s * 1e3:.0f} ms")

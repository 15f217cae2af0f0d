"""`tickmind verify`."""

import os
from pathlib import Path
from typing import Any

import click

from tickmind.cli.options import existing_file, naming, unwatched, warn
from tickmind.decision.decision import Decision
from tickmind.evaluate.operators import TARGETS
from tickmind.inference.backends import AUTO, BACKENDS
from tickmind.inference.local_model import LocalModel
from tickmind.tables import printable

_share = click.FloatRange(0, 1)


@click.command(context_settings={"show_default": True})
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("decision_files", metavar="[DECISION.toml]...", nargs=-1, type=existing_file)
@click.option("--source", metavar="MODEL", help="The checkpoint, if it is not where it was.")
@click.option(
    "--target", "targets", multiple=True, type=click.Choice(list(TARGETS), False), help="Look up the operators for it."
)
@click.option("--backend", type=click.Choice(BACKENDS, False), default=AUTO, help="To run it on; auto is the CPU.")
@click.option("--max-mse", type=click.FloatRange(0), help="Of the logits. The default depends on the precision.")
@click.option("--max-divergence", type=_share, default=0.05, help="Of the top token. Near ties do not count.")
@click.option("--min-agreement", type=_share, default=0.95, help="On each decision. Near ties count as the same.")
def verify(folder: Path, decision_files: tuple[Path, ...], source: str | None, backend: str, **limits: Any) -> None:
    """Check a converted model against its checkpoint. The exit status is 1 if a check fails."""
    from tickmind.evaluate import verify as verification

    requirements = verification.Requirements(decisions=[Decision.load(file) for file in decision_files], **limits)
    model, failed = LocalModel(folder, backend=backend, threads=os.cpu_count()), []
    with naming(folder):
        for check in verification.verify(model, source, requirements, unwatched, warn):
            click.echo(printable(f"{'pass' if check.passed else 'FAIL'}  {check.name}: {check.finding}"))
            if not check.passed:
                failed.append(check.name)
    if failed:
        raise click.ClickException(f"it fails on: {', '.join(dict.fromkeys(failed))}")

"""`tickmind bake`."""

from pathlib import Path

import click
from tqdm import tqdm

from tickmind import baking
from tickmind.cli.options import Model, existing_file, folder_option, model_options, store_option
from tickmind.decision.decision import Decision
from tickmind.mind import Mind
from tickmind.policy.file import Baked
from tickmind.policy.rules import Rules


@click.command()
@click.argument("decision_file", metavar="DECISION.toml", type=existing_file)
@folder_option
@click.option(
    "--max-cells",
    type=click.IntRange(0, 1_000_000),
    default=2000,
    show_default=True,
    help="A decision with more cells than this gets a student for the rest. With 0, no model is asked.",
)
@store_option
@model_options
def bake(decision_file: Path, folder: Path, max_cells: int, store: Path | None, model: Model) -> None:
    """Write policy.json and policy.onnx, which answer with no model."""
    decision = Decision.load(decision_file)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        baked = _ask(decision, max_cells, store, model) if max_cells else baking.blank_policy(decision)
        baking.write(baked, folder)
    except OSError as error:
        raise click.ClickException(f"{folder} cannot be written: {error.strerror}") from None
    size = decision._grid.size
    click.echo(f"wrote {folder / 'policy.json'} and {folder / 'policy.onnx'}")
    left = Rules(decision, baked.rules[len(decision.rules) :]).open_share()
    if baked.rules:
        doubtful = sum(rule.doubtful for rule in baked.rules)
        click.echo(f"rules: {len(baked.rules)}, {doubtful} of them doubtful; they answer {1 - left:.0%} of the cells")
    click.echo(f"table: {len(baked.table):,} of {size:,} cells")
    if measured := baked.measured:
        click.echo(
            f"student: answered {measured.answered} of {measured.cells} unseen cells and agreed on {measured.agreed}; "
            f"with 95% confidence its error is under {measured.error_bound:.1%}"
        )
    if max_cells and baked.student is None and len(baked.table) < round(left * size):
        raise click.ClickException(
            f"no student is within max_error {decision.max_error:g}, so the cells outside the table get the fallback; "
            "raise --max-cells or max_error"
        )


def _ask(decision: Decision, max_cells: int, store: Path | None, model: Model) -> Baked:
    total = baking.cells_to_ask(decision, max_cells)
    with Mind(model, store=store, cache_size=max(2 * total, 65_536)) as mind:
        mind.wait()
        with tqdm(total=total, desc="baking", unit="cell", leave=False, disable=None) as bar:
            return baking.bake(mind, decision, max_cells, lambda known: bar.update(min(known, total) - bar.n))

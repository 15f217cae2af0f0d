"""`tickmind bake`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from tqdm import tqdm

from tickmind import baking
from tickmind.cli.options import Model, existing_file, folder_option, max_cells_option, model_options, store_option
from tickmind.decision.decision import Decision
from tickmind.errors import DefinitionError, ModelError, TickmindError
from tickmind.mind import Mind
from tickmind.policy.file import Baked, read_baked
from tickmind.policy.rules import Rules


@click.command()
@click.argument("decision_file", metavar="DECISION.toml", type=existing_file)
@folder_option
@max_cells_option
@store_option
@model_options
def bake(decision_file: Path, folder: Path, max_cells: int, store: Path | None, model: Model) -> None:
    """Write policy.json and policy.onnx, which answer with no model."""
    decision, files = Decision.load(decision_file), (folder / "policy.json", folder / "policy.onnx")
    with _writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        has_earlier = any(file.is_file() for file in files)
    try:
        baked = ask_model(decision, max_cells, store, model, files[0]) if max_cells else baking.blank_policy(decision)
    except TickmindError as error:
        raise click.ClickException(f"{error}; nothing was written") from None
    size, left = decision._grid.size, _open_share(decision, baked)
    is_short = max_cells and has_gaps(decision, baked)
    if not (is_held_back := is_short and has_earlier):
        with _writing_to(folder):
            baking.write(baked, folder)
        click.echo(f"wrote {files[0]} and {files[1]}")
    if baked.rules:
        doubtful = sum(rule.doubtful for rule in baked.rules)
        click.echo(f"rules: {len(baked.rules)}, {doubtful} of them doubtful; they answer {1 - left:.0%} of the cells")
    click.echo(f"table: {len(baked.table):,} of {size:,} cells")
    if measured := baked.measured:
        click.echo(
            f"student: answered {measured.answered} of {measured.cells} unseen cells and agreed on {measured.agreed}; "
            f"with 95% confidence its error is under {measured.error_bound:.1%}"
        )
    if is_short:
        kept = f"the policy in {folder} is left as it was"
        outcome = kept if is_held_back else "the cells outside the table get the fallback"
        raise click.ClickException(
            f"no student is within max_error {decision.max_error:g}, so {outcome}; raise --max-cells or max_error"
        )


def has_gaps(decision: Decision, baked: Baked) -> bool:
    """Whether there are cells that neither a rule, the table nor a student answers."""
    return baked.student is None and len(baked.table) < round(_open_share(decision, baked) * decision._grid.size)


def _open_share(decision: Decision, baked: Baked) -> float:
    return Rules(decision, baked.rules[len(decision.rules) :]).open_share()


@contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise click.ClickException(f"{error.filename2 or folder} cannot be written: {error.strerror}") from None


def _has_read_rules(policy: Path) -> bool:
    try:
        return any(rule.sentence is not None for rule in read_baked(policy).rules)
    except DefinitionError:
        return False


def ask_model(decision: Decision, max_cells: int, store: Path | None, model: Model, earlier: Path) -> Baked:
    baking.blank_policy(decision)  # which raises before a model is started
    total = baking.cells_to_ask(decision, max_cells)
    with Mind(model, store=store, cache_size=max(2 * total, 65_536)) as mind:
        mind.wait()
        mind.rules(decision)  # has the prompt read
        mind.wait()
        # Without a reading the model judges each cell. That makes a whole policy, but none to replace one with rules.
        if (rules := mind.rules(decision)).status in ("failed", "pending") and _has_read_rules(earlier):
            raise ModelError(f"{decision.name}: its prompt could not be read into rules: {rules._error}")
        with tqdm(total=total, desc="baking", unit="cell", leave=False, disable=None) as bar:
            return baking.bake(mind, decision, max_cells, lambda known: bar.update(min(known, total) - bar.n))

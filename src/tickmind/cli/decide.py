"""`tickmind decide`."""

from pathlib import Path

import click
from tqdm import tqdm

from tickmind.cli.options import Model, existing_file, model_options
from tickmind.cli.output import print_rows
from tickmind.cli.states import read_states, spell
from tickmind.decision.answer import Answer
from tickmind.decision.decision import Decision
from tickmind.mind import Mind

MAX_CELLS = 10_000
_STEP = 16


@click.command()
@click.argument("decision_file", metavar="DECISION.toml", type=existing_file)
@click.argument("states_file", metavar="[STATES.csv]", type=existing_file, required=False)
@model_options
def decide(decision_file: Path, states_file: Path | None, model: Model) -> None:
    """Show the action of the rules or the model for each row of STATES.csv, or for each cell.

    Prints a table on a terminal, and CSV in a pipe.
    """
    decision = Decision.load(decision_file)
    grid = decision._grid
    if states_file:
        states = read_states(states_file, decision)
        labels = [[spell(value) for value in state.values()] for state in states]
    elif grid.texts or grid.size > MAX_CELLS:
        reason = "a text feature" if grid.texts else f"{grid.size:,} cells, over the limit of {MAX_CELLS:,}"
        raise click.ClickException(f"{decision.name} has {reason}, so give the states to decide in a CSV file")
    else:
        states = [grid.sample(cell) for cell in range(grid.size)]
        words = [feature._phrases for feature in grid.binned.values()]
        labels = [
            [said[index] for said, index in zip(words, grid.bins(cell), strict=True)] for cell in range(grid.size)
        ]

    answers: list[Answer] = []
    with Mind(model) as mind:
        mind.wait()
        with tqdm(total=len(states), desc="deciding", unit="state", leave=False, disable=None) as bar:
            for start in range(0, len(states), _STEP):
                answers += mind.ask_and_wait(decision, states[start : start + _STEP])
                bar.update(len(answers) - bar.n)
    header = [*decision.features, "action", "confidence", *decision.params, "source"]
    print_rows(header, [[*label, *_columns(answer)] for label, answer in zip(labels, answers, strict=True)])
    if failed := sum(answer.source == "fallback" for answer in answers):
        raise click.ClickException(f"the model gave no answer for {failed} of {len(answers)} states")


def _columns(answer: Answer) -> list[str]:
    confidence = "" if answer.confidence is None else f"{answer.confidence:.3f}"
    params = [f"{value:.4g}" for value in answer.params.values()]
    return [answer.action, confidence, *params, "model" if answer.source == "cache" else answer.source]

"""What the commands share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from tickmind.models.local import DEFAULT_MODEL, LocalModel

existing_file = click.Path(exists=True, dir_okay=False, path_type=Path)


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command `--model` and `--threads`, and passes it the model that they describe."""

    @click.option("--model", default=DEFAULT_MODEL, show_default=True, metavar="NAME", help="A hub id or a folder.")
    @click.option("--threads", type=click.IntRange(1, 1024), help="For the model.  [default: half the physical cores]")
    @wraps(command)
    def with_model(model: str, threads: int | None, **others: Any) -> None:
        command(model=LocalModel(model, threads=threads), **others)

    return with_model


store_option = click.option(
    "--store",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Keep the model's answers in this file, so that the next run starts from them.",
)

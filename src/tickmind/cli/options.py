"""What the commands share."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

import click

from tickmind.convert.files import PRECISIONS
from tickmind.errors import ModelError
from tickmind.inference.backends import BACKENDS
from tickmind.inference.default import default_model
from tickmind.inference.local_model import DEFAULT_MODEL, LocalModel
from tickmind.inference.served_model import OpenAIModel

Model = LocalModel | OpenAIModel

existing_file = click.Path(exists=True, dir_okay=False, path_type=Path)
new_file = click.Path(dir_okay=False, path_type=Path)
precisions = click.Choice(PRECISIONS, case_sensitive=False)
threads_option = click.option(
    "--threads", type=click.IntRange(1, 1024), help="For the embedded model.  [default: half the cores]"
)


def local_model(name: str | None, **options: Any) -> LocalModel:
    return LocalModel(name, **options) if name else replace(default_model().model, **options)


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options that describe a model, and passes it that model."""

    @click.option(
        "--model",
        metavar="NAME",
        help=f"A hub id, a folder, a .gguf file, or a name on the server.  [default: {DEFAULT_MODEL}]",
    )
    @click.option(
        "--base-url", metavar="URL", help="Ask this OpenAI-compatible server. A key is read from OPENAI_API_KEY."
    )
    @threads_option
    @click.option("--precision", type=precisions, help="For the embedded model.  [default: int8]")
    @click.option("--backend", type=click.Choice(BACKENDS, False), help="For the embedded model.  [default: auto]")
    @click.option("--concurrency", type=click.IntRange(1, 1024), help="A server's requests at once.  [default: 4]")
    @wraps(command)
    def with_model(model: str | None, base_url: str | None, concurrency: int | None, **others: Any) -> None:
        local = {name: value for name in ("threads", "precision", "backend") if (value := others.pop(name))}
        if base_url is None:
            if concurrency is not None:
                raise click.UsageError("--concurrency is for a server, so it needs --base-url")
            command(model=local_model(model, **local), **others)
        elif model is None:
            raise click.UsageError("--base-url needs --model, the name that the server knows")
        elif local:
            raise click.UsageError(f"--base-url takes no --{next(iter(local))}, which is for the embedded model")
        else:
            command(model=OpenAIModel(model, base_url=base_url, concurrency=concurrency or 4), **others)

    return with_model


store_option = click.option(
    "--store",
    type=new_file,
    help="Keep the model's answers in this file, so that the next run starts from them.",
)

record_option = click.option("--record", type=new_file, help="Keep the run in this file, for `tickmind report`.")
precision_option = click.option("--precision", type=precisions, default="int8", show_default=True)
folder_option = click.option(
    "-o", "--output", "folder", required=True, type=click.Path(file_okay=False, path_type=Path), metavar="DIR"
)
warn = logging.getLogger("tickmind").warning


def unwatched(stage: str, done: float) -> None:
    """On a terminal, the bars are enough."""


@contextmanager
def naming(model: object) -> Iterator[None]:
    """The errors of a model speak of "it"."""
    try:
        yield
    except (ModelError, OSError) as error:
        raise click.ClickException(f"model {model}: {error}") from None

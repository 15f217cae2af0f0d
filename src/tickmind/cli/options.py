"""What the commands share."""

import json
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
from tickmind.inference.budget import Budget
from tickmind.inference.default import default_model
from tickmind.inference.local_model import DEFAULT_MODEL, LocalModel
from tickmind.inference.served_model import OpenAIModel
from tickmind.search.jobs import DEFAULT_EMBEDDER

Model = LocalModel | OpenAIModel

existing_file = click.Path(exists=True, dir_okay=False, path_type=Path)
new_file = click.Path(dir_okay=False, path_type=Path)
precisions = click.Choice(PRECISIONS, case_sensitive=False)
threads_option = click.option(
    "--threads", type=click.IntRange(1, 1024), help="For the embedded model.  [default: half the cores]"
)


def local_model(name: str | None, **options: Any) -> LocalModel:
    return LocalModel(name, **options) if name else replace(default_model().model, **options)


_LOCAL_OPTIONS = "threads", "precision", "backend"
_SERVER_OPTIONS = "concurrency", "timeout", "temperature", "model_seed", "extra_body"
_BUDGET_OPTIONS = "requests_per_minute", "tokens", "money", "prices", "background_per_hour", "while_paused"
_MODEL_OPTIONS = (
    click.option(
        "--model",
        metavar="NAME",
        help=f"A hub id, a folder, a .gguf file, or a name on the server.  [default: {DEFAULT_MODEL}]",
    ),
    threads_option,
    click.option("--precision", type=precisions, help="For the embedded model.  [default: int8]"),
    click.option("--backend", type=click.Choice(BACKENDS, False), help="For the embedded model.  [default: auto]"),
    click.option(
        "--base-url",
        metavar="URL",
        help="Ask this OpenAI-compatible server. It gets OPENAI_API_KEY if it is OpenAI's, or in OPENAI_BASE_URL.",
    ),
    click.option("--concurrency", type=click.IntRange(1, 1024), help="A server's requests at once.  [default: 4]"),
    click.option("--timeout", type=float, metavar="SECONDS", help="For one request to a server.  [default: 10]"),
    click.option("--temperature", type=float, help="For a server.  [default: 0 for decisions]"),
    click.option("--model-seed", type=int, metavar="N", help="The seed that a server samples with."),
    click.option("--extra-body", metavar="JSON", help="More keys for each request to a server."),
    click.option("--requests-per-minute", type=int, metavar="N", help="The most that a server gets."),
    click.option("--tokens", type=int, metavar="N", help="The most that a server may count in this run."),
    click.option("--money", type=float, metavar="AMOUNT", help="The most that this run may cost. It needs --prices."),
    click.option("--prices", type=float, nargs=2, metavar="IN OUT", help="Of a million tokens in and a million out."),
    click.option(
        "--background-per-hour",
        type=float,
        metavar="N",
        help="Requests that nothing waits for, or inf.  [default: 1000 for a paid server with no other limit]",
    ),
    click.option("--while-paused", is_flag=True, default=None, help="Send those while game time stands still too."),
)


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options that describe a model, and passes it that model."""

    @wraps(command)
    def with_model(model: str | None, base_url: str | None, **others: Any) -> None:
        local, server, budget = (
            {name: value for name in names if (value := others.pop(name)) is not None}
            for names in (_LOCAL_OPTIONS, _SERVER_OPTIONS, _BUDGET_OPTIONS)
        )
        if base_url is None:
            if server or budget:
                raise click.UsageError(f"{_flag(server | budget)} is for a server, so it needs --base-url")
            command(model=local_model(model, **local), **others)
        elif model is None:
            raise click.UsageError("--base-url needs --model, the name that the server knows")
        elif local:
            raise click.UsageError(f"--base-url takes no {_flag(local)}, which is for the embedded model")
        else:
            command(model=_served_model(model, base_url, Budget(**budget) if budget else None, **server), **others)

    decorated: Callable[..., None] = with_model
    for option in reversed(_MODEL_OPTIONS):
        decorated = option(decorated)
    return decorated


def _served_model(
    name: str, url: str, budget: Budget | None, model_seed: int | None = None, extra_body: str = "null", **options: Any
) -> OpenAIModel:
    try:
        body = json.loads(extra_body)
    except (ValueError, RecursionError):
        raise click.UsageError("""--extra-body takes JSON, such as {"top_k": 20}""") from None
    return OpenAIModel(name, base_url=url, budget=budget, seed=model_seed, extra_body=body, **options)


def _flag(given: dict[str, Any]) -> str:
    return f"--{next(iter(given)).replace('_', '-')}"


store_option = click.option(
    "--store",
    type=new_file,
    help="Keep the model's answers in this file, so that the next run starts from them.",
)

max_cells_option = click.option(
    "--max-cells",
    type=click.IntRange(0, 1_000_000),
    default=2000,
    show_default=True,
    help="A decision with more cells than this gets a student for the rest. With 0, no model is asked.",
)
lore_option = click.option(
    "--lore",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A text or Markdown file of lore, or a folder of them. It can be repeated.",
)
embedder_option = click.option(
    "--embedder",
    metavar="NAME",
    default=DEFAULT_EMBEDDER,
    show_default=True,
    callback=lambda _, __, name: None if name.lower() == "none" else name,
    help="The model that searches lore and memories by meaning: a hub id, a folder or none.",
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

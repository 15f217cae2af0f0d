"""`tickmind talk`."""

import io
import json
import sys
import time
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import tickmind as tm
from tickmind.cli.options import Model, existing_file, model_options, new_file
from tickmind.cli.table import fold, read_table
from tickmind.files import decode, read_json, unix_lines, whole_file
from tickmind.tables import printable

_INNKEEPER = {"Hilda": "You are Hilda, who keeps the only inn of a mountain village. You are warm, nosy and thrifty."}
_FRAME_S = 1 / 60
_SAVE, _MAX_SAVE_BYTES = "saved conversations", 64_000_000
_MAX_INPUT_BYTES = 64_000_000
_END_KEYS = "Ctrl-Z and Enter end" if sys.platform == "win32" else "Ctrl-D ends"


@click.command()
@click.argument("persona", required=False)
@click.option("--personas", type=existing_file, help="A CSV file of characters. Type @NAME to turn to another.")
@click.option("--world", help="What all characters know.")
@click.option("--save", type=new_file, help="Keep the conversations in this JSON file.")
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), metavar="N", default=0, help="[default: 0]")
@model_options
def talk(
    persona: str | None, personas: Path | None, world: str | None, save: Path | None, seed: int, model: Model
) -> None:
    """Talk with a character, a line at a time, until the input ends.

    PERSONA is a text such as "You are Mara, a gruff shopkeeper." By default it is an innkeeper.
    """
    if persona and personas:
        raise click.UsageError("give either a persona or --personas")
    cast = read_personas(personas) if personas else {"Character": persona} if persona else _INNKEEPER
    saved = _read_save(save) if save else {}
    with tm.Mind(model, seed=seed) as mind:
        talks = {name: mind.talk(text, world=world) for name, text in cast.items()}
        for name in talks.keys() & saved.keys():
            try:
                talks[name].load(saved[name])
            except tm.TickmindError as error:
                raise click.ClickException(f"{save}, {printable(name)}: {error}") from None
        talks[name := next(iter(talks))].warm()
        mind.wait()
        click.echo(f"You meet {printable(', '.join(talks))}. {_END_KEYS} it.", err=True)
        lines = iter(sys.stdin.readline, "") if sys.stdin.isatty() else _piped_lines()
        while (line := _next_line(name, lines)) is not None:
            name, line = _addressed(line, name, list(talks))
            if line:
                _stream(mind, name, talks[name].reply_to(line))
                if save:
                    _write_save(save, saved := saved | {name: talks[name].save()})
            if sys.stdin.isatty():
                mind.tick(0)  # sets off the reading ahead, which goes on while the player types
            else:
                mind.wait()


def read_personas(path: Path) -> dict[str, str]:
    table, cast = read_table(path, ["name", "age", "traits", "background", "lifestyle"]), dict[str, str]()
    for line, name, age, traits, *more in zip(table.lines, *table.columns.values(), strict=True):
        if not (name := " ".join(name.split())) or name in cast or not (traits or any(more)):
            raise click.ClickException(f"{path}, line {line}: a character needs a name of their own, and a description")
        cast[name] = " ".join(filter(None, [f"You are {', '.join(filter(None, [name, age, traits]))}.", *more]))
    return cast


def _next_line(name: str, lines: Iterator[str]) -> str | None:
    if sys.stdin.isatty():
        click.echo(f"to {printable(name)}> ", nl=False, err=True)
    return next(lines, None)


def _piped_lines() -> Iterator[str]:
    """Decodes all that has arrived, once it ends a line: a file as a whole, and a program's lines one by one."""
    stream, arrived = typing.cast(io.BufferedIOBase, sys.stdin.buffer), b""
    while (more := stream.read1(_MAX_INPUT_BYTES)) or arrived:
        if len(arrived := arrived + more) > _MAX_INPUT_BYTES:
            raise click.ClickException(f"the input is over the limit of {_MAX_INPUT_BYTES // 1_000_000} MB")
        if not more or arrived.endswith((b"\n", b"\n\0")):  # the second in UTF-16
            try:
                text, arrived = decode(arrived, "the input"), b""
            except ValueError as error:
                raise click.ClickException(f"the input cannot be read: {error}") from None
            yield from io.StringIO(unix_lines(text))


def _addressed(line: str, name: str, names: list[str]) -> tuple[str, str]:
    """Who is spoken to, and what is said. Any beginning of a name will do that fits only one."""
    if not (line := line.strip()).startswith("@"):
        return name, line
    words = line[1:].split()
    for count in range(min(len(words), 4), 0, -1):
        begun = fold(" ".join(words[:count]).rstrip(":,"))
        found = [each for each in names if fold(each) == begun] or [n for n in names if fold(n).startswith(begun)]
        if len(found) == 1:
            return found[0], " ".join(words[count:])
    click.echo(f"that names no one of {printable(', '.join(names))}", err=True)
    return name, ""


def _stream(mind: tm.Mind, name: str, reply: tm.Reply) -> None:
    click.echo(f"{printable(name)}: ", nl=False)
    while not reply.done:
        time.sleep(_FRAME_S)
        mind.tick(_FRAME_S)
        click.echo(printable(reply.take()), nl=False)
    click.echo()
    if reply.source == "writer":
        mind.wait()  # which raises if the model cannot be had


def _read_save(path: Path) -> dict[str, Any]:
    if not path.parent.is_dir():
        raise click.UsageError(f"there is no folder {path.parent} for {path.name}")
    saved = read_json(path, dict[str, Any], _SAVE, None, _MAX_SAVE_BYTES) if path.exists() else {}
    if not all(isinstance(each, dict) and "messages" in each for each in saved.values()):
        raise click.ClickException(f"{path} cannot be read as {_SAVE}: it does not hold them by name")
    return saved


def _write_save(path: Path, saved: dict[str, Any]) -> None:
    try:
        with whole_file(path) as partial:
            partial.write_text(json.dumps(saved, indent=1), "utf-8")
    except OSError as error:
        raise click.ClickException(f"{path} cannot be written: {error.strerror}") from None

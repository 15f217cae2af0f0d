"""`tickmind talk`."""

import io
import sys
import time
import typing
from collections.abc import Iterator
from pathlib import Path

import click

import tickmind as tm
from tickmind.cli.options import Model, embedder_option, existing_file, lore_option, model_options, new_file
from tickmind.cli.saved_talks import SavedTalks
from tickmind.cli.table import fold, read_table
from tickmind.evaluate.script import Script, call_in_words, play, read_script
from tickmind.files import decode, unix_lines
from tickmind.tables import printable

_INNKEEPER = {"Hilda": "You are Hilda, who keeps the only inn of a mountain village. You are warm, nosy and thrifty."}
_NAMELESS = "Character"
_FRAME_S = 1 / 60
_MAX_INPUT_BYTES = 64_000_000
_END_KEYS = "Ctrl-Z and Enter end" if sys.platform == "win32" else "Ctrl-D ends"


@click.command()
@click.argument("persona", required=False)
@click.option("--personas", type=existing_file, help="A CSV file of characters. Type @NAME to turn to another.")
@click.option("--world", help="What all characters know.")
@lore_option
@embedder_option
@click.option("--script", type=existing_file, help="Play this TOML file's lines, and exit with 1 if one goes wrong.")
@click.option("--save", type=new_file, help="Keep the conversations in this JSON file.")
@click.option(
    "--resume",
    metavar="NAME",
    multiple=True,
    help="Go on with the conversation that is saved under this name, though the persona has changed.",
)
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), metavar="N", default=0, help="[default: 0]")
@model_options
def talk(
    persona: str | None,
    personas: Path | None,
    world: str | None,
    lore: tuple[Path, ...],
    embedder: str | None,
    script: Path | None,
    save: Path | None,
    resume: tuple[str, ...],
    seed: int,
    model: Model,
) -> None:
    """Talk with a character, a line at a time, until the input ends.

    PERSONA is a text such as "You are Mara, a gruff shopkeeper." By default it is an innkeeper.
    """
    if persona and personas:
        raise click.UsageError("give either a persona or --personas")
    if resume and not save:
        raise click.UsageError("--resume needs --save, the file that holds the conversation")
    if script and (personas or save):
        raise click.UsageError("--script plays one character afresh, so it takes neither --personas nor --save")
    if script:
        given = read_script(script)
        with tm.Mind(model, seed=seed, embedder=embedder, lockstep=True) as mind:
            persona, lore = persona or given.persona, (*lore, *map(Path, given.lore))
            if not persona:
                raise click.UsageError(f"{script} has no persona, so give one")
            _play(given, mind, mind.talk(persona, world=world or given.world, lore=lore))
        return
    cast = read_personas(personas) if personas else {_NAMELESS: persona} if persona else _INNKEEPER
    # A file that does not say whose a conversation is has only its name, and these names stood for others too.
    ambiguous = {_NAMELESS, *(_INNKEEPER if personas else ())}
    saved = SavedTalks(save, cast, resume, ambiguous) if save else None
    with tm.Mind(model, seed=seed, embedder=embedder) as mind:
        talks = {name: mind.talk(text, world=world, lore=lore) for name, text in cast.items()}
        if saved:
            saved.load_into(talks)
        talks[name := next(iter(talks))].warm()
        mind.wait()
        click.echo(f"You meet {printable(', '.join(talks))}. {_END_KEYS} it.", err=True)
        lines = iter(sys.stdin.readline, "") if sys.stdin.isatty() else _piped_lines()
        while (line := _next_line(name, lines)) is not None:
            name, line = _addressed(line, name, list(talks))
            if line:
                _stream(mind, name, talks[name].reply_to(line))
                if saved:
                    saved.write(name, talks[name])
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


def _play(script: Script, mind: tm.Mind, talk: tm.Conversation) -> None:
    mind.wait()
    failed = 0
    for line, reply, faults in play(script, mind, talk):
        failed += bool(faults)
        call = [call_in_words(reply.action, reply.arguments)] if script.actions else []
        click.echo(f"{'FAIL' if faults else 'ok  '} {printable(line.say)}")
        for detail in *call, f'"{reply.text}"', *faults:
            click.echo(f"       {printable(detail)}")
    click.echo(f"{len(script.lines) - failed} of {len(script.lines)} lines went as expected")
    if failed:
        sys.exit(1)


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

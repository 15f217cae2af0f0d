"""`tickmind serve`."""

import os
from pathlib import Path

import click

from tickmind.cli.options import Model, embedder_option, existing_file, lore_option, model_options, store_option
from tickmind.decision.decision import Decision
from tickmind.dialogue import moderation
from tickmind.extras import need_extra
from tickmind.mind import Mind
from tickmind.search.lore import read_lore
from tickmind.server.limits import MAX_RATE


@click.command()
@click.argument("decision_files", metavar="[DECISION.toml]...", nargs=-1, type=existing_file)
@click.option("--port", type=click.IntRange(0, 65535), default=8473, show_default=True, help="With 0, a free one.")
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Any but loopback needs a token in TICKMIND_TOKEN."
)
@click.option("--parent", type=click.IntRange(1, 2**32), metavar="PID", help="End when that process does.")
@click.option(
    "--max-rate",
    type=click.IntRange(1),
    default=MAX_RATE,
    show_default=True,
    help="A client's requests or messages a second.",
)
@lore_option
@embedder_option
@store_option
@model_options
def serve(
    decision_files: tuple[Path, ...],
    port: int,
    host: str,
    parent: int | None,
    max_rate: int,
    lore: tuple[Path, ...],
    embedder: str | None,
    store: Path | None,
    model: Model,
) -> None:
    """Answer engines over HTTP and a WebSocket. The first line of output is the URL."""
    need_extra("server", "the server", "starlette", "uvicorn", "websockets")
    from tickmind.server import run
    from tickmind.server.hub import Hub

    decisions: dict[str, Decision] = {}
    for file in decision_files:
        decision = Decision.load(file)
        if decisions.setdefault(decision.name, decision)._key != decision._key:
            raise click.UsageError(f'{file} is the second decision with the name "{decision.name}"')
    lore_files = {path.absolute().name: read_lore(path) for path in lore}
    if len(lore_files) < len(set(lore)):
        raise click.UsageError("clients know lore by its file's name, so each --lore needs a name of its own")
    token = os.environ.pop("TICKMIND_TOKEN", "").strip() or None
    is_needed = run.watch(parent or os.getpid())
    listener, url = run.listen(host, port, token)
    with listener, Mind(model, store=store, embedder=embedder) as mind:
        moderation.usual()  # or the first conversation would hold up every client while the word lists load
        click.echo(url)
        run.run(Hub(mind, decisions, max_rate, lore_files), listener, token, is_needed)

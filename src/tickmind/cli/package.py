"""`tickmind package`."""

from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import click
import msgspec

from tickmind import baking
from tickmind.cli.bake import ask_model, has_gaps
from tickmind.cli.options import (
    existing_file,
    folder_option,
    lore_option,
    max_cells_option,
    naming,
    store_option,
    threads_option,
    warn,
)
from tickmind.decision.decision import Decision
from tickmind.extras import need_extra
from tickmind.inference.local_model import DEFAULT_MODEL, LocalModel
from tickmind.package.cache import cached, digest
from tickmind.package.platforms import PLATFORMS
from tickmind.package.progress import announce
from tickmind.policy.file import read_baked

_ENGINES = "godot", "unity", "unreal", "c"
_RULES_ONLY = (
    'Python runs a .gguf file only with the extra "llama", so the policies hold just the written rules, and the model '
    "answers the rest during the game. To bake every cell, name the original model with --bake-model."
)


@click.command()
@click.argument("decision_files", metavar="[DECISION]...", nargs=-1, type=existing_file)
@click.option("--engine", required=True, type=click.Choice(_ENGINES, False))
@click.option(
    "--platform",
    "platform_names",
    required=True,
    multiple=True,
    type=click.Choice(PLATFORMS, False),
    help="It can be repeated.",
)
@folder_option
@click.option(
    "--model",
    "model_name",
    metavar="NAME",
    default=DEFAULT_MODEL,
    show_default=True,
    help="The model to ship: a hub id or a folder, which is converted to Q4_K_M, or a .gguf file.",
)
@lore_option
@click.option("--no-embedder", is_flag=True, help="Ship 13 MB less. Lore and memories are searched by words alone.")
@click.option("--bake-model", metavar="NAME", help="The model that bakes the decisions.  [default: --model]")
@max_cells_option
@store_option
@threads_option
@click.option(
    "--library",
    "own_build",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Ship this build of the native library, such as one with Vulkan.",
)
@click.option("--force", is_flag=True, help="Replace files that are in the way, though tickmind did not write them.")
def package(
    decision_files: tuple[Path, ...],
    engine: str,
    platform_names: tuple[str, ...],
    folder: Path,
    model_name: str,
    lore: tuple[Path, ...],
    no_embedder: bool,
    bake_model: str | None,
    max_cells: int,
    store: Path | None,
    threads: int | None,
    own_build: Path | None,
    force: bool,
) -> None:
    """Put the model, the native library, the client and baked decisions into a game's project.

    A DECISION is a .toml file, or a policy that is already baked.
    """
    need_extra("package", "packaging a game", "gguf")
    from tickmind.package import contents, library, models, writing

    platforms = [PLATFORMS[name] for name in dict.fromkeys(platform_names)]
    contents.check_platforms(engine, platforms)
    if not own_build:
        library.need_tools()
    elif len(platforms) > 1:
        raise click.UsageError("--library is the build for one platform, so give one --platform")
    else:
        contents.check_library(own_build, platforms[0])
    names = [_name_in(file) for file in decision_files]
    contents.check_decision_names(names)
    lore_files = contents.lore_files(lore)

    with naming(model_name):
        model = models.language_model(model_name)
    teacher = LocalModel(bake_model or model_name, threads=threads)
    if max_cells and not bake_model and models.given_gguf(model_name) and not find_spec("llama_cpp"):
        max_cells = 0
        if not all(map(_is_baked, decision_files)):
            warn(_RULES_ONLY)
    try:
        policies = {
            name: file if _is_baked(file) else _bake(file, teacher, max_cells, store)
            for name, file in zip(names, decision_files, strict=True)
        }
        embedder = None if no_embedder else models.embedder()
        builds = {each: own_build or library.library(each.zig_target) for each in platforms}
    except OSError as error:
        raise click.ClickException(f"{error}; nothing was written") from None

    parts = contents.engine_parts(engine, builds, folder)
    writing.write(folder, parts | contents.data_parts(engine, model, embedder, policies, lore_files), force=force)
    click.echo(f"wrote {folder}")
    click.echo(f"model: {_megabytes(model.file)}")
    if embedder:
        click.echo(f"embedder: {_megabytes(embedder.file)}")
    for platform, build in builds.items():
        click.echo(f"libraries for {platform.name}: {_megabytes(*(build / 'bin').iterdir())}")


def _is_baked(file: Path) -> bool:
    return file.suffix.lower() == ".json"


def _name_in(file: Path) -> str:
    """Raises for a decision that cannot be baked, before minutes are spent."""
    baked = read_baked(file) if _is_baked(file) else baking.blank_policy(Decision.load(file))
    return str(baked.decision["name"])


def _bake(file: Path, teacher: LocalModel, max_cells: int, store: Path | None) -> Path:
    """It is cached, so that each platform gets the same policy."""
    decision = Decision.load(file)
    blank = baking.blank_policy(decision)

    def fill(folder: Path) -> None:
        announce(f"baking {decision.name}")
        baked = ask_model(decision, max_cells, store, teacher, folder / "policy.json") if max_cells else blank
        if max_cells and has_gaps(decision, baked):
            warn("%s: no student is within max_error, so the model answers the other cells in the game", decision.name)
        baking.write(baked, folder)

    inputs = version("tickmind"), file, msgspec.json.encode(blank).decode(), repr(teacher._identity()), str(max_cells)
    return cached("policy", digest(*inputs), fill) / "policy.json"


def _megabytes(*files: Path) -> str:
    return f"{sum(file.stat().st_size for file in files) / 1e6:,.1f} MB"

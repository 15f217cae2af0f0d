"""`tickmind models`."""

import shutil
from pathlib import Path

import click

from tickmind.cli.options import folder_option, local_model, naming, precisions, unwatched, warn
from tickmind.cli.output import print_rows
from tickmind.convert import formats
from tickmind.convert.manifest import size_bytes

_name_argument = click.argument("name", required=False)
_precision_option = click.option("--precision", type=precisions, help="[default: int8, or that of the default model]")
_format_option = click.option(
    "--format", type=click.Choice([formats.PAGED, formats.STANDARD, formats.GGUF], False), default=formats.PAGED
)


@click.group(invoke_without_command=True, context_settings={"show_default": True})
@click.pass_context
def models(context: click.Context) -> None:
    """List, fetch, remove and pack the models on this machine."""
    if context.invoked_subcommand is None:
        context.invoke(list_models)


@models.command("list")
def list_models() -> None:
    """The models that are built."""
    from tickmind.convert.built import all_built

    rows = [[m.source, m.format, m.precision, f"{size_bytes(f) / 1e9:.2f}", str(f)] for f, m in all_built()]
    print_rows(["model", "format", "precision", "GB", "folder"], rows)


@models.command()
@_name_argument
@_precision_option
@_format_option
def fetch(name: str | None, precision: str | None, format: str) -> None:
    """Download and build a model, so that it starts with no network."""
    from tickmind.convert.built import ensure_built

    model = local_model(name)
    with naming(model.name):
        click.echo(ensure_built(model.name, precision or model.precision, unwatched, warn, format).folder)


@models.command()
@click.argument("name")
@click.option("--precision", type=precisions, help="Only those builds.")
@click.option("--download", is_flag=True, help="Its download too, which other programs may share.")
def remove(name: str, precision: str | None, download: bool) -> None:
    """Delete a model's builds. NAME is as the list has it."""
    from tickmind.convert.built import all_built, unfinished
    from tickmind.convert.hub import remove_download

    names = name, str(Path(name).expanduser().resolve())
    folders = {f for f, built in all_built() if built.source in names and precision in (None, built.precision)}
    folders |= {folder for each in names for folder in unfinished(each, precision)}
    with naming(name):
        for folder in sorted(folders):
            shutil.rmtree(folder)
            click.echo(f"removed {folder}")
        if download and (folder_of_download := remove_download(name)):
            click.echo(f"removed {folder_of_download}")
        elif not folders:
            raise click.ClickException(f"there is no such build of {name}; `tickmind models` lists them")


@models.command()
@_name_argument
@_precision_option
@_format_option
@folder_option
def pack(name: str | None, precision: str | None, format: str, folder: Path) -> None:
    """Copy a model into a folder to ship with a game."""
    from tickmind.convert import export

    model = local_model(name)
    with naming(model.name):
        export.pack(model.name, format, precision or model.precision, folder, unwatched, warn)
    click.echo(f"wrote {folder}, {size_bytes(folder) / 1e9:.2f} GB; see to the model's licence before you ship it")

"""`tickmind convert`."""

from pathlib import Path

import click

from tickmind.cli.options import folder_option, naming, precision_option, unwatched, warn
from tickmind.convert.formats import WRITERS
from tickmind.convert.manifest import size_bytes
from tickmind.convert.outside import TOOLS


@click.command()
@click.argument("model")
@click.option("--to", "format", required=True, type=click.Choice([*WRITERS, *TOOLS], case_sensitive=False))
@precision_option
@click.option(
    "--rounding",
    type=click.Choice(["gptq", "nearest"], case_sensitive=False),
    help="At int4. The nearest level takes seconds, not minutes, and decides worse.  [default: gptq]",
)
@click.option("--python", metavar="PATH", help="The Python that has coremltools or litert-torch.  [default: this one]")
@folder_option
def convert(model: str, format: str, precision: str, rounding: str | None, python: str | None, folder: Path) -> None:
    """Write MODEL, a hub id or a checkpoint's folder, in a runtime's format."""
    from tickmind.convert import export

    if rounding and precision != "int4":
        raise click.UsageError("--rounding is for --precision int4")
    tool = TOOLS.get(format)
    if python and not (tool and tool.module):
        raise click.UsageError("--python is for --to coreml and --to tflite")
    with naming(model):
        export.convert(model, format, precision, folder, unwatched, warn, gptq=rounding != "nearest", python=python)
    advice = f"`tickmind verify` cannot check it\nuntested: {tool.untested}" if tool else "`tickmind verify` checks it"
    click.echo(f"wrote {folder}, {size_bytes(folder) / 1e9:.2f} GB; {advice}")

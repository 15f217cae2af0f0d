"""`tickmind why`."""

from pathlib import Path

import click

from tickmind.cli.options import existing_file
from tickmind.tables import printable


@click.command()
@click.argument("checkpoint", type=existing_file)
@click.argument("resident")
def why(checkpoint: Path, resident: str) -> None:
    """Print the story of the resident with that id, from a crowd's checkpoint."""
    from tickmind.crowd.timeline import resident_timeline

    click.echo("\n".join(map(printable, resident_timeline(checkpoint, resident))))

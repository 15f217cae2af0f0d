"""`python -m tickmind.package PART [PLATFORM]` prints the folder of a part of the build, which it makes if need be."""

import logging

import click

from tickmind.errors import TickmindError
from tickmind.package.library import dependencies, library, need_tools
from tickmind.package.platforms import PLATFORMS, host_target
from tickmind.package.sources import sources


@click.command()
@click.argument("part", type=click.Choice(["sources", "dependencies", "library"]))
@click.argument("platform", type=click.Choice(PLATFORMS), required=False)
def main(part: str, platform: str | None) -> None:
    """Prints the folder of a part of the native build. The platform is this machine's unless one is given."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("tickmind").setLevel(logging.INFO)
    target = PLATFORMS[platform].zig_target if platform else host_target()
    try:
        need_tools()
        click.echo(sources() if part == "sources" else (library if part == "library" else dependencies)(target))
    except (TickmindError, OSError) as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()

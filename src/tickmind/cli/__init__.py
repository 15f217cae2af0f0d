"""The `tickmind` command. Results go to standard output, and progress to standard error."""

import logging
from typing import Any

import click

from tickmind.cli.bake import bake
from tickmind.cli.convert import convert
from tickmind.cli.decide import decide
from tickmind.cli.demo import demo
from tickmind.cli.doctor import doctor
from tickmind.cli.matrix import matrix
from tickmind.cli.models import models
from tickmind.cli.output import write_utf8
from tickmind.cli.package import package
from tickmind.cli.report import report
from tickmind.cli.rules import check, rules, teach
from tickmind.cli.serve import serve
from tickmind.cli.talk import talk
from tickmind.cli.verify import verify
from tickmind.cli.why import why
from tickmind.errors import TickmindError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TickmindError as error:
            raise click.ClickException(str(error)) from None


_ALL = (
    bake, check, convert, decide, demo, doctor, matrix, models, package, report, rules, serve, talk, teach, verify, why,
)  # fmt: skip


@click.group(cls=_Commands, commands=_ALL, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tickmind")
def main() -> None:
    """A language model's decisions for games and simulations, without the wait."""
    write_utf8()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("tickmind").setLevel(logging.INFO)

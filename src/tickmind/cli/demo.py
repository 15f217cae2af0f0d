"""`tickmind demo`."""

import json
import math
from collections.abc import Callable
from pathlib import Path

import click

from tickmind.cli.city import city
from tickmind.cli.numbers import NumberFormat
from tickmind.cli.options import Model, existing_file, model_options, record_option, store_option
from tickmind.cli.table import one_of, read_table
from tickmind.demos.goalkeeper.shots import HEIGHTS, SIDES, SPEEDS_M_S, Chance
from tickmind.extras import need_extra

_HEADLESS_S = 60.0
_HEADERS = {"head": True, "left_foot": False, "right_foot": False, "foot": False}


@click.group(commands=[city])
def demo() -> None:
    """Run a demonstration."""


@demo.command()
@click.option("--shots", "shots_file", type=existing_file, help="Play the shots in this CSV file, not invented ones.")
@click.option("--seconds", type=click.FloatRange(0, min_open=True), help="Stop after this long.  [headless: 60]")
@click.option("--headless", is_flag=True, help="Open no window. This is the default where there is no display.")
@click.option("--blocking", is_flag=True, help="Begin with a blocking call a shot, as the B key does.")
@click.option("--prepare/--no-prepare", default=True, help="Let the model work ahead between shots.  [default: on]")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option("--seed", type=int, default=0, show_default=True)
@store_option
@record_option
@model_options
def goalkeeper(
    shots_file: Path | None,
    seconds: float | None,
    headless: bool,
    blocking: bool,
    prepare: bool,
    store: Path | None,
    record: Path | None,
    as_json: bool,
    seed: int,
    model: Model,
) -> None:
    """A goalkeeper at 60 frames a second, who dives by rules that the model reads, and reacts as it judges."""
    need_extra("demo", "the demo", "pymunk", "pygame")
    from tickmind.demos.goalkeeper.play import open_window, play

    chances = read_chances(shots_file) if shots_file else None
    if chances:
        slowest, fastest = SPEEDS_M_S
        note = f"starts and goal zones are the file's; speeds are drawn from {slowest:g} to {fastest:g} m/s"
        click.echo(f"{len(chances):,} shots: {note}", err=True)
    window = None if headless else open_window(real_shots=bool(chances))
    if not headless and window is None:
        click.echo("there is no display, so the demo runs headless", err=True)
    seconds = seconds or (math.inf if window else _HEADLESS_S)
    result = play(
        model,
        chances,
        seconds=seconds,
        window=window,
        blocking=blocking,
        seed=seed,
        prepare=prepare,
        store=store,
        record=record,
    )
    model_error = result.pop("model_error")
    click.echo(
        json.dumps(result) if as_json else "\n".join(f"{key:20}{_plain(value)}" for key, value in result.items())
    )
    if model_error:
        raise click.ClickException(f"the keeper had no model: {model_error}")


def read_chances(path: Path) -> list[Chance]:
    table = read_table(path, ["distance_m", "offset_m", "body_part", "zone_side", "zone_height"])
    # A pitch has no thousands of metres, so a point is a decimal point under any separator.
    numbers = NumberFormat.of([table.columns["distance_m"], table.columns["offset_m"]], assume_point=True)

    def metres(least: float, most: float) -> Callable[[str], float]:
        def parse(text: str) -> float:
            if not least <= (value := numbers.parse(text)) <= most:
                raise ValueError(f"expected {least:g} to {most:g} metres; got {text}")
            return value

        return parse

    columns = (
        table.read("distance_m", metres(0, 120)),
        table.read("offset_m", metres(-45, 45)),
        table.read("body_part", one_of(_HEADERS)),
        table.read("zone_side", one_of({side: side for side in SIDES} | {"center": "centre"})),
        table.read("zone_height", one_of({height: height for height in HEIGHTS})),
    )
    return list(map(Chance, *columns))


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_plain(entry)}" for key, entry in value.items())
    return f"{value:.3f}" if isinstance(value, float) else str(value)

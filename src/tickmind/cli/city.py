"""`tickmind demo city`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np
from tqdm import tqdm

import tickmind as tm
from tickmind.cli.numbers import NumberFormat
from tickmind.cli.options import Model, existing_file, model_options, new_file, record_option, store_option
from tickmind.cli.table import one_of, read_table
from tickmind.demos.city import people
from tickmind.errors import TickmindError
from tickmind.extras import need_extra

STAND_IN = "stand-in"
_RESIDENTS = 4000


@click.command()
@click.option("--people", "people_file", type=existing_file, help="A CSV file of residents, instead of invented ones.")
@click.option("--residents", type=click.IntRange(1, 10_000_000), help="How many.  [default: 4000, or the whole file]")
@click.option("--days", type=click.IntRange(1, 3650), default=1, show_default=True)
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), metavar="N", default=0, help="[default: 0]")
@click.option("--close-metro", type=click.IntRange(0), metavar="DAY", help="Close it from this day on; 0 is the first.")
@click.option("--checkpoint", type=new_file, help="Keep the run here: to resume it, and for `tickmind why`.")
@click.option("--events", type=new_file, help="Write the events to this .csv or .parquet file.")
@click.option("--plot", type=new_file, help="Draw the map and the plots here.  [default: city.png, unless --json]")
@click.option("--sync", is_flag=True, help="All boroughs take each step together, instead of each at its own pace.")
@click.option("--ray", is_flag=True, help="Run the boroughs as Ray actors: on the cluster in RAY_ADDRESS, or here.")
@click.option("--json", "as_json", is_flag=True, help="Print the ledger as JSON.")
@store_option
@record_option
@model_options
def city(
    people_file: Path | None,
    residents: int | None,
    days: int,
    seed: int,
    close_metro: int | None,
    checkpoint: Path | None,
    events: Path | None,
    plot: Path | None,
    sync: bool,
    ray: bool,
    as_json: bool,
    store: Path | None,
    record: Path | None,
    model: Model,
) -> None:
    """A city of residents who live by habit, and decide with the model when the day goes wrong.

    `--model stand-in` is a scripted stand-in, which takes seconds.
    """
    from tickmind.demos.city import routine, stand_in
    from tickmind.demos.city.city import STEPS_PER_DAY, build

    plot = _check_outputs(events, plot, as_json)
    census = read_people(people_file, residents) if people_file else people.invent(residents or _RESIDENTS, seed)
    scripted = isinstance(model, tm.LocalModel) and model.name == STAND_IN
    name, trips = "a scripted stand-in" if scripted else model.name, {}
    options: dict[str, Any] = {"checkpoint": checkpoint, "ray": ray} | ({"lead": 0} if sync else {})
    with (
        tm.Mind(stand_in.MODEL if scripted else model, store=store, record=record, seed=seed) as mind,
        build(mind, census, seed=seed, metro_closed_from=close_metro, **options) as crowd,
    ):
        if (saved := len(crowd.ledger())) > days:
            raise click.ClickException(f"the checkpoint holds {saved} days already; give --days {saved} or more")
        if saved < days:
            mind.wait()
        with tqdm(None, "living", days * STEPS_PER_DAY, False, unit="half-hour", disable=None) as bar:
            for day in range(days):
                crowd.run(progress=lambda lived: bar.update(lived - bar.n))
                trips[day] = routine.trips(crowd.residents, STEPS_PER_DAY)
        ledger, count = crowd.ledger(), len(census["id"])
        if as_json:
            click.echo(json.dumps({"residents": count, "model": name, "digest": ledger[-1]["digest"], "days": ledger}))
        else:
            click.echo(f"{count:,} residents, decided by {name}\n\n{ledger}\n\n  digest {ledger[-1]['digest']}")
        if events:
            crowd.export(events)
        if plot:
            from tickmind.demos.city.picture import draw

            metro_runs = close_metro is None or close_metro >= days
            draw(crowd, trips, f"{count:,} residents, decided by {name}", metro_runs, plot)
            click.echo(f"the map and the plots are in {plot}", err=True)


def _check_outputs(events: Path | None, plot: Path | None, as_json: bool) -> Path | None:
    """Before the run, which may take long. Returns where the picture goes."""
    from tickmind.crowd.export import check_format

    if events:
        check_format(events)
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.UsageError(f"--plot takes a .png, .svg or .pdf file; got {plot}")
    for path in filter(None, (events, plot)):
        if not path.parent.is_dir():
            raise click.UsageError(f"there is no folder {path.parent} for {path.name}")
    if as_json and not plot:
        return None
    try:
        need_extra("demo", "the picture", "matplotlib")
    except TickmindError as advice:
        if plot:
            raise
        click.echo(advice, err=True)
        return None
    return plot or Path("city.png")


def read_people(path: Path, most: int | None) -> people.Columns:
    table = read_table(path, ["id", "zone", "age", "role", "household_income", "vehicles"])
    if most and most > len(table.lines):
        raise click.ClickException(f"{path} has {len(table.lines):,} residents, not {most:,}")
    seen: set[int] = set()
    numeric = ("id", "zone", "age", "household_income", "vehicles")
    numbers = NumberFormat.of([table.columns[name] for name in numeric], assume_point=False)
    incomes = NumberFormat.of([table.columns["household_income"]], assume_point=False)

    def whole(least: float, highest: float) -> Callable[[str], int]:
        def parse(text: str) -> int:
            if not least <= (value := numbers.parse(text)) <= highest or value % 1:
                raise ValueError(f"expected a whole number from {least:,} to {highest:,}; got {text}")
            return int(value)

        return parse

    def new_id(text: str) -> int:
        if (value := whole(0, 2**53)(text)) in seen:
            raise ValueError(f"an earlier line has the id {value} too")
        seen.add(value)
        return value

    def dollars(text: str) -> int:
        if not abs(value := incomes.parse_money(text)) <= 10**10:
            raise ValueError(f"expected a yearly income; got {text}")
        return round(value)

    parsers = {"id": new_id, "zone": whole(1, 10**9), "age": whole(0, 130), "vehicles": whole(0, 99)}
    columns = {
        name: np.array(table.read(name, parse)) for name, parse in (parsers | {"household_income": dollars}).items()
    }
    columns["role"] = np.array(table.read("role", one_of({role: role for role in people.ROLES})))
    # Evenly, since a census is often sorted by household or by zone.
    rows = np.linspace(0, len(table.lines), most or len(table.lines), endpoint=False).astype(np.intp)
    return {name: column[rows] for name, column in columns.items()}

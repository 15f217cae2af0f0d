"""`tickmind rules`, `tickmind teach` and `tickmind check`."""

from pathlib import Path

import click

from tickmind.cli.options import Model, existing_file, model_options
from tickmind.decision.decision import Decision
from tickmind.errors import ModelError
from tickmind.evaluate.changes import changes
from tickmind.inference.reading.limits import why_unreadable
from tickmind.lookup.lookup import Lookup
from tickmind.lookup.rule_list import RuleList
from tickmind.mind import Mind
from tickmind.policy.rules import Rules
from tickmind.tables import printable

_decision_argument = click.argument("decision_file", metavar="DECISION.toml", type=existing_file)
_SKIP, _QUIT = "s", "q"


@click.command()
@_decision_argument
@click.option("--write", is_flag=True, help="Put the rules that were read into the file, where you can correct them.")
@model_options
def rules(decision_file: Path, write: bool, model: Model) -> None:
    """Show a decision's rules, each beside the sentence that it was read from."""
    from tickmind.decision.edit import add_rules

    decision = Decision.load(decision_file)
    with _mind_for(model, decision) as mind:
        found = RuleList(lookup := _read(mind, decision))
    click.echo(found)
    read = found[len(decision.rules) :]
    if write and read:
        _refuse_a_change(lookup)
        add_rules(decision_file, read)
        click.echo(f"Wrote {len(read)} of them into {decision_file}, and set read = false.")
    elif write:
        click.echo(f"No rule was read, so {decision_file} is unchanged.")
    elif any(rule.doubtful for rule in read):
        click.echo("To settle the doubtful ones, run `tickmind teach`, or add --write and correct them.", err=True)


@click.command()
@_decision_argument
@click.option("--questions", type=click.IntRange(1), default=10, show_default=True, help="Ask this many at most.")
@model_options
def teach(decision_file: Path, questions: int, model: Model) -> None:
    """Ask you about the states on which likely readings disagree, and save your answers as examples."""
    from tickmind.decision.edit import add_example

    decision, skipped, saved = Decision.load(decision_file), set[int](), 0
    if cause := why_unreadable(decision):
        raise click.ClickException(f"{decision.name}: there is no reading to teach, since {cause}")
    with _mind_for(model, decision) as mind:
        for number in range(1, questions + 1):
            reading = _read(mind, decision).reading
            cell = next((each for each in reading.questions if each not in skipped), None) if reading else None
            if cell is None:
                click.echo("There is no other state on which the likely readings disagree.")
                break
            if (answer := _ask(decision, cell, number)) == _QUIT:
                break
            skipped.add(cell)
            if answer != _SKIP:
                action = list(decision.actions)[int(answer) - 1]
                decision = add_example(decision_file, decision._grid.sample(cell), action)
                saved += 1
        click.echo(f"\n{RuleList(_read(mind, decision))}")
    click.echo(f"Examples added to {decision_file}: {saved}")


@click.command()
@_decision_argument
@click.option("--against", "old_file", type=existing_file, metavar="OLD.toml", help="Say what has changed since this.")
@model_options
def check(decision_file: Path, old_file: Path | None, model: Model) -> None:
    """Exit with 1 if an example is broken or an action is unreachable."""
    decision = Decision.load(decision_file)
    old = Decision._load(old_file, name=decision.name) if old_file else None  # a copy's file may have any name
    with _mind_for(model, decision, old or decision) as mind:
        lookup = _read(mind, decision)
        if old:
            lines = changes(old, _read(mind, old).rules, decision, lookup.rules)
            click.echo(f"Changes since {old_file}:" if lines else f"It behaves as {old_file} does.")
            for line in lines:
                click.echo(f"  {printable(line)}")
    found = RuleList(lookup)
    if faults := found._faults():
        raise click.ClickException("\n".join([f"{decision.name} fails the check.", *map(printable, faults)]))
    doubtful = sum(rule.doubtful for rule in found)
    click.echo(f"{printable(decision.name)}: no example is broken, and every action can be taken.")
    if doubtful:
        click.echo(f"Doubtful rules: {doubtful} of {len(found)}. `tickmind rules` shows them.")


def _mind_for(model: Model, *decisions: Decision) -> Mind:
    """No model is loaded for decisions whose rules are all written."""
    return Mind(model if any(not why_unreadable(each) and Rules(each).open_share() for each in decisions) else [])


def _read(mind: Mind, decision: Decision) -> Lookup:
    """Blocks. A reading that is on disk does not wait for the model to load."""
    _, lookup = mind._lookup(decision)
    if lookup.reading_status == "pending":
        if not lookup.reading:
            click.echo(f"reading the prompt of {printable(decision.name)}, which is done once", err=True)
        mind.wait()
    if lookup.reading_status in ("pending", "failed"):
        raise ModelError(f"{decision.name}: the prompt could not be read: {lookup.reading_error}")
    return lookup


def _refuse_a_change(lookup: Lookup) -> None:
    """A `never` rule that was read gives way to the written rules. Once it is written, it does not."""
    all_written = Rules(lookup.decision._changed(_rules=lookup.rules.all))
    if lines := changes(lookup.decision, lookup.rules, lookup.decision, all_written):
        advice = "The prompt forbids what a written rule orders, so change one of them. Written out, it would take"
        raise click.ClickException("\n  ".join([f"nothing was written. {advice}", *map(printable, lines)]))


def _ask(decision: Decision, cell: int, number: int) -> str:
    """The number of an action, or one of the two letters."""
    click.echo(f"\nQuestion {number}. {printable(decision._grid.describe(cell))}")
    allowed, answers = Rules(decision).narrow(cell, None), dict[str, str]()
    for place, (action, words) in enumerate(decision.actions.items(), 1):
        if allowed is None or action in allowed:
            click.echo(printable(f"  {place}. {action}: {words}"))
            answers |= {action.casefold(): str(place), words.casefold(): str(place)}
    answers = {_SKIP: _SKIP, _QUIT: _QUIT} | {place: place for place in answers.values()} | answers
    while True:
        try:
            given = click.prompt(f"What should it do? ({_SKIP} to skip, {_QUIT} to quit)")
        except click.Abort:
            return _QUIT
        if answer := answers.get(given.strip().casefold()):
            return answer
        click.echo("Type an action's number or its id.")

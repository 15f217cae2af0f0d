"""policy.json: a baked decision. docs/reference.md describes the format."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from msgspec import Meta, Raw, Struct, json
from msgspec.structs import replace

from tickmind.decision.answer import Answer
from tickmind.decision.checks import shown
from tickmind.decision.decision import Decision
from tickmind.decision.rule import BinRule
from tickmind.errors import DefinitionError
from tickmind.files import VALUE_BYTES, check_parsed_size, parsed_bytes, read_json
from tickmind.policy.student import Weights

VERSION = 2
"""Only a policy with rules is marked so. The others stay at 1, which every client reads."""
MAX_FILE_BYTES = 128_000_000
MAX_TABLE_BYTES = 750_000_000
"""In memory. It is enough for a million cells with three probabilities each."""
_ROW_BYTES = 660  # with its answer, however little the file says of it
_USUAL = {
    "voters": 1, "ttl": None, "hard": False, "on_device": False, "min_confidence": 0, "read": True, "guess": True,
}  # fmt: skip
_WholeNumber = int | float  # Godot writes 1 as 1.0


class Row(Struct, frozen=True, omit_defaults=True):
    action: str
    probabilities: list[Annotated[float, Meta(ge=0, le=1)]] | None = None
    params: list[float] | None = None

    @classmethod
    def of(cls, decision: Decision, answer: Answer) -> Self:
        shares = answer.probabilities and [float(f"{answer.probabilities.get(a, 0):.5g}") for a in decision.actions]
        return cls(answer.action, shares or None, [answer.params[key] for key in decision.params] or None)


class Measured(Struct, frozen=True):
    """The student against the model, on cells drawn evenly from those outside the table."""

    cells: _WholeNumber
    answered: _WholeNumber
    agreed: _WholeNumber
    error_bound: float


class Order(Struct, frozen=True):
    """The names whose order counts, as lists, since a JSON tool may reorder the keys of an object."""

    features: list[str]
    actions: list[str]
    params: list[str]
    levels: dict[str, list[str]]
    """By param."""

    @classmethod
    def of(cls, decision: Decision) -> Self:
        levels = {key: list(dict(param.levels)) for key, param in decision.params.items()}
        return cls(list(decision.features), list(decision.actions), list(decision.params), levels)


class Baked(Struct, frozen=True, kw_only=True):
    format: Literal["tickmind-policy"]
    version: Annotated[int, Meta(ge=1)] | Annotated[float, Meta(ge=1)] = 1
    model: str
    decision: dict[str, Any]
    order: Order | None = None
    """Files from release 0.1.0 have none."""
    rules: list[BinRule] = []
    """The written ones, which the decision has too, and then those that were read."""
    table: dict[int, Row]
    student: Weights | None
    threshold: float | None
    measured: Measured | None

    @classmethod
    def blank(cls, decision: Decision, model: str = "", read: Sequence[BinRule] = ()) -> Self:
        """The definition and its rules alone."""
        settings = {"fallback": decision.fallback, "max_error": decision.max_error}
        settings |= {key: getattr(decision, key) for key, usual in _USUAL.items() if getattr(decision, key) != usual}
        return cls(
            format="tickmind-policy",
            version=VERSION if decision.rules or read else 1,
            model=model,
            decision=decision._table() | settings,
            order=Order.of(decision),
            rules=[*decision._rules, *read],
            table={},
            student=None,
            threshold=None,
            measured=None,
        )


class _Table(Struct):
    table: Raw = Raw()


def most_rows(decision: Decision) -> int:
    """That a table of that decision may have."""
    values = 8 + len(decision.actions) + (3 + len(decision.params) if decision.params else 0)
    return MAX_TABLE_BYTES // max(values * VALUE_BYTES, _ROW_BYTES)


def check_size(content: bytes) -> None:
    """Raises `ValueError` for a policy.json that is over a limit."""
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"it is over the limit of {MAX_FILE_BYTES // 1_000_000} MB")
    table = bytes(json.decode(content, type=_Table).table)
    table_bytes = parsed_bytes(table)
    check_parsed_size(parsed_bytes(content) - table_bytes)
    check_parsed_size(max(table_bytes, table.count(b"{") * _ROW_BYTES), MAX_TABLE_BYTES, "its table")


def read_baked(path: Path) -> Baked:
    """The file's contents, with the definition as it was baked, however its keys have been ordered since."""
    what = "a policy from `tickmind bake`"
    baked = read_json(path, Baked, what, VERSION, MAX_FILE_BYTES, check_size)
    try:
        return replace(baked, decision=with_integers(_ordered_definition(baked)))
    except DefinitionError as error:
        raise DefinitionError(f"{path}: {error}") from None
    except RecursionError:
        raise DefinitionError(f"{path} cannot be read as {what}: it is nested too deeply") from None


def with_integers(value: Any) -> Any:
    """A copy of parsed JSON with whole numbers as integers, since Godot writes `sectors = 8` as 8.0."""
    if isinstance(value, dict):
        return {key: with_integers(part) for key, part in value.items()}
    if isinstance(value, list):
        return [with_integers(part) for part in value]
    # An edge of -0.0 is hashed as such, so it has to keep its sign.
    if isinstance(value, float) and value.is_integer() and str(value) != "-0.0":
        return int(value)
    return value


def _ordered_definition(baked: Baked) -> dict[str, Any]:
    definition, order = dict(baked.decision), baked.order
    if order is None:
        # `bake` has always written the prompt before the features, and sorting puts it after them.
        if [key for key in definition if key in ("prompt", "features")] == ["features", "prompt"]:
            raise DefinitionError(
                'its keys have been put in another order, and it has no "order" to restore them from; '
                "use the file as it was baked, or bake it again"
            )
        return definition

    definition["features"] = _reordered(definition.get("features"), order.features, "the features")
    definition["actions"] = _reordered(definition.get("actions"), order.actions, "the actions")
    params = _reordered(definition.get("params"), order.params, "the params")
    if order.levels.keys() != params.keys():
        raise DefinitionError(
            f'"order" must have levels for just the params {shown(list(params))}; got {shown(list(order.levels))}'
        )
    for key, param in params.items():
        if not isinstance(param, dict):
            raise DefinitionError(f'param "{key}" must be a table; got {shown(param)}')
        levels = _reordered(param.get("levels"), order.levels[key], f'the levels of param "{key}"')
        params[key] = param | {"levels": levels}
    definition["params"] = params
    return definition


def _reordered(table: object, names: list[str], what: str) -> dict[str, Any]:
    entries = table if isinstance(table, dict) else {}
    if sorted(names) != sorted(entries):
        raise DefinitionError(
            f'"order" must list each of {what} once: {shown(list(entries))}; got {shown(names)}; bake the policy again'
        )
    return {name: entries[name] for name in names}

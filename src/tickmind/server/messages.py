"""What clients send."""

from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from tickmind.server.limits import MAX_ITEMS, Refusal, check_depth

T = TypeVar("T")

PROTOCOL = 1

Id = Annotated[str, Meta(max_length=256)]
Cell = Annotated[str, Meta(pattern=r"^[0-9]{1,19}$")]
Allowed = list[str] | None


class DecideItem(Struct, forbid_unknown_fields=True):
    state: dict[str, Any]
    allowed: Allowed = None


class DecideRequest(DecideItem, kw_only=True):
    decision: str


class SampledCall(Struct, forbid_unknown_fields=True):
    cell: Cell
    allowed: Allowed = None


class _Message(Struct, tag=str.lower, forbid_unknown_fields=True, kw_only=True):
    pass


class Define(_Message):
    definition: dict[str, Any] | None = None
    toml: str | None = None
    decision: str = "decision"


class Follow(_Message):
    decision: str


class Decide(_Message):
    id: Id
    decision: str
    questions: Annotated[list[DecideItem], Meta(max_length=MAX_ITEMS)]


class Report(_Message):
    decision: str
    misses: Annotated[tuple[Cell, ...], Meta(max_length=MAX_ITEMS)] = ()
    calls: Annotated[int, Meta(ge=0, le=2**40)] = 0
    sample: Annotated[tuple[SampledCall, ...], Meta(max_length=MAX_ITEMS)] = ()


class About(_Message, kw_only=True):
    decision: str
    within: float
    state: dict[str, Any] | None = None
    cell: Cell | None = None
    texts: list[str] | None = None


class Ask(About, kw_only=True):
    id: Id
    allowed: Allowed = None


class Expect(About, kw_only=True):
    likelihood: float = 1.0


class Prepare(_Message):
    decision: str
    max_cells: Annotated[int, Meta(ge=1, le=1_000_000)] = 2000


class Cancel(_Message):
    id: Id


class Tick(_Message):
    dt: Annotated[float, Meta(ge=0, le=1e9)]


class Throttle(_Message):
    level: str | int


class Talk(_Message):
    talk: Id
    persona: str
    memory: dict[str, Any] | None = None
    world: str | None = None
    lore: list[str] | None = None
    lore_files: list[str] | None = None
    lines: list[str] | None = None
    fillers: list[str] | None = None
    deflections: list[str] | None = None
    moderation: bool | None = None
    window: int | None = None
    on_device: bool | None = None


class ActionForm(Struct, forbid_unknown_fields=True):
    words: str
    arguments: dict[str, Any] = {}
    examples: list[Any] = []
    run: bool = False
    """The client carries it out, and sends its result."""


Actions = dict[str, str | ActionForm] | None


class Say(_Message):
    id: Id
    talk: Id
    text: str
    context: str | None = None
    actions: Actions = None
    max_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    stop: list[str] | None = None
    hard: bool | None = None
    within: float | None = None


class CallResult(_Message, tag="result"):
    id: Id
    text: str | None = None
    failed: bool = False


class Note(_Message):
    talk: Id
    text: str


class Warm(_Message):
    talk: Id
    context: str | None = None
    actions: Actions = None


class End(_Message):
    talk: Id


Dialogue = Talk | Say | CallResult | Note | Warm | End
Message = Define | Follow | Decide | Report | Ask | Expect | Prepare | Cancel | Tick | Throttle | Dialogue

# Not strict, since Godot writes every number that it has read as a float.
MESSAGES = msgspec.json.Decoder[Message](Message, strict=False)
REQUESTS = msgspec.json.Decoder(DecideRequest)


class _IdOnly(Struct):
    id: Id | None = None


def decode(decoder: "msgspec.json.Decoder[T]", message: bytes) -> T:
    check_depth(message)
    try:
        return decoder.decode(message)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Refusal(400, f"the message is not valid: {str(error)[:200]}") from None


def id_in(message: bytes) -> str | None:
    """Of a message that was refused, if that much of it can be read."""
    try:
        return msgspec.json.decode(message, type=_IdOnly).id
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


def options(message: Struct, *but: str) -> dict[str, Any]:
    """The fields that were given, as keyword arguments."""
    return {
        key: value for key, value in msgspec.structs.asdict(message).items() if value is not None and key not in but
    }

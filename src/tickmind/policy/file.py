"""policy.json: a baked decision. docs/baking.md describes the format."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from tickmind.errors import DefinitionError
from tickmind.policy.student import Weights

FORMAT, VERSION = "tickmind-policy", 1
MAX_FILE_BYTES = 256_000_000


class Row(Struct, frozen=True, omit_defaults=True):
    action: str
    probabilities: list[float] | None = None
    params: list[float] | None = None


class Measured(Struct, frozen=True):
    """The student against the model, on cells drawn evenly from those outside the table."""

    cells: int
    answered: int
    agreed: int
    error_bound: float


class Baked(Struct, frozen=True, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    model: str
    decision: dict[str, Any]
    table: dict[int, Row]
    student: Weights | None
    threshold: float | None
    measured: Measured | None


class _Marks(Struct):
    format: Any = None
    version: Any = None


def read_baked(path: Path) -> Baked:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_FILE_BYTES + 1).removeprefix(b"\xef\xbb\xbf")
        if len(text) > MAX_FILE_BYTES:
            raise DefinitionError(f"the file is over the limit of {MAX_FILE_BYTES // 1_000_000} MB")
        marks = msgspec.json.decode(text, type=_Marks)
        if marks.format != FORMAT:
            raise DefinitionError("the file is not a policy; `tickmind bake` makes one")
        if marks.version != VERSION:
            raise DefinitionError(
                f"the file has version {marks.version}, and this tickmind reads {VERSION}; upgrade it"
            )
        return msgspec.json.decode(text, type=Baked)
    except OSError as error:
        raise DefinitionError(f"cannot be read: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise DefinitionError(f"the file is damaged: {error}") from None

"""Files are written by rename, so that a failure leaves nothing new that looks whole, and read up to a limit."""

import codecs
import json
import locale
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from tickmind.errors import DefinitionError

T = TypeVar("T")

MAX_PARSED_BYTES = 250_000_000
VALUE_BYTES = 60  # in memory, for a number or a short text; a list or a table takes two more

_PIECE_BYTES = 1_000_000  # as one text, a file with a single emoji would take four times its size
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = ("cp932", "cp949", "cp1251", "cp1254", "cp1256", "big5hkscs", "gb18030")
# A few accents cannot tell Windows-1252 from these: with them, one Western file in seven was misread, as in "Muńoz".
# So each takes its place only on a Windows whose own code page it is, where Excel saves in it.
_LOOKALIKE_PAGES = ("cp874", "cp1250", "cp1253", "cp1255", "cp1257")
_log = logging.getLogger("tickmind")


class _Versioned(msgspec.Struct):
    version: int | float  # Godot writes 1 as 1.0


def decode(content: bytes, name: object) -> str:
    """The text, however it was saved. A `ValueError` says why there is none. `name` is for the log."""
    import chardet  # here, to keep `import tickmind` quick

    own_page = locale.getencoding() if locale.getencoding() in _LOOKALIKE_PAGES else "cp1252"
    found = chardet.detect(
        content,
        max_bytes=len(content) + 1,
        include_encodings=(*_UNICODE, own_page, *_CODE_PAGES),
        no_match_encoding=None,
        compat_names=False,
    )
    if (encoding := found["encoding"]) is None:
        raise ValueError(f"it is not text, but {_describe(found['mime_type'] or '')}")
    if encoding not in _UNICODE:
        _log.info("%s is read as %s; if its letters come out wrong, save it as UTF-8", name, encoding)
    try:
        return content.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        raise ValueError(f"its {encoding} text is damaged at byte {error.start:,}; save it again as UTF-8") from None


def _describe(mime_type: str) -> str:
    if "spreadsheet" in mime_type:
        return 'a spreadsheet\'s workbook; save the sheet as "CSV UTF-8"'
    if mime_type in ("", "application/octet-stream"):
        return "binary data (an .xls workbook, or many control characters); save it as plain text in UTF-8"
    return f"{mime_type}; save it as plain text in UTF-8"


def read_text(path: Path, max_bytes: int) -> str:
    """A user's text file. A `ValueError` says why it cannot be read."""
    return decode(_read_bytes(path, max_bytes), path)


def _read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise ValueError(error.strerror) from None
    if len(content) > max_bytes:
        raise ValueError(f"it is over the limit of {max_bytes // 1_000_000} MB")
    return content


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("TICKMIND_CACHE") or platformdirs.user_cache_dir("tickmind", appauthor=False))


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parsed_bytes(content: bytes) -> int:
    """About what the values of that JSON would take in memory, which can be thirty times their size in the file."""
    commas, colons, lists, tables = map(content.count, b",:[{")
    return VALUE_BYTES * (commas + colons + 2 * (lists + tables))


def check_parsed_size(size_bytes: int, most_bytes: int = MAX_PARSED_BYTES, what: str = "it") -> None:
    if size_bytes > most_bytes:
        raise ValueError(f"{what} would take over {most_bytes // 1_000_000} MB of memory, which is the limit")


def read_json(
    path: Path,
    kind: type[T],
    what: str,
    newest: int | None,
    max_bytes: int,
    check_size: Callable[[bytes], None] = lambda content: check_parsed_size(parsed_bytes(content)),
) -> T:
    """`newest` is the last `version` that this release reads, or `None` for a format that has none at its top."""
    try:
        if not (content := _in_utf8(_read_bytes(path, max_bytes))):
            raise ValueError("it is empty")
        if newest and (version := msgspec.json.decode(content, type=_Versioned).version) > newest:
            raise ValueError(f"it is of version {version}, and this release reads up to {newest}; upgrade tickmind")
        check_size(content)
        return msgspec.json.decode(content, type=kind)
    except UnicodeDecodeError:
        cause = "it is not Unicode text, as JSON must be; save it as UTF-8"
    except RecursionError:
        cause = "it is nested too deeply"
    except ValueError as error:
        cause = str(error)
    raise DefinitionError(f"{path} cannot be read as {what}: {cause}")


def _in_utf8(content: bytes) -> bytes:
    """JSON is always Unicode, so a game that loads a policy is spared the 30 MB of a guess at code pages."""
    encoding = json.detect_encoding(content)
    if encoding == "utf-8" and content.isascii():
        return content
    pieces = (content[start : start + _PIECE_BYTES] for start in range(0, len(content), _PIECE_BYTES))
    return b"".join(text.encode() for text in codecs.iterdecode(pieces, encoding))


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yields where to write."""
    with _beside(path) as partial:
        yield partial
        partial.replace(path)


def write_together(contents: Mapping[Path, bytes]) -> None:
    """If one of the files cannot be replaced, or the user interrupts, all are left as they were."""
    with ExitStack() as temporary, ExitStack() as undo:
        partials = {path: temporary.enter_context(_beside(path)) for path in contents}
        for path, partial in partials.items():
            partial.write_bytes(contents[path])
        for path, partial in partials.items():
            earlier = temporary.enter_context(_beside(path))
            if path.is_file():
                earlier.write_bytes(path.read_bytes())
            undo.callback(_put_back, path, partial, earlier)
            partial.replace(path)
        undo.pop_all()


def _put_back(path: Path, partial: Path, earlier: Path) -> None:
    if partial.exists():  # so it never took the file's place
        return
    if earlier.exists():
        earlier.replace(path)
    else:
        path.unlink()


@contextmanager
def _beside(path: Path) -> Iterator[Path]:
    partial = path.with_name(f"{path.name}.{os.urandom(4).hex()}.partial")
    try:
        yield partial
    finally:
        partial.unlink(missing_ok=True)

"""Files are written by rename, so that a failure leaves nothing new that looks whole, and read up to a limit."""

import json
import locale
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from tickmind.errors import DefinitionError

T = TypeVar("T")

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


def read_json(path: Path, kind: type[T], what: str, newest: int | None, max_bytes: int) -> T:
    """`newest` is the last `version` that this release reads, or `None` for a format that has none at its top."""
    try:
        content = _read_bytes(path, max_bytes)
        # JSON is always Unicode, so a game that loads a policy is spared the 30 MB of a guess at code pages.
        if not (text := content.decode(json.detect_encoding(content))):
            raise ValueError("it is empty")
        if newest and (version := msgspec.json.decode(text, type=_Versioned).version) > newest:
            raise ValueError(f"it is of version {version}, and this release reads up to {newest}; upgrade tickmind")
        return msgspec.json.decode(text, type=kind)
    except UnicodeDecodeError:
        cause = "it is not Unicode text, as JSON must be; save it as UTF-8"
    except RecursionError:
        cause = "it is nested too deeply"
    except ValueError as error:
        cause = str(error)
    raise DefinitionError(f"{path} cannot be read as {what}: {cause}")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yields where to write."""
    partial = path.with_name(f"{path.name}.{os.urandom(4).hex()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)

"""The lore that a game gives, as documents. Files are only looked at here; the worker reads them."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.errors import DefinitionError
from tickmind.search.jobs import Document, Lore

Entry = str | os.PathLike[str] | Document
LoreArgument = Entry | Iterable[Entry] | None

MAX_LORE_BYTES, _MAX_DOCUMENTS = 20_000_000, 200_000
_SUFFIXES = ".md", ".markdown", ".txt"
_LONGEST_PATH = 260
_SURELY_A_PATH = re.compile(r"[\w.~:/\\-]+(\.[a-z]{2,8}|[/\\])|.*[/\\].*\.(md|txt)", re.IGNORECASE | re.ASCII)


def read_lore(given: LoreArgument) -> Lore:
    if given is None:
        return ()
    is_single = isinstance(given, str | os.PathLike | Document)
    entries = (given,) if is_single else checks.items(given, "lore", _MAX_DOCUMENTS)
    lore = tuple(document for place, entry in enumerate(entries) for document in _documents(entry, place))
    if sum(len(document.text) + document.stamp[0] for document in lore) > MAX_LORE_BYTES:
        raise DefinitionError(f"the lore is over the limit of {MAX_LORE_BYTES // 1_000_000} MB")
    return lore


def text_document(text: str, place: int) -> Document:
    return Document(f"lore[{place}]", text if text.isascii() else text.encode(errors="replace").decode())


def _documents(entry: object, place: int) -> Iterator[Document]:
    if isinstance(entry, Document):
        yield entry
    elif isinstance(entry, str) and not _is_path(entry):
        yield text_document(entry, place)
    elif not isinstance(entry, str | os.PathLike):
        raise DefinitionError(f"each entry of lore must be a text or a path; got {shown(entry)}")
    elif not (path := Path(entry).expanduser()).is_dir():
        yield _file_document(path, path.name)
    elif files := sorted(each for each in path.rglob("*") if each.suffix.lower() in _SUFFIXES and each.is_file()):
        yield from (_file_document(file, file.relative_to(path).as_posix()) for file in files)
    else:
        raise DefinitionError(f"the lore's folder {path} has no file that ends in {' or '.join(_SUFFIXES)}")


def _is_path(text: str) -> bool:
    if not 0 < len(text) <= _LONGEST_PATH or text[-1] in ".!?" or not text.isprintable():
        return False
    return bool(_SURELY_A_PATH.fullmatch(text)) or os.path.exists(text)  # noqa: PTH110, which raises for a long name


def _file_document(path: Path, name: str) -> Document:
    try:
        status = path.stat()
    except OSError as error:
        raise DefinitionError(f"the lore {path} cannot be read: {error.strerror}") from None
    return Document(name, path=str(path.absolute()), stamp=(status.st_size, status.st_mtime_ns))

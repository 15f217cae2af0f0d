"""A text or Markdown document as passages."""

import re
from collections.abc import Iterable, Iterator

from tickmind.files import unix_lines
from tickmind.search.jobs import Message, Passage
from tickmind.sentences import is_question, sentences, shortened, whole_words

_PASSAGE_BYTES = 700
_WEIGHTS = {"user": 1.0, "note": 1.0, "assistant": 0.8, "question": 0.6}
_LONGEST_SENTENCE, _HEADING_CHARS, _NAME_CHARS = 400, 80, 40

_HEADING = re.compile(r"(#{1,6})\s+(.*)")
_UNDERLINE = re.compile(r"={3,}|-{3,}|\*{3,}|`{3,}.*")
_LIST_MARK = re.compile(r"(?:[-*+\u2022]|\d{1,3}[.)])\s+")
_TABLE_RULE = re.compile(r"[-|: ]+")
_LINK = re.compile(r"!?\[([^][\n]{0,200})\]\([^()\n]{0,500}\)|\[\[(?:[^][|\n]{0,200}\|)?([^][\n]{1,200})\]\]")
_MARKS = re.compile(r"[*`]+|(?<!\w)_++|(?<!_)_++(?!\w)|</?[a-zA-Z][^<>\n]{0,200}>")


def passages_of(name: str, text: str) -> Iterator[Passage]:
    """Paragraphs, as far as the embedder takes one in."""
    for heading, block in _blocks(_without_comments(unix_lines(text))):
        for piece in pieces_of(block, _PASSAGE_BYTES):
            yield Passage(piece, f"{name}: {heading or shortened(piece, _NAME_CHARS)}", heading)


def memories_of(messages: Iterable[Message]) -> Iterator[Passage]:
    """An old question is much like a new one, but seldom holds its answer."""
    for message in messages:
        for piece in pieces_of(message.content, _PASSAGE_BYTES) if message.role != "summary" else ():
            weight = _WEIGHTS["question" if all(map(is_question, sentences(piece))) else message.role]
            yield Passage(piece, message.role, weight=weight)


def pieces_of(text: str, most_bytes: int) -> Iterator[str]:
    """Runs of whole sentences."""
    piece = ""
    for sentence in (part for each in sentences(text) for part in _parts(each)):
        if piece and len(piece.encode()) + len(sentence.encode()) > most_bytes:
            yield piece
            piece = ""
        piece = f"{piece} {sentence}".strip()
    if piece:
        yield piece


def _parts(sentence: str) -> Iterator[str]:
    start = 0
    while len(sentence) - start > _LONGEST_SENTENCE:
        part = whole_words(sentence[start : start + _LONGEST_SENTENCE])
        start += len(part)
        yield part.strip()
    yield sentence[start:]


def _without_comments(text: str) -> str:
    """A comment may hold what the designer keeps from the player."""
    first, *others = text.split("<!--")
    return first + "".join(part.partition("-->")[2] if "-->" in part else part for part in others)


def _blocks(text: str) -> Iterator[tuple[str, str]]:
    """Each paragraph, item of a list and row of a table, with its heading."""
    heading, paragraph, columns = "", list[str](), list[str]()
    for raw in [*text.split("\n"), ""]:
        line = raw.strip().lstrip("> ")
        title, item, is_rule = _HEADING.fullmatch(line), _LIST_MARK.match(line), _UNDERLINE.fullmatch(line)
        if is_rule and line[0] in "=-" and len(paragraph) == 1 and len(paragraph[0]) <= _HEADING_CHARS:
            heading = _plain(paragraph.pop())
        if paragraph and (title or item or is_rule or line[:1] in ("", "|")):
            yield heading, _plain(" ".join(paragraph))
            paragraph = []
        if line.startswith("|"):
            cells = [_plain(cell) for cell in line.strip("|").split("|")]
            if columns and not _TABLE_RULE.fullmatch(line):
                yield heading, _row(columns, cells)
            columns = columns or cells
            continue
        columns = []
        if title:
            heading = _plain(title[2].rstrip("# "))[:_HEADING_CHARS]
        elif line and not is_rule:
            paragraph.append(line[item.end() :] if item else line)


def _row(columns: Iterable[str], cells: Iterable[str]) -> str:
    return "; ".join(f"{column[:_NAME_CHARS]}: {cell}" for column, cell in zip(columns, cells, strict=False) if cell)


def _plain(text: str) -> str:
    return " ".join(_MARKS.sub("", _LINK.sub(lambda link: link[1] or link[2] or "", text)).split())

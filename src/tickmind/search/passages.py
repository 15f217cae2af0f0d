"""A text or Markdown document as passages."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from tickmind.data_files import THRESHOLDS, pattern
from tickmind.files import unix_lines
from tickmind.search.jobs import Message, Passage
from tickmind.sentences import is_about_speaker, is_question, sentences, shortened, whole_words

_TUNED = THRESHOLDS["search"]
_LONGEST_SENTENCE, _HEADING_CHARS, _NAME_CHARS, _SHORT_ITEM_CHARS = 400, 80, 40, 80

_FRONT_MATTER = pattern("markdown", "front_matter")
_HEADING = pattern("markdown", "heading")
_TITLE = pattern("markdown", "title")
_BOLD_LINE = pattern("markdown", "bold_line")
_RULE = pattern("markdown", "rule")
_LIST_MARK = pattern("markdown", "list_mark")
_TABLE_RULE = pattern("markdown", "table_rule")
_LINK = pattern("markdown", "link")
_MARKS = pattern("markdown", "marks")


def passages_of(name: str, text: str) -> Iterator[Passage]:
    """Paragraphs, as far as the embedder takes one in."""
    for heading, block in _blocks(_without_comments(unix_lines(text))):
        for piece in _pieces_of(block):
            yield Passage(piece, f"{name}: {heading or shortened(piece, _NAME_CHARS)}", heading)


def memories_of(message: Message) -> Iterator[Passage]:
    """Notes, and what players say of themselves, matter most. An old question is like a new one, but has no answer."""
    for piece in _pieces_of(message.content) if message.role != "summary" else ():
        if all(map(is_question, sentences(piece))):
            yield Passage(piece, message.role, weight=_TUNED["weight_of_question"])
        elif message.role == "note" or (message.role == "user" and is_about_speaker(piece)):
            yield Passage(piece, message.role)
        else:
            yield Passage(piece, message.role, weight=_TUNED["weight_of_talk"])


def _pieces_of(text: str) -> Iterator[str]:
    """Runs of whole sentences."""
    piece = ""
    for sentence in (part for each in sentences(text) for part in _parts(each)):
        if piece and len(piece.encode()) + len(sentence.encode()) > _TUNED["passage_bytes"]:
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
    """Each block with its two nearest headings. The title of a document that has only one says nothing of a part."""
    has_one_title = len(_TITLE.findall(text)) == 1
    headings: dict[int, str] = {}
    for level, block in _parts_of_markdown(_FRONT_MATTER.sub("", text, 1)):
        if level:
            headings = {above: each for above, each in headings.items() if above < level}
            headings[level] = block[:_HEADING_CHARS]
        else:
            nearest = [each for above, each in headings.items() if above > 1 or not has_one_title or len(headings) == 1]
            yield ", ".join(nearest[-2:]), block


def _parts_of_markdown(text: str) -> Iterator[tuple[int, str]]:
    """Each heading with its level, and with 0 each paragraph, item of a list and row of a table."""
    paragraph, columns, leads_list = list[str](), list[str](), False
    for raw, following in pairwise([*text.split("\n"), "", ""]):
        line = raw.strip().lstrip("> ")
        item, level = _LIST_MARK.match(line), _level(line, following.strip(), is_alone=not paragraph)
        leads_list = bool(paragraph) and (paragraph[-1].endswith(":") or leads_list)
        is_part = item and (raw[0].isspace() or (leads_list and len(line) < _SHORT_ITEM_CHARS))
        is_gap = not line and leads_list and _LIST_MARK.match(following)
        if paragraph and not (is_part or is_gap) and (level or item or line[:1] in ("", "|") or _RULE.fullmatch(line)):
            yield 0, _plain(" ".join(paragraph))
            paragraph = []
        if line.startswith("|"):
            cells = [_plain(cell) for cell in line.strip("|").split("|")]
            if columns and not _TABLE_RULE.fullmatch(line):
                yield 0, _row(columns, cells)
            columns = columns or cells
            continue
        columns = []
        if level:
            yield level, _plain(line.strip("#")).rstrip(":")
        elif item:
            is_unended = bool(paragraph) and paragraph[-1][-1].isalnum()
            paragraph[-1:] = [*(last + ";" * is_unended for last in paragraph[-1:]), line[item.end() :]]
        elif line and not _RULE.fullmatch(line):
            paragraph.append(line)


def _level(line: str, following: str, *, is_alone: bool) -> int:
    """Of a heading, or 0."""
    if marks := _HEADING.match(line):
        return len(marks[1])
    if not (is_alone and 0 < len(line) <= _HEADING_CHARS) or _RULE.fullmatch(line):
        return 0
    if _RULE.fullmatch(following) and following[0] in "=-":
        return 1 if following[0] == "=" else 2
    return 7 if _BOLD_LINE.fullmatch(line) else 0


def _row(columns: Iterable[str], cells: Iterable[str]) -> str:
    return "; ".join(f"{column[:_NAME_CHARS]}: {cell}" for column, cell in zip(columns, cells, strict=False) if cell)


def _plain(text: str) -> str:
    return " ".join(_MARKS.sub("", _LINK.sub(lambda link: link[1] or link[2] or "", text)).split())

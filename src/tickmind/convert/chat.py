"""From turns of a chat to tokens, in such a way that no text can pass for one of the template's special tokens."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import NoReturn, Protocol

import tokenizers
from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tickmind.errors import ModelError

_SYSTEM, _USER = "\ue000", "\ue001"  # private-use characters that hold the turns' places in the template
_TODAY = date(2025, 7, 1)  # for a template that tells the date, since an answer must not change overnight
_TRAINING_TAG = re.compile(r"\{%([-+]?)\s*(end)?generation\s*([-+]?)%\}")  # marks what was trained on; prints nothing
_SAMPLE = "Ça va? The 12 gates' keys, naïvely, weigh 3.5 kg.\n\n好 Привет"


class Tokenizer(Protocol):
    special: dict[str, int]

    def encode(self, text: str) -> list[int]:
        """Never gives a special token."""

    def decode(self, tokens: Sequence[int]) -> str: ...


class FileTokenizer:
    """The tokenizer.json of that folder."""

    def __init__(self, folder: Path) -> None:
        try:
            self._tokenizer = tokenizers.Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8"))
        except Exception as error:  # the library raises no narrower kind
            raise ModelError(f"{folder / 'tokenizer.json'} cannot be read ({error})") from None
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True
        self.special = {t.content: i for i, t in self._tokenizer.get_added_tokens_decoder().items() if t.special}

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(tokens))


class Chat:
    def __init__(self, tokenizer: Tokenizer, settings: Mapping[str, str]) -> None:
        self._encode, self.text, special = tokenizer.encode, tokenizer.decode, tokenizer.special
        self._special, self.endings = special, frozenset(special.values())
        """A reply ends at any special token, so a character cannot forge a turn either."""
        longest_first = "|".join(map(re.escape, sorted(special, key=len, reverse=True))) or "(?!)"
        pieces = re.split(f"({longest_first})", _render(settings))
        self._pieces: list[int | str] = [special.get(piece, piece) for piece in pieces if piece]
        # SentencePiece begins each text with a space, which one that goes on from another must not have.
        self._lead = "" if self._encode("\n") + self._encode("a") == self._encode("\na") else "\n"
        self._lead_tokens = len(self._encode(self._lead))

    def shares_tokens_with(self, other: "Chat") -> bool:
        return (self._special, self.plain(_SAMPLE)) == (other._special, other.plain(_SAMPLE))

    def plain(self, text: str) -> list[int]:
        """A text that goes on from another."""
        return self._encode(self._lead + text)[self._lead_tokens :]

    def encode(self, system: str, user: str, reply: str) -> list[int]:
        """The two turns, and a reply that has begun with these words."""
        turns = {ord(_SYSTEM): system, ord(_USER): user}
        pieces = [piece.translate(turns) if isinstance(piece, str) else piece for piece in self._pieces]
        pieces.append(f"{pieces.pop()}{reply}" if isinstance(pieces[-1], str) else reply)
        return [token for piece in pieces for token in (self._encode(piece) if isinstance(piece, str) else [piece])]


def _render(settings: Mapping[str, str]) -> str:
    """A template with no system turn gets that text in the user's."""

    def refuse(message: str) -> NoReturn:
        raise TemplateError(message)

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.globals |= {"raise_exception": refuse, "strftime_now": _TODAY.strftime}
    options = {"add_generation_prompt": True, "enable_thinking": False}
    template = _TRAINING_TAG.sub(r"{%\1 \2with \3%}", settings["template"])
    for turns in {"system": _SYSTEM, "user": _USER}, {"user": f"{_SYSTEM}\n\n{_USER}"}:
        messages, cause = [{"role": role, "content": text} for role, text in turns.items()], "it leaves out a turn"
        try:
            text = environment.from_string(template).render(settings, messages=messages, **options)
        except TemplateError as error:
            cause = str(error)
        else:
            if _SYSTEM in text and _USER in text:
                return text
    raise ModelError(f"its chat template cannot be used ({cause})")

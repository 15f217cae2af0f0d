"""Noticing that a server has cut a prompt short. Ollama does so in silence, and only its count of tokens shows it."""

import math
import re

from tickmind.inference.served.service import Messages

_LATIN_TOKEN = re.compile(r"[A-Za-z\u00c0-\u052f]+|\d{1,3}|[^\w\s]{1,8}(?=\s|$)")
_OTHER_LETTER = re.compile(r"[^\W\u0000-\u052f]")
_LETTERS_PER_TOKEN = 2.5  # of Chinese or Thai, with a tokenizer that suits it
_SMALLEST_USUAL_COUNT = 1020  # Ollama keeps half of its context, which is 2,048 tokens at the least unless it is set
_SMALL_CONTEXTS, _USUAL_CONTEXTS = (256, 512), [1024 << n for n in range(8)]
_MOST_LETTERS_PER_TOKEN = 5  # over a whole prompt, in any language


class PromptCut(Exception):
    pass


class PromptLengths:
    def __init__(self) -> None:
        self._cut_tokens = math.inf
        self._cause = ""

    def check_before(self, messages: Messages) -> None:
        """Raises for a prompt that is no shorter than one which was cut."""
        if self._cause and _fewest_tokens(messages) >= self._cut_tokens:
            raise PromptCut(self._cause)

    def check_after(self, messages: Messages, counted: int) -> None:
        """Other low counts are not taken for a cut, since some servers leave out what they had cached."""
        is_a_context = counted >= _SMALLEST_USUAL_COUNT or any(abs(counted - size) <= 4 for size in _SMALL_CONTEXTS)
        fewest, letters = _fewest_tokens(messages), sum(len(message["content"]) for message in messages)
        fills_context = any(0 <= size - counted <= 4 for size in _USUAL_CONTEXTS)
        if (is_a_context and counted < fewest) or (fills_context and letters > _MOST_LETTERS_PER_TOKEN * counted):
            self._cut_tokens = min(self._cut_tokens, fewest)
            self._cause = (
                f"the prompt is too long: the server read only {counted:,} tokens of its {letters:,} letters; "
                "shorten it, or give the server a larger context (for Ollama, set OLLAMA_CONTEXT_LENGTH)"
            )
            raise PromptCut(self._cause)


def _fewest_tokens(messages: Messages) -> int:
    """A word, a short number and the marks that end a word each take a token at least."""
    text = "\n".join(message["content"] for message in messages)
    return len(_LATIN_TOKEN.findall(text)) + int(len(_OTHER_LETTER.findall(text)) / _LETTERS_PER_TOKEN)

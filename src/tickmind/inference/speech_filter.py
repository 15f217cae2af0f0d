"""What a model writes, made fit for a speech bubble: spoken words, whole, with no invented number or worn sentence."""

from collections.abc import Callable

from tickmind.inference.amounts import KnownAmounts
from tickmind.inference.narration import NarrationFilter, name_in
from tickmind.inference.speech import Speech
from tickmind.sentences import sentence_ends, sentences, whole_words

_LONGEST_HELD = 400  # of a sentence that has no end


class SpeechFilter:
    """Passes each part on to `say` as soon as nothing that follows can count against it."""

    def __init__(
        self, speech: Speech, say: Callable[[str], None], amounts: KnownAmounts | None, *, is_steered: bool = False
    ) -> None:
        """Unless the model is steered clear of other amounts, a reply that is likely to state one is held by sentences.

        A sentence that is held can be left out whole. Any other breaks off before an invented number.
        """
        self.has_begun = self.has_spoken = False
        self._say, self._is_plain, self._amounts = say, speech.plain, amounts
        self._holds_sentences = bool(speech.has_facts and amounts and not (amounts.is_empty or is_steered))
        self.character_name = name_in(speech.character)
        lines = (turn.text for turn in speech.turns if turn.role == "user")
        self._narration = NarrationFilter(speech.character, lines, speech.begun)
        self._worn = _worn_sentences(speech)
        self._sentence, self._shown = "", 0
        """The one that is under way, and how much of it has been passed on."""
        self._repeated = ""
        self._goes_on = bool(speech.begun)

    @property
    def is_over(self) -> bool:
        return self._narration.is_over

    def add(self, piece: str) -> None:
        self.has_begun = True
        if self._is_plain:
            self._show(piece)
            return
        self._take(self._narration.add(piece))
        if len(self._sentence) > _LONGEST_HELD:
            self._end_sentence(len(self._settled().rstrip()) or len(self._sentence))
        elif not (self._holds_sentences or any(worn.startswith(self._sentence.strip()) for worn in self._worn)):
            settled = self._settled().rstrip()
            self._show(settled[self._shown :])
            self._shown = max(self._shown, len(settled))

    def finish(self, *, is_cut: bool) -> None:
        """A reply that is cut has run out of tokens, perhaps within a word."""
        self._take(self._narration.add("", is_last=True))
        if is_cut and not self.is_over and self._sentence[-1:].isalnum() and not self._narration.is_between_words:
            whole = whole_words(self._sentence).rstrip()
            self._sentence = whole if whole or self.has_spoken else self._sentence
        self._end_sentence(len(self._sentence))
        if not self.has_spoken:
            self._show(self._repeated)

    def _take(self, spoken: str) -> None:
        self._sentence += spoken
        while end := next(sentence_ends(self._sentence), 0):
            self._end_sentence(end)

    def _settled(self) -> str:
        words = self._sentence if self._narration.is_between_words else whole_words(self._sentence)
        return self._amounts.settled(words) if self._amounts else words

    def _end_sentence(self, end: int) -> None:
        sentence, shown = self._sentence[:end], self._shown
        self._sentence, self._shown = self._sentence[end:], max(shown - end, 0)
        if self._amounts and self._amounts.first_invented(sentence, is_whole=True) is not None:
            self._show("..." if shown else "")
        elif sentence.strip() in self._worn and not shown:
            self._repeated += sentence
        else:
            self._show(sentence[shown:])

    def _show(self, text: str) -> None:
        if text := text if self.has_spoken or self._goes_on else text.lstrip():
            self.has_spoken = True
            self._say(text)


def _worn_sentences(speech: Speech) -> set[str]:
    """Those in both of the character's last two replies."""
    replies = [turn.text for turn in speech.turns if turn.role == "assistant"][-2:]
    return set(sentences(replies[0])) & set(sentences(replies[1])) if len(replies) == 2 else set()

"""Picking the tokens of a character's reply, so that it invents no number and wears no phrase out."""

from collections import Counter, defaultdict

from tickmind.convert.chat import Chat
from tickmind.data_files import THRESHOLDS, pattern
from tickmind.inference.amounts import KnownAmounts, amounts_in
from tickmind.inference.local.network import Logits
from tickmind.inference.local.sampler import TokenSampler
from tickmind.inference.speech import Sampling, Speech

_REPLIES, _PENALTY = THRESHOLDS["reply"]["worn_replies"], THRESHOLDS["reply"]["worn_penalty"]
_START = -1
_ENDS_A_CLAUSE = pattern("reply", "ends_a_clause")
_ENDS_NO_NUMBER = pattern("reply", "ends_no_number")


class ReplySampler:
    def __init__(self, chat: Chat, speech: Speech, sampling: Sampling, forced: list[int]) -> None:
        """A reply that begins with forced tokens ends with their clause, or it would go on "but I hear that"."""
        self.tokens: list[int] = []
        self._forced = forced
        self._chat, self._sampler, self._begun = chat, TokenSampler(sampling), speech.begun[-100:]
        self.amounts = None if speech.plain else KnownAmounts(speech.facts())
        self._worn = _worn_phrases(chat, speech)
        self._checked = 0
        """How many tokens are past doubt, and are not looked at again."""

    def pick(self, logits: Logits) -> int:
        """Adds one to `tokens`. It changes the logits."""
        if len(self.tokens) < len(self._forced):
            token: int | None = self._forced[len(self.tokens)]
        else:
            logits[self._worn.get((_START, _START, *self.tokens[-2:])[-2:], [])] -= _PENALTY
            token = self._sampler.pick(logits, self._allows)
        if token is not None and self._is_number(token) and self._allows(best := int(logits.argmax())):
            token = best  # by chance, a count would be given as a price
        if self._forced and token is not None and _ENDS_A_CLAUSE.match(self._chat.text([token])):
            self._forced = [*self.tokens, *self._chat.plain("."), min(self._chat.endings)]
            token = self._forced[len(self.tokens)]
        self.tokens.append(self._break_off() if token is None else token)
        if _ENDS_NO_NUMBER.search(self._chat.text(self.tokens[-2:])):
            self._begun, self._checked = "", len(self.tokens)
        return self.tokens[-1]

    def _is_number(self, token: int) -> bool:
        return self.amounts is not None and any(amounts_in(self._chat.text([token])))

    def _break_off(self) -> int:
        """Forced to go on, a model spells its number in some other way, or takes a known one that does not belong."""
        hesitation = self._chat.plain("...")[0]
        return min(self._chat.endings) if hesitation in self.tokens[-8:] else hesitation

    def _allows(self, token: int) -> bool:
        if self.amounts is None:
            return True
        text = self._begun + self._chat.text([*self.tokens[self._checked :], token])
        return self.amounts.first_invented(text, is_whole=token in self._chat.endings) is None


def _worn_phrases(chat: Chat, speech: Speech) -> dict[tuple[int, ...], list[int]]:
    """The last token of each three that stand in two of the last replies, by the two before it. Facts are not worn."""

    def triples(text: str) -> set[tuple[int, int, int]]:
        tokens = [_START, _START, *chat.plain(text)]
        return set(zip(tokens, tokens[1:], tokens[2:], strict=False))

    places = [place for place, turn in enumerate(speech.turns) if turn.role == "assistant"][-_REPLIES:]
    counts = Counter(triple for place in places for triple in triples(speech.turns[place].text))
    worn = defaultdict[tuple[int, ...], list[int]](list)
    if len(places) > 1:
        facts = triples(" ".join(["", *(turn.text for turn in speech.turns[places[-1] + 1 :])]))
        for triple in counts.keys() - facts:
            if counts[triple] > 1:
                worn[triple[:2]].append(triple[2])
    return worn

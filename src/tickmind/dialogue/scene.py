"""What a character has before it as it answers one line, and the speeches that the models are given of that."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from tickmind.data_files import THRESHOLDS, WORDING
from tickmind.dialogue.history import MAX_CHARS
from tickmind.inference.calls import ActionSpec, Call, Offer
from tickmind.inference.speech import Sampling, Speech, Turn, quotable
from tickmind.search.jobs import Found
from tickmind.sentences import asks_to_recall, is_question

_WORDS: dict[str, str] = WORDING["scene"]
_MEMORIES: dict[str, str] = WORDING["scene"]["memory"]
_FACTUAL_TEMPERATURE = THRESHOLDS["reply"]["factual_temperature"]


class Scene(Struct, frozen=True):
    persona: Turn
    """With the world."""
    character: str
    has_lore: bool
    history: list[Turn]
    context: str
    actions: dict[str, ActionSpec]
    line: str

    def to_read_ahead(self, *, keep: bool) -> Iterator[Speech]:
        yield Speech(self._opening(), has_lore=self.has_lore, background=True, keep=keep)
        if self.actions:
            yield Speech(self._opening(), offer=self._offer(), character=self.character, background=True)

    def to_understand(self) -> Speech:
        return Speech([*self._opening(), Turn("user", self.line)], offer=self._offer(), character=self.character)

    def to_speak(self, sampling: Sampling, found: Found, call: Call, result: str | None, *, has_failed: bool) -> Speech:
        """What is new in this turn comes last, so that the embedded model has read all before it."""
        turns = [*self._opening(), *_retrieved(found, self.line), Turn("user", self.line)]
        if result:
            happened = result[:MAX_CHARS].encode(errors="replace").decode()
            turns.append(Turn("system", _WORDS["result"].format(result=happened)))
        elif call.action:
            turns.append(Turn("system", _direction(self.actions[call.action], call, has_failed=has_failed)))
        if (result or found.lore or found.memories) and "temperature" not in sampling.given:
            sampling = replace(sampling, temperature=_FACTUAL_TEMPERATURE)
        has_facts = bool(self.context or result or found.lore)
        return Speech(turns, sampling, character=self.character, has_lore=self.has_lore, has_facts=has_facts)

    def _opening(self) -> list[Turn]:
        context = [Turn("system", _WORDS["context"].format(context=self.context))] if self.context else []
        return [self.persona, *self.history, *context]

    def _offer(self) -> Offer:
        return Offer(self.actions, self.context)


def _retrieved(found: Found, line: str) -> Iterator[Turn]:
    if found.lore:
        passages = " ".join(passage.with_heading for passage in reversed(found.lore))
        yield Turn("system", _WORDS["lore"].format(passages=passages), "lore")
    if found.memories:
        memories = [_MEMORIES[each.source].format(text=quotable(each.text)) for each in reversed(found.memories)]
        is_useful = asks_to_recall(line) or (is_question(line) and not found.lore)
        advice = _WORDS["useful" if is_useful else "maybe_useless"].format(line=quotable(line))
        yield Turn("system", _WORDS["memories"].format(memories=" ".join(memories), advice=advice), "memory")


def _direction(action: ActionSpec, call: Call, *, has_failed: bool) -> str:
    words, argument = action.in_words(call.arguments), (call.argument or "").replace("_", " ")
    if has_failed:
        return _WORDS["failed"].format(words=words)
    if call.obstacle == "impossible":
        return _WORDS["impossible"].format(words=action.words, argument=argument)
    if call.obstacle and argument and call.argument not in call.arguments:
        return _WORDS["unsure_of_argument"].format(words=words, argument=argument)
    return _WORDS["unsure" if call.obstacle else "decided"].format(words=words)

"""What a character has before it as it answers one line, and the speeches that the models are given of that."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from tickmind.dialogue.history import MAX_CHARS
from tickmind.inference.calls import ActionSpec, Call, Offer
from tickmind.inference.speech import LORE_OPENING, MEMORY_OPENING, Sampling, Speech, Turn, quotable
from tickmind.search.jobs import Found
from tickmind.sentences import is_about_speaker, is_question

_MEMORIES = {"user": 'The player told you, "{}"', "assistant": 'You said, "{}"', "note": "{}"}
_FACTUAL_TEMPERATURE = 0.3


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
            turns.append(Turn("system", f"This has just happened: {happened} You tell the player that it has."))
        elif call.action:
            turns.append(Turn("system", _direction(self.actions[call.action], call, has_failed=has_failed)))
        if (result or found.lore or found.memories) and "temperature" not in sampling.given:
            sampling = replace(sampling, temperature=_FACTUAL_TEMPERATURE)
        has_facts = bool(self.context or result or found.lore)
        return Speech(turns, sampling, character=self.character, has_lore=self.has_lore, has_facts=has_facts)

    def _opening(self) -> list[Turn]:
        context = [Turn("system", f"What is true now: {self.context}")] if self.context else []
        return [self.persona, *self.history, *context]

    def _offer(self) -> Offer:
        return Offer(self.actions, self.context)


def _retrieved(found: Found, line: str) -> Iterator[Turn]:
    if found.lore:
        yield Turn("system", f"{LORE_OPENING}{' '.join(passage.with_heading for passage in reversed(found.lore))}")
    if found.memories:
        memories = (_MEMORIES[each.source].format(quotable(each.text)) for each in reversed(found.memories))
        is_asked = is_question(line) and (not found.lore or is_about_speaker(line))
        advice = f'So you can answer the question "{quotable(line)}" exactly.' if is_asked else "It may not matter now."
        yield Turn("system", f"{MEMORY_OPENING}{' '.join(memories)} {advice}")


def _direction(action: ActionSpec, call: Call, *, has_failed: bool) -> str:
    words, argument = action.in_words(call.arguments), (call.argument or "").replace("_", " ")
    if has_failed:
        return f"You try to {words}, but it does not work. You say that it cannot be done."
    if call.obstacle == "impossible":
        return f"You cannot {action.words} with that {argument}. You do nothing, and say that you cannot."
    if call.obstacle and argument and call.argument not in call.arguments:
        return f"Before you can {words}, you need to know the {argument}. You do nothing yet, and ask about that."
    if call.obstacle:
        return f"You are not sure whether they want you to {words}. You do nothing yet, and ask if they do."
    return f"You decide to {words}, and say so."

"""A conversation as the embedded model is shown it: a scene that it is writing.

    user:       <world and persona> Write the scene as a dialogue.
    assistant:  (<a note, or the context>)
                The visitor says, "<the player's line>"
                You say, "<the reply>"

Given the player's lines as a user's turns, the default model answers as an assistant: "As an AI, I cannot know the
weather." Spoken text loses its quotation marks and line breaks, so it cannot pass for the game's.
"""

from collections.abc import Sequence

from tickmind.convert.chat import Chat
from tickmind.data_files import THRESHOLDS, WORDING
from tickmind.inference.speech import Speech, Turn, quotable
from tickmind.sentences import THE_PLAYER, is_about_speaker, is_question

_WORDS = WORDING["dialogue"]
_OPENINGS = _WORDS["opening"]
_SHARES_OF_NOT_KNOWING: dict[str, float] = THRESHOLDS["reply"]["not_knowing"]


class DialoguePrompt:
    def __init__(self, chat: Chat, speech: Speech) -> None:
        self._chat, self._speech = chat, speech
        first, *self._turns = speech.turns
        scene = _WORDS["task"].format(persona=first.text) + _WORDS["of_lore"] * speech.has_lore
        system, task = (first.text, self._turns.pop().text) if speech.plain else (_WORDS["system"], scene)
        self.persona = chat.encode(system, task, "")

    def tokens(self) -> list[int]:
        """Up to where the reply goes on or, if none is wanted, to where the player's next line will."""
        speech = self._speech
        if speech.plain:
            return self.persona + self._chat.plain(speech.begun)
        return self._lines(
            _with_memories_last(self._turns),
            _OPENINGS["assistant" if speech.sampling else "user"] + quotable(speech.begun),
        )

    def not_knowing(self) -> list[int]:
        """How the reply begins if the lore has no answer. Empty unless the line asks about the world."""
        speech, (role, text, _) = self._speech, self._speech.turns[-1]
        is_asked = speech.has_lore and role == "user" and is_question(text) and not is_about_speaker(text)
        return self._chat.plain(_WORDS["not_knowing"]) if is_asked and not speech.begun else []

    def share_of_not_knowing(self) -> float:
        """The probability of that opening from which it is taken."""
        replies = [turn.text for turn in self._turns if turn.role == "assistant"]
        if not (replies and any(turn.kind == "lore" for turn in self._turns)):
            return _SHARES_OF_NOT_KNOWING["at_first"]
        has_said_so = any(_WORDS["not_knowing"] in text for text in replies)
        return _SHARES_OF_NOT_KNOWING["after_the_same" if has_said_so else "after_replies"]

    def _lines(self, turns: Sequence[Turn], last: str) -> list[int]:
        return self.persona + self._chat.plain("".join(map(_line, turns)) + last)


def _line(turn: Turn) -> str:
    if turn.role != "system":
        return f'{_OPENINGS[turn.role]}{quotable(turn.text)}"\n'
    text = THE_PLAYER.sub(rf"\1 {_WORDS['player']}", " ".join(turn.text.split()))
    return str(_WORDS["note"].format(text=text))


def _with_memories_last(turns: list[Turn]) -> list[Turn]:
    """Before the player's line, they are lost in the talk, and the model often passes them over."""
    if len(turns) > 1 and turns[-2].kind == "memory":
        return [*turns[:-2], turns[-1], turns[-2]]
    return turns

"""A conversation as the embedded model is shown it: a scene that it is writing.

    user:       <world and persona> Write the scene as a dialogue.
    assistant:  (<a note, or the context>)
                The visitor says, "<the player's line>"
                You say, "<the reply>"

Given the player's lines as a user's turns, the default model answers as an assistant: "As an AI, I cannot know the
weather." Spoken text loses its quotation marks and line breaks, so it cannot pass for the game's.
"""

import re
from collections.abc import Sequence

from tickmind.convert.chat import Chat
from tickmind.inference.speech import LORE_OPENING, MEMORY_OPENING, Speech, Turn, quotable
from tickmind.sentences import is_about_speaker, is_question

_SYSTEM = "You write scenes for a story."
_TASK = "Write the scene as a dialogue in short lines. Stay true to the character and to the facts."
_OF_LORE = """ \
The character answers questions about the world in one sentence, and only from what they know. \
They never make up a name or a fact. As in this other scene:

(You know this: The weir: It was built by Tobit Marsh, a miller with one daughter. \
Eels: They are caught in autumn.)
The visitor says, "What is the miller's daughter called?"
You say, "I don't know her name."
The visitor says, "who put up that dam"
You say, "Tobit Marsh, the miller, built it."
The visitor says, "How long is the weir?"
You say, "I don't know how long it is."
The visitor says, "Best time to go after eels?"
You say, "Autumn is the time for eels."
The visitor says, "Chilly out there. My mule Pepper is shivering."
You say, "It is. Come in and get warm."
The visitor says, "what did i say my mule was called"
You say, "Pepper, you said."

Now write this scene."""
_NOT_KNOWING = "I don't know"
_PLAYER, _VISITOR = re.compile(r"\b([Tt]he) player\b"), r"\1 visitor"  # or the model takes them for two people
_OPENINGS = {"user": 'The visitor says, "', "assistant": 'You say, "'}


class DialoguePrompt:
    def __init__(self, chat: Chat, speech: Speech) -> None:
        self._chat, self._speech = chat, speech
        first, *self._turns = speech.turns
        scene = f"{first.text}\n\n{_TASK}{_OF_LORE * speech.has_lore}"
        task = (first.text, self._turns.pop().text) if speech.plain else (_SYSTEM, scene)
        self.persona = chat.encode(*task, "")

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
        speech, (role, text) = self._speech, self._speech.turns[-1]
        is_asked = speech.has_lore and role == "user" and is_question(text) and not is_about_speaker(text)
        return self._chat.plain(_NOT_KNOWING) if is_asked and not speech.begun else []

    def share_of_not_knowing(self) -> float:
        """The probability of that opening from which it is taken.

        A model would nearly always rather invent an answer. But where it has one, that opening is far less likely
        still. Earlier replies make it likelier in any case.
        """
        replies = [text for role, text in self._turns if role == "assistant"]
        if not (replies and any(text.startswith(LORE_OPENING) for _, text in self._turns)):
            return 0.012
        return 0.06 if any(_NOT_KNOWING in text for text in replies) else 0.03

    def _lines(self, turns: Sequence[Turn], last: str) -> list[int]:
        lines = [
            f"({_PLAYER.sub(_VISITOR, ' '.join(text.split()))})\n"
            if role == "system"
            else f'{_OPENINGS[role]}{quotable(text)}"\n'
            for role, text in turns
        ]
        return self.persona + self._chat.plain("".join(lines) + last)


def _with_memories_last(turns: list[Turn]) -> list[Turn]:
    """Before the player's line, they are lost in the talk, and the model often passes them over."""
    if len(turns) > 1 and turns[-2].role == "system" and turns[-2].text.startswith(MEMORY_OPENING):
        return [*turns[:-2], turns[-1], turns[-2]]
    return turns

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
from tickmind.inference.speech import Speech, Turn, quotable

_SYSTEM = "You write scenes for a story."
_TASK = "Write the scene as a dialogue. Stay true to the character and to the facts."
_OPENINGS = {"user": 'The visitor says, "', "assistant": 'You say, "'}


class DialoguePrompt:
    def __init__(self, chat: Chat, speech: Speech) -> None:
        self._chat, self._speech = chat, speech
        first, *self._turns = speech.turns
        task = (first.text, self._turns.pop().text) if speech.plain else (_SYSTEM, f"{first.text}\n\n{_TASK}")
        self.persona = chat.encode(*task, "")

    def tokens(self) -> list[int]:
        """Up to where the reply goes on or, if none is wanted, to where the player's next line will."""
        speech = self._speech
        if speech.plain:
            return self.persona + self._chat.plain(speech.begun)
        return self._lines(self._turns, _OPENINGS["assistant" if speech.sampling else "user"] + quotable(speech.begun))

    def _lines(self, turns: Sequence[Turn], last: str) -> list[int]:
        lines = [
            f"({' '.join(text.split())})\n" if role == "system" else f'{_OPENINGS[role]}{quotable(text)}"\n'
            for role, text in turns
        ]
        return self.persona + self._chat.plain("".join(lines) + last)

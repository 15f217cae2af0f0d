"""The words that the embedded model is shown for a decision.

    system:     You follow the rules of a game exactly.
    user:       <prompt> What should you do?
    assistant:  <the cell in words> I should <an action's words>

The prompt is in the user's turn, where the model agrees with its rule 97% of the time, against 90% in the system's.
The cell is in the reply, so only two tokens follow it; the end of a turn would take thirteen, and agree no better.
"""

from tickmind.decision.prompt_spec import PromptSpec

SYSTEM = "You follow the rules of a game exactly."


def task(spec: PromptSpec) -> str:
    return f"{spec.prompt.strip()} What should you do?"


def reply(situation: str) -> str:
    return f"{situation} I should"


def ending(words: str) -> str:
    return f" {words.strip()}."

"""The words that the embedded model is shown for a decision.

    system:     You follow the rules of a game exactly.
    user:       <prompt> What should you do?
    assistant:  <the cell in words> I should <an action's words>

With the prompt in the user's turn instead of the system's, agreement with its rule rose from 90% to 97%. With the cell
in the reply, only two tokens follow it, where the end of a turn takes thirteen; agreement did not fall.
"""

from tickmind.decision.prompt_spec import PromptSpec

SYSTEM = "You follow the rules of a game exactly."


def task(brief: PromptSpec) -> str:
    return f"{brief.prompt.strip()} What should you do?"


def reply(situation: str) -> str:
    return f"{situation} I should"


def ending(words: str) -> str:
    return f" {words.strip()}."

"""The words that the embedded model is shown for a decision.

    system:     You follow the rules of a game exactly.
    user:       <prompt> What should you do?
    assistant:  <the cell in words> I should <an action's words>

The prompt is in the user's turn, where the model agrees with its rule 97% of the time, against 90% in the system's.
The cell is in the reply, so only two tokens follow it; the end of a turn would take thirteen, and agree no better.
"""

from tickmind.data_files import WORDING
from tickmind.decision.prompt_spec import ParamPrompt, PromptSpec

_WORDS: dict[str, str] = WORDING["decision"]
SYSTEM = _WORDS["system"]


def task(spec: PromptSpec) -> str:
    return _WORDS["task"].format(prompt=spec.prompt.strip())


def reply(situation: str) -> str:
    return _WORDS["reply"].format(situation=situation)


def ending(words: str) -> str:
    return _WORDS["ending"].format(words=words.strip())


def before_level(param: ParamPrompt) -> str:
    return _WORDS["param"].format(subject=param.subject)

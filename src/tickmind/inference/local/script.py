"""A decision's words as tokens."""

from tickmind.convert.chat import Chat
from tickmind.decision.prompt_spec import ParamPrompt, PromptSpec
from tickmind.inference.wording import SYSTEM, ending, reply, task


class Script:
    def __init__(self, chat: Chat, brief: PromptSpec) -> None:
        self._chat = chat
        self.opening = chat.encode(SYSTEM, task(brief), "")
        """What all of the decision's questions begin with."""
        self._words = dict(brief.actions)
        self.levels = [until_distinct([chat.plain(ending(words)) for words, _ in dial.levels]) for dial in brief.dials]
        self.actions = until_distinct([chat.plain(ending(words)) for _, words in brief.actions])

    def context(self, situation: str) -> list[int]:
        return self._chat.plain(reply(situation))

    def context_of_param(self, situation: str, action: str, dial: ParamPrompt) -> list[int]:
        return self._chat.plain(f"{reply(situation)}{ending(self._words[action])} {dial.subject} should be")


def until_distinct(options: list[list[int]]) -> list[list[int]]:
    """Each option up to the token that sets it apart. The rest would cost time, and only count against long words."""
    cut = []
    for option in options:
        length = 1
        while length < len(option) and sum(other[:length] == option[:length] for other in options) > 1:
            length += 1
        cut.append(option[:length])
    return cut

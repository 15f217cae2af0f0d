"""A decision's words as tokens."""

from collections.abc import Iterable

from tickmind.convert.chat import Chat
from tickmind.decision.prompt_spec import ParamPrompt, PromptSpec
from tickmind.inference.wording import SYSTEM, before_level, ending, reply, task


class DecisionPrompt:
    def __init__(self, chat: Chat, spec: PromptSpec) -> None:
        self._chat = chat
        self.prefix = chat.encode(SYSTEM, task(spec), "")
        """What all of the decision's requests begin with."""
        self._words = dict(spec.actions)
        self.levels = [self._options(words for words, _ in param.levels) for param in spec.params]
        self.actions = self._options(words for _, words in spec.actions)

    def context(self, situation: str) -> list[int]:
        return self._chat.plain(reply(situation))

    def context_of_param(self, situation: str, action: str, param: ParamPrompt) -> list[int]:
        return self._chat.plain(reply(situation) + ending(self._words[action]) + before_level(param))

    def _options(self, phrases: Iterable[str]) -> list[list[int]]:
        return until_distinct([self._chat.plain(ending(words)) for words in phrases])


def until_distinct(options: list[list[int]]) -> list[list[int]]:
    """Each option up to the token that sets it apart. The rest would cost time, and only count against long words."""
    cut = []
    for option in options:
        length = 1
        while length < len(option) and sum(other[:length] == option[:length] for other in options) > 1:
            length += 1
        cut.append(option[:length])
    return cut

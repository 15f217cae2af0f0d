"""A language model's decisions for games and simulations, without the wait."""

from importlib import import_module
from typing import TYPE_CHECKING

from tickmind import foresight
from tickmind.decision.answer import Answer
from tickmind.decision.decision import Decision
from tickmind.decision.features import Category, Flag, Number, Text, Vector
from tickmind.decision.param import Param
from tickmind.decision.rule import Rule
from tickmind.dialogue.action import Action
from tickmind.dialogue.conversation import Conversation
from tickmind.dialogue.moderation import Moderation
from tickmind.dialogue.reply import Reply
from tickmind.engine.tickets import Ticket
from tickmind.errors import TickmindError
from tickmind.inference.budget import Budget
from tickmind.inference.function_model import FunctionModel
from tickmind.inference.local_model import LocalModel
from tickmind.inference.served_model import AnthropicModel, OpenAIModel
from tickmind.lookup.answers import Answers
from tickmind.mind import Mind
from tickmind.policy.blend import Blend
from tickmind.policy.policy import Policy

if TYPE_CHECKING:
    from tickmind.crowd.crowd import Crowd
    from tickmind.crowd.residents import Residents
else:

    def __getattr__(name: str) -> object:
        """A game with no crowd is spared its import."""
        if name not in ("Crowd", "Residents"):
            raise AttributeError(f"module 'tickmind' has no attribute {name!r}")
        return getattr(import_module(f"tickmind.crowd.{name.lower()}"), name)


__all__ = [
    "Action",
    "Answer",
    "Answers",
    "AnthropicModel",
    "Blend",
    "Budget",
    "Category",
    "Conversation",
    "Crowd",
    "Decision",
    "Flag",
    "FunctionModel",
    "LocalModel",
    "Mind",
    "Moderation",
    "Number",
    "OpenAIModel",
    "Param",
    "Policy",
    "Reply",
    "Residents",
    "Rule",
    "Text",
    "Ticket",
    "TickmindError",
    "Vector",
    "foresight",
]

"""A decision in words alone: all that a language model is ever told of it."""

from msgspec import Struct


class ParamPrompt(Struct, frozen=True):
    """A param in words."""

    name: str
    subject: str
    levels: tuple[tuple[str, float], ...]


class PromptSpec(Struct, frozen=True):
    prompt: str
    actions: tuple[tuple[str, str], ...]
    """Each action's id and words, in declared order."""
    examples: tuple[tuple[str, str], ...]
    """A described cell and its action's id."""
    probes: tuple[str, ...]
    """A fixed spread of described cells, which shows what the model says whatever the state."""
    calibrate: bool
    params: tuple[ParamPrompt, ...]

"""What the engine must know of each kind of model, and what hosts it."""

from collections.abc import Callable
from functools import partial

from msgspec import Struct

from tickmind.inference.budget import Budget
from tickmind.inference.choice import Model
from tickmind.inference.function_model import FunctionModel
from tickmind.inference.local_model import LocalModel, ReducedModel
from tickmind.worker.functions import ThreadHost
from tickmind.worker.host import Host, Inbox

_BATCH = 32


class ModelSpec(Struct, frozen=True):
    model: Model
    name: str
    start: Callable[[Inbox], Host]
    slots: int
    """How many batches it works on at once."""
    max_batch: int
    each_s: float = 0.0
    """A first guess at its time for a request, or 0."""
    budget: Budget | None = None
    is_paid: bool = False
    answers_groups: bool = False
    """It writes one reply for a whole group of residents, where the others score each alone."""
    talks: bool = True
    reads: bool = True
    """It can read a prompt into rules."""
    keeps_context: bool = False
    """It keeps what it has read of a conversation, and can take up a reply that another has begun."""
    is_reduced: bool = False
    """It stands in for the default model, which does not fit the memory."""


def spec_of(model: Model) -> ModelSpec:
    if isinstance(model, FunctionModel):
        spec = partial(ModelSpec, model, model._name, partial(ThreadHost, model), model.concurrency, _BATCH)
        return spec(each_s=model.latency, budget=model.budget, talks=model.say is not None, reads=False)
    from tickmind.worker.process import ProcessHost  # a game with only a baked policy starts no process

    spec = partial(ModelSpec, model, model.name, partial(ProcessHost, model))
    if isinstance(model, LocalModel):
        return spec(slots=1, max_batch=_BATCH, keeps_context=True, is_reduced=isinstance(model, ReducedModel))
    return spec(slots=model.concurrency, max_batch=1, budget=model.budget, is_paid=model._is_paid, answers_groups=True)

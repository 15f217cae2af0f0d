"""From the description of a model to what runs it."""

from functools import partial

from tickmind.engine.lane import Kind
from tickmind.inference.choice import Model
from tickmind.inference.function_model import FunctionModel
from tickmind.inference.local_model import LocalModel, ReducedModel
from tickmind.worker.functions import InlineHost, ThreadHost
from tickmind.worker.host import Inbox
from tickmind.worker.process import ProcessHost

_BATCH = 32
_LOCKSTEP_DELAY_S = 0.5


def kind_of(inbox: Inbox, lockstep: bool, model: Model) -> Kind:
    kind = partial(Kind, identity=model._identity, on_device=model.on_device)
    if isinstance(model, FunctionModel):
        return kind(
            name=model._name,
            start=partial(InlineHost if lockstep else ThreadHost, model, inbox),
            slots=model.concurrency,
            most_at_once=1 if lockstep else _BATCH,
            each_s=model.latency,
            budget=model.budget,
            talks=model.say is not None,
        )
    start, each_s = partial(ProcessHost, model, inbox), _LOCKSTEP_DELAY_S if lockstep else 0.0
    if isinstance(model, LocalModel):
        return kind(
            name=model.name,
            start=start,
            slots=1,
            most_at_once=_BATCH,
            each_s=each_s,
            remembers=True,
            reduced=isinstance(model, ReducedModel),
        )
    return kind(
        name=model.name,
        start=start,
        slots=model.concurrency,
        most_at_once=1,
        each_s=each_s,
        budget=model.budget,
        writes=True,
    )

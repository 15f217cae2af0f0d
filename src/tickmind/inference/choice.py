"""What users may pass where models are asked for."""

import os
from collections.abc import Sequence

from tickmind.decision.checks import shown
from tickmind.errors import DefinitionError
from tickmind.inference.default import default_model
from tickmind.inference.function_model import FunctionModel
from tickmind.inference.local_model import LocalModel
from tickmind.inference.served_model import AnthropicModel, OpenAIModel

MAX_MODELS = 16

Model = LocalModel | FunctionModel | OpenAIModel | AnthropicModel
Choice = str | os.PathLike[str] | Model | Sequence[str | os.PathLike[str] | Model | None] | None


def read_models(choice: object, field: str, memory_bytes: float) -> list[Model]:
    """In order of preference. `None` is the default model."""
    listed = choice if isinstance(choice, list | tuple) else [choice]
    if len(listed) > MAX_MODELS:
        raise DefinitionError(f"{field} may list {MAX_MODELS} models; got {len(listed)}")
    return [default_model(memory_bytes).model if model is None else _read_model(model, field) for model in listed]


def _read_model(model: object, field: str) -> Model:
    if isinstance(model, str | os.PathLike):
        return LocalModel(model)
    if not isinstance(model, Model):
        raise DefinitionError(
            f"{field} must be a hub id, a path, a model object such as FunctionModel, or a list of those; "
            f"got {shown(model)}"
        )
    return model

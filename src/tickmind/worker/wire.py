"""The messages on the worker's pipes, one line of JSON each."""

from typing import Any

from msgspec import Struct, json

from tickmind.decision.prompt_spec import PromptSpec
from tickmind.distill.training import TrainingJob
from tickmind.inference.local_model import LocalModel
from tickmind.inference.model import GroupQuery, Query, ReadingQuery
from tickmind.inference.served_model import AnthropicModel, OpenAIModel, RemoteModel
from tickmind.search.jobs import IndexJob, SearchJob, SearchSettings
from tickmind.worker.host import Event, SpeechJob

HEARTBEAT_S = 1.0


class Start(Struct, frozen=True):
    """The first line in. With nothing set, the worker trains students. A key travels here, and on no command line."""

    local: LocalModel | None = None
    openai: OpenAIModel | None = None
    anthropic: AnthropicModel | None = None
    search: SearchSettings | None = None

    @classmethod
    def of(cls, model: LocalModel | RemoteModel | SearchSettings | None) -> "Start":
        if isinstance(model, SearchSettings):
            return cls(search=model)
        if isinstance(model, AnthropicModel):
            return cls(anthropic=model)
        return (
            cls(openai=model)
            if isinstance(model, OpenAIModel)
            else cls(model if isinstance(model, LocalModel) else None)
        )


class QueryJob(Struct, frozen=True, tag=True):
    """It carries the whole prompt spec, so a restarted worker needs no catching up."""

    job: int
    spec: PromptSpec
    queries: list[Query] | GroupQuery


class ReadingJob(Struct, frozen=True, tag=True):
    job: int
    decision: dict[str, Any]
    """In the form of a decision file."""
    query: ReadingQuery


class Stop(Struct, frozen=True, tag=True):
    job: int


class Notice(Struct, frozen=True, tag=True):
    """A warning for the game's log."""

    text: str


class Heartbeat(Struct, frozen=True, tag=True):
    """Shows that an idle worker still runs."""


read_request = json.Decoder(QueryJob | ReadingJob | SpeechJob | Stop | TrainingJob | IndexJob | SearchJob).decode
read_report = json.Decoder(Event | Notice | Heartbeat).decode


def line(message: object) -> bytes:
    return json.encode(message) + b"\n"

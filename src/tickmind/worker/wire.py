"""The messages on the worker's pipes, one line of JSON each.

The first line in describes the model, or is `null` for the worker that trains students.
"""

from msgspec import Struct, json

from tickmind.decision.brief import Brief
from tickmind.learn.lesson import Lesson
from tickmind.models.model import Query
from tickmind.worker.host import Event


class Ask(Struct, frozen=True, tag=True):
    """It carries the whole brief, so a restarted worker needs no catching up."""

    job: int
    brief: Brief
    queries: list[Query]


class Notice(Struct, frozen=True, tag=True):
    """A warning for the game's log."""

    text: str


read_request = json.Decoder(Ask | Lesson).decode
read_report = json.Decoder(Event | Notice).decode


def line(message: object) -> bytes:
    return json.encode(message) + b"\n"

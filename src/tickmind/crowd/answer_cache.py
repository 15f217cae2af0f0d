"""Answers to personal questions, kept so that a crowd and its forks pay for each question once."""

from hashlib import blake2b

from cachetools import LRUCache

from tickmind.crowd.personal_question import PersonalQuestion
from tickmind.engine.client import ModelClient
from tickmind.inference.function_model import FunctionModel
from tickmind.inference.model import ModelAnswer

_MAX_ANSWERS = 500_000


class PersonalAnswerCache:
    """Probabilities serve whoever has the same question.

    A plain choice is one draw of the model's. It serves only the same resident at the same step under the same seed,
    so that arms are paired and seeds stay independent.
    """

    def __init__(self) -> None:
        self.is_on = False
        """It is turned on by the first fork. Until then nobody would ask a question twice."""
        self._answers = LRUCache[bytes, ModelAnswer](_MAX_ANSWERS)

    def get(self, question: PersonalQuestion, client: ModelClient) -> ModelAnswer | None:
        for_all, for_one = _keys(question, client)
        return self._answers.get(for_all) or self._answers.get(for_one)

    def put(self, question: PersonalQuestion, client: ModelClient) -> None:
        if (answer := question.answer) and answer.model == client.name:
            for_all, for_one = _keys(question, client)
            self._answers[for_all if answer.probabilities else for_one] = answer


def _keys(question: PersonalQuestion, client: ModelClient) -> tuple[bytes, bytes]:
    cohort = question.cohort
    seen = question.state if isinstance(client.spec.model, FunctionModel) else (cohort.world, question.query.situation)
    for_all = _hash(client.name, cohort.decision._key, question.query.allowed, seen)
    return for_all, _hash(for_all, cohort.moment.seed, cohort.moment.step, question.row)


def _hash(*parts: object) -> bytes:
    return blake2b(ascii(parts).encode(), digest_size=16).digest()

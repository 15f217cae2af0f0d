"""What a student is trained on."""

import random

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from tickmind.decision.answer import Answer
from tickmind.decision.decision import Decision
from tickmind.distill.coverage import Coverage
from tickmind.policy.encoding import Axis, Encoding

MAX_ROWS = 8192


class TrainingJob(Struct, frozen=True, tag=True):
    axes: tuple[Axis, ...]
    actions: int
    voters: int
    seed: int
    cells: bytes
    targets: bytes
    """For each cell the probability of each action, and then each param as a share of its range."""
    spread: bool = False
    """Whether the student is to match the probabilities closely, even at the price of being too sure."""

    def arrays(self) -> tuple[NDArray[np.int64], NDArray[np.float32], NDArray[np.float32]]:
        cells = np.frombuffer(self.cells, np.int64)
        targets = np.frombuffer(self.targets, np.float32).reshape(len(cells), -1)
        return cells, targets[:, : self.actions], targets[:, self.actions :]


class TrainingSet:
    """The model's answers as arrays, so that handing them over is one copy. When it is full a random row gives way."""

    def __init__(self, decision: Decision, encoding: Encoding, seed: int) -> None:
        self.added = 0
        self.coverage = Coverage(encoding, len(decision.actions))
        self._decision, self._axes, self._rng = decision, encoding.axes, random.Random(seed)
        self._rows: dict[int, int] = {}
        self._cells = np.empty(0, np.int64)
        self._targets = np.empty((0, len(decision.actions) + len(decision.params)), np.float32)

    def __len__(self) -> int:
        return len(self._rows)

    def __contains__(self, cell: object) -> bool:
        return cell in self._rows

    @property
    def cells(self) -> NDArray[np.int64]:
        return self._cells[: len(self)]

    @property
    def shares(self) -> NDArray[np.float32]:
        return self._targets[: len(self), : len(self._decision.actions)]

    def add(self, cell: int, answer: Answer) -> None:
        row = self._rows.get(cell, rows := len(self))
        if row == MAX_ROWS:
            row = self._rng.randrange(MAX_ROWS)
            del self._rows[int(self._cells[row])]
        elif row == len(self._cells):
            self._cells = np.resize(self._cells, max(2 * row, 64))
            self._targets = np.resize(self._targets, (len(self._cells), self._targets.shape[1]))
        if row < rows:
            self._count(row, -1)
        shares = answer.probabilities or {answer.action: 1.0}
        params = [(answer.params[key] - p.low) / (p.high - p.low) for key, p in self._decision.params.items()]
        self._rows[cell], self._cells[row] = row, cell
        self._targets[row] = [shares.get(action, 0.0) for action in self._decision.actions] + params
        self._count(row, 1)
        self.added += 1

    def job(self, *, spread: bool = False) -> TrainingJob:
        decision, axes, seed = self._decision, self._axes, self._rng.randrange(2**30)
        targets = self._targets[: len(self)].tobytes()
        return TrainingJob(axes, len(decision.actions), decision.voters, seed, self.cells.tobytes(), targets, spread)

    def _count(self, row: int, times: int) -> None:
        choice = self._targets[row, : len(self._decision.actions)].argmax()
        self.coverage.add(self._cells.item(row), int(choice), times)

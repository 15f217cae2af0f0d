"""Shards as Ray actors. They run the steps; the driver keeps the mind, so all share its cache and budget."""

import logging
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np
import ray
from ray.exceptions import ActorUnschedulableError, GetTimeoutError, ObjectLostError, OutOfMemoryError, RayActorError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from tickmind.crowd.cohort import Cohort
from tickmind.crowd.driver import Answered, ShardHandle
from tickmind.crowd.groups import Group, split_by
from tickmind.crowd.neighbours import Neighbours, Telling
from tickmind.crowd.shard import Shard, ShardReport
from tickmind.crowd.state import CrowdState
from tickmind.crowd.stats import DayStats
from tickmind.crowd.step import CrowdConfig
from tickmind.crowd.step_order import IndependentOrder
from tickmind.errors import DefinitionError, TickmindError

log = logging.getLogger("tickmind")

_MAX_LOSSES = 8  # of one actor in one day; by then its own work is the likely cause

Replies = dict[int, list[tuple[int, tuple[Any, ...]]]]
"""For each cohort of each round, its checksum and its answers."""
ActorMessage = tuple[Replies, int] | None
"""`None` asks for the results."""


class ActorCheckpoint(NamedTuple):
    """All that an actor needs to start, or to start again after it is lost."""

    config: CrowdConfig
    state: CrowdState
    groups: list[Group]
    step: int
    ties: list[Any]
    """References to the network and to the whole crowd's columns, if there is a network."""


class ShardActor:
    """What runs in an actor."""

    def resume(self, checkpoint: ActorCheckpoint, messages: Sequence[ActorMessage]) -> Any:
        """A shard is a function of its checkpoint and its messages, so a new actor catches up by reading them again."""
        config, state, self._groups, step, _ = checkpoint
        self._state, self._neighbours = state.copy(), None  # Ray's arrays are read-only
        if checkpoint.ties:
            self._neighbours = Neighbours(*ray.get(checkpoint.ties), is_live=False)
            config = replace(config, neighbours=self._neighbours)
        self._day = DayStats(config.triggers)
        self._shard = Shard(config, self._state, self._day, IndependentOrder(self._groups, step))
        self._rounds: dict[int, list[Cohort]] = {}
        for message in messages[:-1]:
            self.handle(message)
        return self.handle(messages[-1])

    def handle(self, message: ActorMessage) -> Any:
        if message is None:
            pools = [(p.left, p.taken, p.refused) for g in self._groups for p in g.pools]
            return self._state, self._day, pools, self._neighbours.told if self._neighbours else []
        replies, horizon = message
        for number, own in replies.items():
            cohorts = self._rounds.pop(number, [])
            if list(map(_checksum, cohorts)) != [checksum for checksum, _ in own]:
                raise DefinitionError("a lost actor's day went otherwise the second time; draw only with people.random")
            for cohort, (_, answers) in zip(cohorts, own, strict=True):
                for array, values in zip(cohort.answers, answers, strict=True):
                    array[:] = values
        report = self._shard.advance(replies, horizon)
        self._rounds |= report.rounds
        return report._replace(rounds={n: list(map(_packed, cohorts)) for n, cohorts in report.rounds.items()})


class Cluster:
    def __init__(self, actors: int | None) -> None:
        """`None` is one for each of the cluster's CPUs. Ray is joined, or started, unless the caller has done so."""
        if not ray.is_initialized():
            ray.init(include_dashboard=False, logging_level=logging.WARNING)
        self._actors: list[Any] = [None] * (actors or max(int(ray.cluster_resources().get("CPU", 1)), 1))
        self._sent_network: tuple[object, Any] = None, None

    @contextmanager
    def distribute(
        self, config: CrowdConfig, state: CrowdState, day: DayStats, groups: Sequence[Group], step: int
    ) -> Iterator[list[ShardHandle]]:
        """Gives each actor whole groups, so each limit is settled in one place, and gathers them at the end."""
        sizes = np.array([len(group.rows) for group in groups])
        assignments = split_by((sizes.cumsum() - sizes // 2 - 1) * len(self._actors) // sizes.sum())
        neighbours, config, ties = config.neighbours, replace(config, neighbours=None), []
        if neighbours:
            if self._sent_network[0] is not neighbours.network:
                self._sent_network = neighbours.network, ray.put(neighbours.network)
            ties = [self._sent_network[1], ray.put(neighbours.table)]
        shards = [
            _RemoteShard(self._actors, number, config, state, [groups[each] for each in own], step, ties)
            for number, own in enumerate(assignments)
        ]
        yield list(shards)
        for shard in shards:
            told = shard.gather(day)
            if neighbours:
                neighbours.told += told

    def close(self) -> None:
        self._actors.clear()  # Ray ends an actor when its last handle goes


class _RemoteShard:
    def __init__(
        self,
        actors: list[Any],
        number: int,
        config: CrowdConfig,
        state: CrowdState,
        groups: list[Group],
        step: int,
        ties: list[Any],
    ) -> None:
        self._ties = ties
        self._actors, self._number, self._config, self._state = actors, number, config, state
        self._groups, self._step, self._rows = groups, step, np.concatenate([group.rows for group in groups])
        self._triggers = {trigger.name: trigger for trigger in config.triggers}
        self._messages: list[ActorMessage] = []
        self._losses = 0

    def send(self, answered: Answered, horizon: int) -> None:
        replies: Replies = {}
        for number, cohorts in answered.items():
            replies[number] = [(_checksum(cohort), cohort.answers) for cohort in cohorts]
        self._send((replies, horizon))

    def receive(self, wait_s: float) -> ShardReport | None:
        if (report := self._receive(wait_s)) is None:
            return None
        rounds = {}
        for number, packed in report.rounds.items():
            rounds[number] = [Cohort(self._triggers[name], *rest) for name, *rest in packed]
        return ShardReport(rounds, *report[1:])

    def gather(self, day: DayStats) -> list[Telling]:
        """Returns what its residents have told their neighbours."""
        self._send(None)
        while (results := self._receive(None)) is None:
            pass
        state, stats, pools, told = results
        self._state.put(self._rows, state)
        day.add(stats)
        for pool, figures in zip((pool for group in self._groups for pool in group.pools), pools, strict=True):
            pool.left, pool.taken, pool.refused = figures
        return list(told)

    def _send(self, message: ActorMessage) -> None:
        self._messages.append(message)
        if len(self._messages) == 1:
            self._resume()
        else:
            self._reply = self._actors[self._number].handle.remote(message)

    def _receive(self, wait_s: float | None) -> Any:
        try:
            return ray.get(self._reply, timeout=wait_s)
        except GetTimeoutError:
            return None
        except (RayActorError, ActorUnschedulableError, ObjectLostError, OutOfMemoryError) as error:
            self._losses += 1
            if self._losses > _MAX_LOSSES:
                raise TickmindError(f"an actor was lost {self._losses} times in one day: {error}") from None
            log.warning("an actor with %d residents was lost, and resumes from its checkpoint", len(self._rows))
            self._actors[self._number] = None
            self._resume()
            return None

    def _resume(self) -> None:
        """The driver's columns stand still until it gathers, so they are the checkpoint."""
        if self._actors[self._number] is None:
            # Ray takes a while to notice that a node is dead, so a lost actor moves on to the next.
            self._actors[self._number] = _start_actor(self._number + self._losses)
        ends = np.cumsum([len(group.rows) for group in self._groups]).tolist()
        groups = [replace(g, rows=np.arange(end - len(g.rows), end)) for g, end in zip(self._groups, ends, strict=True)]
        checkpoint = ActorCheckpoint(self._config, self._state.take(self._rows), groups, self._step, self._ties)
        try:
            self._reply = self._actors[self._number].resume.remote(checkpoint, self._messages)
        except TypeError as error:
            raise DefinitionError(f"Ray cannot send the crowd's callbacks to its actors: {error.__cause__}") from None


def _start_actor(number: int) -> Any:
    """On each node in turn, as far as its CPUs go. It claims none, so that it finds a place when a node has gone."""
    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    cpus = {node["NodeID"]: int(node["Resources"].get("CPU", 0)) for node in nodes if node["Alive"]}
    slots = sorted((cpu, node) for node in cpus for cpu in range(cpus[node]))
    node_ids = [node for _, node in slots] or list(cpus)
    # With a soft affinity, Ray would put an actor that claims nothing on a node at random.
    affinity = NodeAffinitySchedulingStrategy(node_ids[number % len(node_ids)], soft=False)
    actor: Any = ray.remote(ShardActor)
    return actor.options(num_cpus=0, scheduling_strategy=affinity).remote()


def _packed(cohort: Cohort) -> Any:
    """The trigger is sent by name, since the driver has it."""
    return cohort.trigger.name, *(getattr(cohort, field.name) for field in fields(cohort)[1:])


def _checksum(cohort: Cohort) -> int:
    return zlib.crc32(cohort.rows.tobytes() + cohort.cells.tobytes() + cohort.masks.tobytes())

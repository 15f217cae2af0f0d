"""The parts behind a mind, wired together and given the time."""

import math
import time
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tickmind.backstage.gauges import Gauges
from tickmind.backstage.preparation import Preparation
from tickmind.backstage.schooling import Schooling
from tickmind.backstage.tape import Tape
from tickmind.decision.decision import Decision
from tickmind.decision.grid import State
from tickmind.dialogue.parlour import Parlour
from tickmind.engine.dispatcher import Dispatcher
from tickmind.engine.governor import Governor, Throttle
from tickmind.engine.lane import Lane, cannot_be_had
from tickmind.engine.lineup import Lineup
from tickmind.engine.lockstep import LockstepDispatcher
from tickmind.engine.question import Question
from tickmind.engine.tickets import Desk, Ticket
from tickmind.engine.tutor import Tutor
from tickmind.errors import ModelError, StoreError
from tickmind.foresight.sequels import Sequels
from tickmind.inference.choice import Model
from tickmind.inference.model import ModelAnswer
from tickmind.telemetry.telemetry import Telemetry
from tickmind.worker.host import Host, Inbox, join_briefly

_BLOCKED_EFFORT = 32
_CONFINED_S = 5.0
POLL_S = 0.05


class Settings(NamedTuple):
    store: Path | None
    lockstep: bool
    strict: bool
    seed: int
    cache_size: int
    memory_bytes: float
    governor: bool
    record: Path | None
    replay: Path | None


class Backstage:
    def __init__(self, usual: list[Model], strong: list[Model], settings: Settings) -> None:
        from tickmind.backstage.kinds import kind_of  # a game with only a baked policy starts no process
        from tickmind.worker.process import ProcessHost

        self.desk = Desk(lambda decision: self.lineup.route(decision))
        self.tape: Tape | None = None
        if settings.replay:
            from tickmind.backstage.player import Player

            self.tape = player = Player(settings.replay, self.desk, strict=settings.strict)
            usual, strong, settings = [], [], settings._replace(store=None, seed=player.seed)
        if settings.record:
            from tickmind.store.recording import FORMAT

            FORMAT.check_header(settings.record)  # before any worker is started
        self._lockstep = lockstep = settings.lockstep
        self.seed, self.is_replay = settings.seed, settings.replay is not None
        self._store = None
        if settings.store:
            from tickmind.store.store import Store  # a game with no store is spared the import of SQLite

            self._store = Store(settings.store, settings.cache_size)
        inbox = Inbox()
        self.telemetry = Telemetry(time.perf_counter())
        self.lineup = Lineup(usual, strong, partial(kind_of, inbox, lockstep), settings.memory_bytes, self.telemetry)
        self.queue = self.desk.queue
        self.governor = Governor(obeyed=not lockstep, automatic=settings.governor)
        self.schooling = Schooling(
            self.desk,
            self.lineup,
            self._store,
            cache_size=settings.cache_size,
            strict=settings.strict,
            seed=settings.seed,
        )
        self.ladders = self.schooling.ladders
        self.sequels = Sequels(self.expect)
        self._dispatcher = (
            LockstepDispatcher(self.desk, self.lineup, inbox, self._learn, time.perf_counter)
            if lockstep
            else Dispatcher(self.desk, self.lineup, inbox, self.governor, self._learn)
        )
        self.tutor = Tutor(partial(ProcessHost, None), self.schooling.assignment, lockstep=lockstep)
        self._preparation = Preparation(self.queue, self.lineup, self.tutor)
        listen = self._listen if lockstep else None
        self.parlour = Parlour(self.lineup, self.governor, self.desk.owner, self._ask, settings.seed, listen)
        self.gauges = Gauges(self.telemetry, self.desk, self.lineup, self.ladders, self.governor, self.tutor)
        self._confined_until_s: float | None = None
        if settings.record:
            from tickmind.backstage.recorder import Recorder

            self.tape = Recorder(settings.record, self, settings.seed)
        if self.tape:
            self.parlour.converse = self.tape.converse
            self.parlour.note = self.desk.note = self.tape.note

    @property
    def busy(self) -> bool:
        parts = self._dispatcher, self.tutor, self._preparation, self.schooling, self.parlour
        return self.lineup.incoming is not None or any(part.busy for part in parts)

    def latency_s(self, decision: Decision | None) -> float:
        lane = self.lineup.serving(decision)
        return lane.each_s if lane else 0.0

    def tick(self, now_s: float) -> None:
        real_s, wait_s = time.perf_counter(), None if self._lockstep else 0.0
        self.gauges.begin_frame(real_s, now_s)
        self.queue.real_s = real_s
        working = self.tutor.busy + sum(lane.kind.on_device and lane.is_working for lane in self.lineup.all)
        self._share_cores(real_s, crowded=working > 1)
        self.governor.frame(real_s, working=working > 0)
        self.governor.advance(real_s)
        if self.schooling.take_in_store(wait_s):
            self._preparation.advance()
            self._dispatcher.tick(now_s, real_s)
            self._review(real_s, wait_s)
            self.parlour.tick(real_s)
        self.queue.now_s = now_s
        self.desk.sweep()
        self.sequels.tick(now_s)
        self.schooling.tick(now_s)
        self.tutor.tick(now_s, may_begin=self.governor.step < Throttle.RESTS)
        self.gauges.tick_s = time.perf_counter() - real_s

    def work(self, wait_s: float, *, until_done: bool) -> None:
        """One step for the calls that block."""
        self.governor.skip_frame()
        self.governor.advance(real_s := time.perf_counter())
        self.queue.real_s = 0.0  # what is asked meanwhile does not count as a game's wait
        self._share_cores(math.inf, crowded=False)
        if not self.schooling.take_in_store(wait_s):
            return
        self._dispatcher.work(wait_s, real_s, until_done=until_done)
        self._review(real_s, wait_s)
        self.parlour.tick(time.perf_counter())
        self.schooling.catch_up(_BLOCKED_EFFORT)

    def need_model(self, decision: Decision | None) -> None:
        """Raises if none can be had for that decision, or for the usual ones."""
        lanes, real_s = self.lineup.lanes_for(decision), time.perf_counter()
        if decision and not lanes and not self.lineup.incoming:
            raise ModelError(f"this mind has no model to ask about {decision.name}")
        for needed in [lanes] if decision else [lanes, self.lineup.incoming or []]:
            if needed and all(lane.is_lost(real_s) if decision else lane.is_out for lane in needed):
                raise cannot_be_had(needed)

    def work_ahead(self, wait_s: float) -> None:
        """The part of a blocking step that nobody has asked for yet. In lockstep, model and trainer take turns."""
        if not self.schooling.store_is_in:
            return
        if self._store and self._store.refusal and self._store.is_loaded():
            raise StoreError(self._store.refusal)
        if not (self._lockstep and self._dispatcher.busy):
            self.tutor.work(self.queue.now_s, 0.0 if self._dispatcher.busy else wait_s)
            if not (self._lockstep and self.tutor.busy):
                self._preparation.advance()

    def expect(self, decision: Decision, state: State, within_s: float, likelihood: float) -> None:
        ladder, cell = self.ladders.of(decision), decision._grid.locate(state)
        known = ladder.has(cell) and not ladder.cache.lapses_by(cell, self.queue.now_s + within_s)
        if not known and not (ladder.learner and ladder.learner.is_sure(cell)):
            self.queue.expect(decision, cell, state, within_s, likelihood, self.latency_s(decision))

    def prepare(self, decision: Decision, max_cells: int) -> None:
        self._preparation.add(self.ladders.of(decision), max_cells)

    def swap(self, models: list[Model]) -> None:
        if self.is_replay:
            return
        in_use = {*self.lineup.usual, *self.lineup.strong}
        self.schooling.open_store(lane for lane in self.lineup.swap(models) if lane not in in_use)

    def forget(self, decision: Decision) -> None:
        self.schooling.forget(decision, ["", *(lane.name for lane in self.lineup.all)])
        self._dispatcher.void(decision)

    def close(self) -> None:
        began = time.monotonic()
        if self._store:
            self.schooling.save_all()
            self._store.begin_closing()
        if self.tape:
            self.tape.close()
        self.tutor.close()
        self.lineup.close()
        join_briefly(self._hosts())
        if self._store:
            self._store.close(began)

    def stats(self) -> dict[str, Any]:
        known = self.ladders.stats()
        return known | {
            "queue": {"waiting": len(self.queue), "dropped": self.queue.dropped},
            "tickets": {"open": len(self.desk), **self.desk.counts},
            "foresight": self.queue.foresight | known["foresight"] | {"moves_unseen": self.sequels.dropped},
            "preparing": self._preparation.names,
            "models": self.lineup.stats(),
            "notice": self.lineup.notice(),
            "talk": self.parlour.stats(),
            "governor": self.governor.stats(),
            "store": self._store.stats() if self._store else None,
        }

    def _ask(self, decision: Decision, state: State) -> Ticket | None:
        lane = self.lineup.serving(decision)
        if lane is None or (lane.kind.on_device and self.governor.step is Throttle.STOPPED):
            return None
        return self.desk.insist(self.ladders.of(decision), decision, decision._grid.locate(state), None, state)

    def _listen(self) -> float:
        self._dispatcher.listen(POLL_S, time.perf_counter())
        return time.perf_counter()

    def _hosts(self) -> list[Host]:
        return [host for host in (self.tutor.host, *(lane.host for lane in self.lineup.all)) if host]

    def _share_cores(self, real_s: float, *, crowded: bool) -> None:
        """One worker leaves the game half of the cores, but two might take all."""
        if crowded and not self._lockstep:
            self._confined_until_s = real_s + _CONFINED_S
        if self._confined_until_s is not None:
            confined = real_s < self._confined_until_s
            self._confined_until_s = self._confined_until_s if confined else None
            for host in self._hosts():
                host.confine(confined)

    def _review(self, real_s: float, wait_s: float | None) -> None:
        """A new model takes over only once what it answered in earlier launches is at hand."""
        swapping = self.lineup.incoming is not None
        self.lineup.review(real_s, may_change=swapping and (not self._store or self._store.is_loaded(wait_s)))

    def _learn(self, question: Question, verdict: ModelAnswer, lane: Lane) -> None:
        if self.schooling.learn(question, verdict, lane):
            self._dispatcher.void(question.decision)

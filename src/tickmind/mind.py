"""The object that a game holds."""

import logging
import math
import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from threading import get_ident
from time import perf_counter
from typing import Any, Self, TypeVar

from tickmind.backstage import waiting
from tickmind.backstage.backstage import Backstage, Settings
from tickmind.decision import checks
from tickmind.decision.allowed import BadAllowed, read_allowed
from tickmind.decision.answer import Answer, frozen
from tickmind.decision.decision import Decision
from tickmind.decision.grid import State
from tickmind.dialogue.conversation import Conversation
from tickmind.dialogue.moderation import Moderation
from tickmind.engine.governor import read_level
from tickmind.engine.tickets import Ticket
from tickmind.errors import DefinitionError, StateError, TickmindError
from tickmind.inference.choice import Choice, read_models
from tickmind.inference.local_model import MODEL_MEMORY
from tickmind.lookup.agents import Dice, Holds, hashable, leaning
from tickmind.lookup.ladder import Ladder
from tickmind.lookup.many import Answers, climb, lay_out

log = logging.getLogger("tickmind")

K = TypeVar("K")


class Mind:
    """Answers a game's decisions at once, and asks the model behind its back. Use it from one thread.

    Returns at once; the model loads in the background. `None` is the default model, and `[]` is no model.
    Of a list, the first that is healthy and in time answers. `strong` takes the rare, hard work.
    """

    def __init__(
        self,
        model: Choice = None,
        *,
        strong: Choice = None,
        store: str | os.PathLike[str] | None = None,
        lockstep: bool = False,
        strict: bool = False,
        seed: int = 0,
        cache_size: int = 65_536,
        model_memory: float = MODEL_MEMORY,
        governor: bool = True,
        record: str | os.PathLike[str] | None = None,
        replay: str | os.PathLike[str] | None = None,
    ) -> None:
        seed = checks.count(seed, "seed", -(2**64), 2**64)
        settings = Settings(
            store=checks.path(store, "store"),
            lockstep=lockstep,
            strict=strict,
            seed=seed,
            cache_size=checks.count(cache_size, "cache_size", 1, 2**31),
            memory_bytes=checks.number(model_memory, "model_memory", 0),
            governor=checks.flag(governor, "governor"),
            record=checks.path(record, "record"),
            replay=checks.path(replay, "replay"),
        )
        if settings.record and (
            settings.replay or settings.record.resolve() == (settings.store and settings.store.resolve())
        ):
            raise DefinitionError("record needs a file of its own, and cannot go with replay")
        self._read_models = read = partial(read_models, memory_bytes=settings.memory_bytes)
        usual, seniors = read(model, "model"), read([] if strong is None else strong, "strong")
        self._backstage = backstage = Backstage(usual, seniors, settings)
        self._close_backstage = weakref.finalize(self, backstage.close)
        self._desk, self._ladders, self._by_key = backstage.desk, backstage.ladders, backstage.ladders.by_key
        self._tape, self._gauges, self._owner = backstage.tape, backstage.gauges, backstage.desk.owner
        self._holds, self._rng = Holds(), Dice(backstage.seed)
        self._strict = strict
        self._now_s = 0.0
        self._bad_steps = 0
        if lockstep:
            backstage.schooling.take_in_store(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        with suppress(*[TickmindError] if failure else []):  # a refusal of this thread must not hide the failure
            self.close()

    def tick(self, dt: float) -> float:
        """Advances game time by `dt` seconds and takes in what has arrived. Blocks only in lockstep.

        Returns the step taken, which in a replay is the recorded one.
        """
        self._owner.check()
        try:
            dt = dt if type(dt) is float and 0 <= dt < math.inf else checks.number(dt, "dt", 0)
        except DefinitionError as error:
            if self._strict:
                raise
            if not self._bad_steps:
                log.warning("%s; game time stands still for such a tick", error)
            self._bad_steps, dt = self._bad_steps + 1, 0.0
        if self._tape:
            return self._tape.tick(dt, self._advance)
        self._advance(dt)
        return dt

    def decide(
        self,
        decision: Decision,
        state: State,
        *,
        allowed: Iterable[str] | None = None,
        agent: object = None,
        hold: float = 0.0,
        vary: bool = False,
    ) -> Answer:
        """The best answer that is to be had right now. Never waits.

        An agent keeps its action for `hold` seconds while it stays allowed. `vary` draws the action from the
        probabilities, seeded by agent.
        """
        if get_ident() != self._owner.ident:
            self._owner.check()
        try:
            ladder = self._by_key[decision._key]
        except (KeyError, AttributeError):
            ladder = self._ladders.of(decision)
        mask = None
        if agent is not None:
            agent = hashable(agent)
        try:
            if allowed is not None:
                mask = read_allowed(decision, allowed)
            cell = decision._grid.locate(state)
        except StateError as error:
            ladder.refuse(error)
            mask = error.usable if isinstance(error, BadAllowed) else mask
            answer = ladder.fall_back(decision, state, mask, state_is_bad=True)
        else:
            # The warm path is `ladder.answer` written out, since each call would add a tenth to its cost.
            cache = ladder.cache
            if mask is None and self._tape is None and (hit := cache.answers.get(cell)) is not None:
                answer = hit
                if cache.crowded:
                    cache.answers.move_to_end(cell)
                if ladder.foreseen:
                    ladder.need(cell)
                if ladder.mixed:
                    ladder.review(cell)
            else:
                start_s = perf_counter()
                if self._tape is None:
                    answer = ladder.answer(decision, cell, mask, state)
                else:
                    answer = self._tape.decide(ladder, decision, cell, mask, state)
                self._gauges.deciding_s += perf_counter() - start_s
            if agent is not None:
                self._backstage.sequels.note(agent, decision, cell, state, self._now_s)
            if vary:
                answer = self._rng.vary(decision, agent, cell, answer)
        if hold:
            answer = self._holds.keep(decision, agent, answer, mask, hold, self._now_s)
        ladder.counts[answer.source] += 1
        return answer

    def choose(
        self,
        decision: Decision,
        state: State,
        candidates: Mapping[K, State],
        *,
        prefer: str,
        allowed: Iterable[str] | None = None,
    ) -> K | None:
        """The key of the candidate for which the action `prefer` is likeliest; `None` if there is none. Never waits.

        Each candidate's features are merged into the state. The first wins a tie.
        """
        ladder = self._ladder(decision)
        decision._action(prefer, f"{decision.name}: prefer")
        allowed = list(allowed) if isinstance(allowed, Iterator) else allowed

        def appeal(key: K) -> float:
            own = candidates[key]
            merged = {**state, **own} if isinstance(state, Mapping) and isinstance(own, Mapping) else own
            bad_before = ladder.bad_states
            answer = self.decide(decision, merged, allowed=allowed)
            return leaning(answer, prefer) if ladder.bad_states == bad_before else -1.0

        return max(candidates, key=appeal, default=None)

    def decide_many(self, decision: Decision, columns: Mapping[str, Any], *, allowed: Any = None) -> Answers:
        """What a loop over `decide` would give for these equal-length arrays, as arrays. Never waits.

        `allowed` lists the actions of all rows, or is a table of truth values, rows by actions.
        """
        ladder = self._ladder(decision)
        with self._gauges:
            sheet = lay_out(ladder, decision, columns, allowed)
            return (self._tape.decide_many if self._tape else climb)(ladder, decision, sheet)

    def ask(
        self,
        decision: Decision,
        state: State,
        *,
        within: float,
        agent: object = None,
        valid: Callable[[], object] | None = None,
        allowed: Iterable[str] | None = None,
    ) -> Ticket:
        """A ticket for the model's own answer, good for `within` game seconds and while `valid()`. Never waits."""
        ladder, agent = self._ladder(decision), hashable(agent)
        try:
            cell, mask = decision._grid.locate(state), read_allowed(decision, allowed)
        except StateError as error:
            ladder.refuse(error)
            ticket = Ticket(self._desk, ladder, decision, -1, None, self._now_s, None)
            return self._desk.refuse(ticket, agent)
        ticket = Ticket(self._desk, ladder, decision, cell, mask, self._now_s + within, valid)
        if self._tape:
            self._tape.ask(ticket)
        with self._gauges:
            ticket = self._desk.issue(ticket, state, agent)
        if ticket._status == "pending" and not (self._desk.prompter or self._backstage.lineup.serving(decision)):
            self._desk.close(ticket, "failed")
        if agent is not None:
            self._backstage.sequels.note(agent, decision, cell, state, self._now_s)
        return ticket

    def expect(self, decision: Decision, state: State, *, within: float, likelihood: float = 1.0) -> None:
        """This state may be needed within that many game seconds: asks ahead, below live work. Never waits."""
        ladder = self._ladder(decision)
        try:
            with self._gauges:
                self._backstage.expect(decision, state, within, likelihood)
        except StateError as error:
            ladder.refuse(error)

    def prepare(self, decision: Decision, *, max_cells: int = 2000) -> None:
        """Asks ahead about every cell, or about the `max_cells` that teach the most. Never waits."""
        if self._ladder(decision).decision._grid.texts:
            raise DefinitionError(f"{decision.name}: a decision with a Text feature has no list of cells to prepare")
        self._note("called prepare")
        self._backstage.prepare(decision, checks.count(max_cells, "max_cells", 1, 2**31))

    def talk(
        self,
        persona: str,
        *,
        world: str | None = None,
        lines: Sequence[str] = (),
        fillers: Sequence[str] = ("Let me think...",),
        deflections: Sequence[str] = ("Let us speak of something else.",),
        moderation: Moderation | bool = True,
        window: int = 768,
        on_device: bool = False,
    ) -> Conversation:
        """A new conversation with that character. Never waits, but the first call imports the word lists.

        The writer's `lines` serve with no model, `fillers` while the cloud is awaited, and `deflections` for what is
        blocked. `window` is how many tokens of the past are shown word for word.
        """
        self._owner.check()
        return Conversation(
            self._backstage.parlour, persona, world=world, lines=lines, fillers=fillers, deflections=deflections,
            moderation=moderation, window=window, on_device=on_device,
        )  # fmt: skip

    def ask_and_wait(self, decision: Decision, states: Iterable[State]) -> list[Answer]:
        """Blocks until the model has answered each state. One that it failed on gets the fallback.

        Raises for a bad state, for a prompt that is too long, and when the model cannot be had.
        """
        with self._owner.lent(), self._gauges:
            ladder = self._ladders.of(decision)
            located = waiting.locate(decision, states)
            work = partial(waiting.answers, self._backstage, decision, located)
            cells = [cell for cell, _ in located]
            answers = (
                map(frozen, self._tape.call("ask_and_wait", decision, cells, list[Answer], work))
                if self._tape
                else work()
            )
            return [ladder.count(answer, waited_for=True) for answer in answers]

    def wait(self, timeout: float | None = None) -> bool:
        """Blocks until model and store are loaded and no work is left; false if `timeout` real seconds pass first.

        Raises when the model or the store cannot be had.
        """
        work = partial(waiting.until_idle, self._backstage, timeout)
        with self._owner.lent():
            return self._tape.call("wait", None, None, bool, work) if self._tape else work()

    def explain(self, decision: Decision, state: State, *, allowed: Iterable[str] | None = None) -> dict[str, Any]:
        """The state's cell, its prompt, its scores, and which rung answers and why. Never waits, and asks nothing.

        It is plain data that prints as text. Raises for a bad state.
        """
        from tickmind.backstage.explanation import explain

        ladder, cell, mask = self._ladder(decision), decision._grid.locate(state), read_allowed(decision, allowed)
        told = explain(ladder, self._backstage.lineup, decision, cell, mask, state)
        if self._desk.prompter:
            told["why"] = {"replay": "it has no cache and no student, so decide gives the recorded answer, not this"}
        return told

    def reset(self) -> None:
        """For when a save is loaded: drops tickets, replies, expectations and holds, and keeps what was learned."""
        self._note("called reset")
        self._backstage.parlour.hush()
        self._desk.cancel_all()
        self._desk.queue.reset()
        self._backstage.sequels.reset()
        self._holds.clear()

    def forget(self, decision: Decision) -> None:
        """Drops what was learned about that decision, from the store too."""
        self._note("called forget")
        self._backstage.forget(decision)

    def swap(self, model: Choice) -> None:
        """Loads that model, or those, behind the game, and changes over once it is ready. Never waits."""
        self._note("called swap")
        self._backstage.swap(self._read_models(model, "model"))

    def throttle(self, level: str | int) -> None:
        """Reports the device's heat or battery, by the names of iOS or Android, or as "low_battery". Never waits."""
        self._owner.check()
        self._backstage.governor.report("engine", read_level(level))

    def stats(self) -> dict[str, Any]:
        """Counts since the start, as plain data that can go straight into JSON."""
        self._owner.check()
        stats = {"time": self._now_s, **self._backstage.stats(), "holds_dropped": self._holds.dropped}
        stats |= {"recording": None, "replay": None}
        return self._tape.stats(stats) if self._tape else stats

    def telemetry(self, path: str | os.PathLike[str] | None = None) -> dict[str, Any]:
        """Percentiles of time, with memory, lost work and spend, as plain data. It takes about a millisecond.

        With a `path` it also writes the latest frames: a row each to a .csv file, or a Chrome trace to a .json file.
        """
        self._owner.check()
        if file := checks.path(path, "path"):
            from tickmind.telemetry.export import export

            export(file, self._backstage.telemetry.frames, self._backstage.telemetry.spans)
        return self._gauges.summary()

    def close(self) -> None:
        """Stops the model and saves the store, within half a second. `decide` goes on answering from what is known."""
        self._owner.check()
        self._close_backstage()
        self.reset()

    def _advance(self, dt: float) -> None:
        self._now_s += dt
        self._backstage.tick(self._now_s)

    def _note(self, deed: str) -> None:
        self._owner.check()
        self._desk.note(deed)

    def _ladder(self, decision: Decision) -> Ladder:
        self._owner.check()
        return self._ladders.of(decision)

    def _timing(self) -> tuple[float, float]:
        """Game time, and how long the model needs for an answer."""
        return self._now_s, self._backstage.latency_s(None)

"""The object that a game holds."""

import logging
import math
import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import get_ident
from time import perf_counter
from typing import TYPE_CHECKING, Any, Self, TypeVar

from tickmind.data_files import THRESHOLDS, WORDING
from tickmind.decision import checks
from tickmind.decision.allowed import BadAllowed, read_allowed
from tickmind.decision.answer import Answer
from tickmind.decision.decision import Decision
from tickmind.decision.features import Number, Vector
from tickmind.decision.grid import Cell, State
from tickmind.decision.rates import for_params, for_rates
from tickmind.dialogue.conversation import Conversation
from tickmind.dialogue.moderation import Moderation
from tickmind.engine.clock import Clock, LockstepClock
from tickmind.engine.engine import Engine, Settings
from tickmind.engine.game import GameInterface
from tickmind.engine.governor import Governor, read_level
from tickmind.engine.interfaces import CrowdInterface, ServerInterface
from tickmind.engine.tickets import Ticket
from tickmind.errors import DefinitionError, StateError, TickmindError
from tickmind.inference.choice import Choice, Model, read_models
from tickmind.inference.local_model import MODEL_MEMORY
from tickmind.lookup.agents import Agents
from tickmind.lookup.answers import Answers
from tickmind.lookup.batch import BatchLookup, Call
from tickmind.lookup.lookup import Lookup
from tickmind.lookup.variation import Holds, Variation
from tickmind.policy.policy import Policy
from tickmind.search.jobs import DEFAULT_EMBEDDER, embedder_name
from tickmind.search.lore import LoreArgument, read_lore

if TYPE_CHECKING:
    from tickmind.lookup.rule_list import RuleList

log = logging.getLogger("tickmind")

K = TypeVar("K")
_PLAIN_AGENTS = frozenset([int, str])


class Mind:
    """Answers a game's decisions at once, and asks the model behind its back. Use it from one thread.

    Returns at once; the model loads in the background. `None` is the default model, and `[]` is no model.
    Of a list, the first that is healthy and in time answers. `strong` takes the rare, hard work.
    A `blocking` mind is for simulations: a miss waits for the model, and gets its probabilities as they are.
    A recording holds what players typed only with `record_text`.
    """

    def __init__(
        self,
        model: Choice = None,
        *,
        strong: Choice = None,
        store: str | os.PathLike[str] | None = None,
        lockstep: bool = False,
        blocking: bool = False,
        strict: bool = False,
        seed: int = 0,
        cache_size: int = 65_536,
        model_memory: float = MODEL_MEMORY,
        governor: bool = True,
        embedder: str | os.PathLike[str] | None = DEFAULT_EMBEDDER,
        record: str | os.PathLike[str] | None = None,
        record_text: bool = False,
        replay: str | os.PathLike[str] | None = None,
    ) -> None:
        settings = Settings(
            store=checks.path(store, "store"),
            strict=strict or blocking,
            seed=checks.count(seed, "seed", -(2**64), 2**64),
            cache_size=checks.count(cache_size, "cache_size", 1, 2**31),
            memory_bytes=checks.number(model_memory, "model_memory", 0),
            embedder=None if embedder is None else embedder_name(embedder),
        )
        self._read_models = read = partial(read_models, memory_bytes=settings.memory_bytes)
        models = read(model, "model"), read([] if strong is None else strong, "strong")
        self._is_blocking = checks.flag(blocking, "blocking")
        is_governed = checks.flag(governor, "governor")
        self._clock = LockstepClock() if lockstep else Clock(Governor(automatic=is_governed and not blocking))
        files = checks.path(record, "record"), checks.path(replay, "replay")
        self._game = _start_engine(
            *models, self._clock, settings, *files, record_text=checks.flag(record_text, "record_text")
        )
        self._close_engine = weakref.finalize(self, self._game.close)
        self._engine = engine = self._game.engine
        self._metrics, self._owner = engine.metrics, engine.owner
        self._lookups = {} if blocking else engine.lookups.by_key  # the warm path would not wait
        self._is_plain, self._is_replay = not (any(files) or blocking), replay is not None
        self._agents, self._holds, self._variation = Agents(), Holds(), Variation(engine.seed)
        self._strict, self._bad_steps, self._undrawn = strict, 0, set[str]()
        engine.load_store(self._clock.patience_s)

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
        self._game.step(dt)
        self._agents.tick(self._clock.game_s)
        return self._clock.step_s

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
        """The best answer that is to be had right now. Never waits, unless the mind is blocking.

        An agent keeps its action for `hold` seconds while it stays allowed. `vary` draws the action from the
        probabilities, seeded by agent.
        """
        if get_ident() != self._owner.ident:
            self._owner.check()
        try:
            lookup = self._lookups[decision._key]
        except (KeyError, AttributeError):
            decision, lookup = self._lookup(decision)
        mask = None
        if agent is not None and type(agent) not in _PLAIN_AGENTS:
            agent = self._agents.key(agent)
        # The warm paths are `Requester.decide` written out for a plain hit: each call would add a tenth to their cost.
        ruled = (shortcut := lookup.shortcut) and allowed is None and self._is_plain and shortcut(state)
        if ruled and not (hold and lookup.rules.forbids):
            answer = self._holds.keep(decision, agent, ruled, None, hold, self._clock.game_s) if hold else ruled
            lookup.counts[answer.source] += 1
            return answer
        try:
            if allowed is not None:
                mask = read_allowed(decision, allowed)
            locate = decision._grid.locate  # Python is slow to call an attribute that is no method
            cell = locate(state)
        except StateError as error:
            lookup.refuse(error)
            mask = error.usable if isinstance(error, BadAllowed) else mask
            answer = lookup.fall_back(decision, state, mask, state_is_bad=True)
        else:
            answers = lookup.cache.answers
            if ruled is None and mask is None and self._is_plain and cell in answers:
                answer = answers[cell]
                if lookup.cache.crowded:
                    answers.move_to_end(cell)
                if lookup.foreseen or lookup.has_provisional:
                    self._engine.requester.note_use(lookup, cell, None)
            else:
                if self._is_blocking:
                    self._await_misses(lookup, decision, [(cell, mask, state)])
                start_s = perf_counter()
                answer = self._game.decide(lookup, decision, cell, mask, state)
                self._metrics.deciding_s += perf_counter() - start_s
            if agent is not None:
                self._engine.predictor.note(agent, decision, cell, state, self._clock.game_s)
            if vary:
                picked, answer = answer, self._variation.vary(decision, agent, cell, answer)
                if self._is_blocking:
                    answer = self._complete_draw(decision, state, picked, answer)
            if hold and lookup.rules.forbids:
                mask = lookup.rules.narrow(cell, mask)
        if hold:
            answer = self._holds.keep(decision, agent, answer, mask, hold, self._clock.game_s)
        lookup.counts[answer.source] += 1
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

        Each candidate's features are merged into the state. In a tie, the one whose numbers are nearest 0 wins.
        """
        _, lookup = self._lookup(decision)
        decision._action(prefer, f"{decision.name}: prefer")
        allowed = list(allowed) if isinstance(allowed, Iterator) else allowed

        def rank(key: K) -> tuple[float, ...]:
            own = candidates[key]
            merged = {**state, **own} if isinstance(state, Mapping) and isinstance(own, Mapping) else own
            bad_before = lookup.bad_states
            answer = self.decide(decision, merged, allowed=allowed)
            is_good = lookup.bad_states == bad_before
            return (-_leaning(answer, prefer), *_tie_break(decision, merged)) if is_good else (1.0,)

        return min(candidates, key=rank, default=None)

    def decide_many(self, decision: Decision, columns: Mapping[str, Any], *, allowed: Any = None) -> Answers:
        """What a loop over `decide` would give for these equal-length arrays, as arrays. Never waits.

        `allowed` lists the actions of all rows, or is a table of truth values, rows by actions.
        """
        decision, lookup = self._lookup(decision)
        with self._metrics:
            batch = BatchLookup(lookup, columns, allowed)
            if self._is_blocking:
                self._await_misses(lookup, decision, batch.calls())
            return self._game.decide_many(lookup, decision, batch)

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
        decision, lookup = self._lookup(decision)
        if agent is not None and type(agent) not in _PLAIN_AGENTS:
            agent = self._agents.key(agent)
        tickets, now_s = self._engine.tickets, self._clock.game_s
        try:
            cell, mask = decision._grid.locate(state), read_allowed(decision, allowed)
        except StateError as error:
            lookup.refuse(error)
            return tickets.refuse(Ticket(tickets, lookup, decision, -1, None, now_s), agent)
        with self._metrics:
            ticket = self._game.ask(Ticket(tickets, lookup, decision, cell, mask, now_s + within, valid), state, agent)
        if agent is not None:
            self._engine.predictor.note(agent, decision, cell, state, now_s)
        return ticket

    def expect(self, decision: Decision, state: State, *, within: float, likelihood: float = 1.0) -> None:
        """This state may be needed within that many game seconds: asks ahead, below live work. Never waits."""
        decision, lookup = self._lookup(decision)
        try:
            with self._metrics:
                self._game.expect(lookup, decision, state, within, likelihood)
        except StateError as error:
            lookup.refuse(error)

    def prepare(self, decision: Decision, *, max_cells: int = 2000) -> None:
        """Asks ahead about every cell, or about the `max_cells` that teach the most. Never waits."""
        decision, lookup = self._lookup(decision)
        if decision._grid.texts:
            raise DefinitionError(f"{decision.name}: a decision with a Text feature has no list of cells to prepare")
        self._game.prepare(lookup, checks.count(max_cells, "max_cells", 1, 2**31))

    def load_policy(self, path: str | os.PathLike[str]) -> Decision:
        """Starts from a baked policy, and returns its decision. Reads the disk, so call it while loading.

        The table fills the cache, and the baked student answers until the mind's own is admitted.
        """
        self._owner.check()
        if (file := checks.path(path, "path")) is None:
            raise DefinitionError("load_policy takes the path of a policy.json, or of its folder; got None")
        policy = Policy.load(file)
        self._engine.load_store(None)  # what that holds is newer, and must stay
        self._engine.learning.start_from(policy)
        return policy.decision

    def talk(
        self,
        persona: str,
        *,
        world: str | None = None,
        lore: LoreArgument = (),
        lines: Sequence[str] = (),
        fillers: Sequence[str] = ("Let me think...",),
        deflections: Sequence[str] = tuple(WORDING["scene"]["deflections"]),
        moderation: Moderation | bool = True,
        window: int = THRESHOLDS["reply"]["window"],
        on_device: bool = False,
    ) -> Conversation:
        """A new conversation with that character. Never waits, but the first call imports the word lists.

        The writer's `lines` serve with no model, `fillers` while the cloud is awaited, and `deflections` for what is
        blocked. `window` is how many tokens of the past are shown word for word. `lore` is texts, files or folders,
        of which each reply gets the passages that fit.
        """
        self._owner.check()
        return Conversation(
            self._engine.conversations, self._game.start_reply, persona, world=world, lore=read_lore(lore), lines=lines,
            fillers=fillers, deflections=deflections, moderation=moderation, window=window, on_device=on_device,
        )  # fmt: skip

    def ask_and_wait(self, decision: Decision, states: Iterable[State]) -> list[Answer]:
        """Blocks until the model has answered each state. One that it failed on gets the fallback.

        Raises for a bad state, for a prompt that is too long, and when the model cannot be had.
        """
        with self._owner.lent(), self._metrics:
            decision, lookup = self._lookup(decision)
            answers = self._game.ask_and_wait(lookup, decision, _located(decision, states))
            return [lookup.count(answer, waited_for=True) for answer in answers]

    def wait(self, timeout: float | None = None) -> bool:
        """Blocks until model and store are loaded and no work is left; false if `timeout` real seconds pass first.

        Raises when the model or the store cannot be had.
        """
        with self._owner.lent():
            return self._game.wait(timeout)

    def explain(self, decision: Decision, state: State, *, allowed: Iterable[str] | None = None) -> dict[str, Any]:
        """The state's cell, its prompt, its scores, and which stage answers and why. Never waits, and asks nothing.

        It is plain data that prints as text. Raises for a bad state.
        """
        from tickmind.engine.explain import explain

        decision, lookup = self._lookup(decision)
        cell, mask = decision._grid.locate(state), read_allowed(decision, allowed)
        told = explain(lookup, self._engine.registry, decision, cell, mask, state)
        if self._is_replay and self._game.stats()["replay"]["status"] == "playing":
            told["why"] = {"replay": "it has no cache and no student, so decide gives the recorded answer, not this"}
        return told

    def rules(self, decision: Decision) -> "RuleList":
        """The written rules, and then those that have been read so far. Never waits, so call `wait` to have them all.

        Each knows its sentence and whether it is doubtful. The list prints as text.
        """
        from tickmind.lookup.rule_list import RuleList

        _, lookup = self._lookup(decision)
        self._game.note_reading(lookup)
        return RuleList(lookup)

    def reset(self) -> None:
        """For when a save is loaded: drops tickets, replies, expectations and holds, and keeps what was learned."""
        self._owner.check()
        self._game.reset()
        self._holds.clear()

    def forget(self, decision: Decision) -> None:
        """Drops what was learned about that decision, from the store too."""
        self._owner.check()
        self._game.forget(decision)

    def swap(self, model: Choice) -> None:
        """Loads that model, or those, behind the game, and changes over once it is ready. Never waits."""
        self._owner.check()
        self._game.swap(self._read_models(model, "model"))

    def throttle(self, level: str | int) -> None:
        """Reports the device's heat or battery, by the names of iOS or Android, or as "low_battery". Never waits."""
        self._owner.check()
        self._clock.governor.report("engine", read_level(level))

    def stats(self) -> dict[str, Any]:
        """Counts since the start, as plain data that can go straight into JSON."""
        self._owner.check()
        return {"time": self._clock.game_s, **self._game.stats(), "holds_dropped": self._holds.dropped}

    def telemetry(self, path: str | os.PathLike[str] | None = None) -> dict[str, Any]:
        """Percentiles of time, with memory, lost work and spend, as plain data. It takes about a millisecond.

        With a `path` it also writes the latest frames: a row each to a .csv file, or a Chrome trace to a .json file.
        """
        self._owner.check()
        if file := checks.path(path, "path"):
            from tickmind.telemetry.export import export

            export(file, self._engine.telemetry.frames, self._engine.telemetry.spans)
        return self._metrics.summary()

    def close(self) -> None:
        """Stops the model and saves the store, within half a second. `decide` goes on answering from what is known."""
        self._owner.check()
        self._close_engine()
        self.reset()

    def _lookup(self, decision: Decision) -> tuple[Decision, Lookup]:
        """With the form of the decision that this mind asks."""
        self._owner.check()
        if self._is_blocking and isinstance(decision, Decision):
            decision = for_rates(decision)
        return decision, self._engine.learning.lookup(decision)

    def _complete_draw(self, decision: Decision, state: State, picked: Answer, drawn: Answer) -> Answer:
        """In a simulation, a drawn action gets params of its own."""
        if picked.probabilities is None and picked.source == "cache" and decision.name not in self._undrawn:
            self._undrawn.add(decision.name)
            log.warning("%s: the model gives no probabilities, so vary always gives its one choice", decision.name)
        if decision.params and drawn.action != picked.action:
            return replace(drawn, params=self.decide(for_params(decision, drawn.action), state).params)
        return drawn

    def _await_misses(self, lookup: Lookup, decision: Decision, calls: Iterable[Call]) -> None:
        with self._owner.lent():
            self._game.await_misses(lookup, decision, calls)

    def _timing(self) -> tuple[float, float]:
        """Game time, and how long the model needs for an answer."""
        return self._clock.game_s, self._engine.registry.latency_s(None)


def server_interface(mind: Mind) -> ServerInterface:
    return ServerInterface(mind._game)


def crowd_interface(mind: Mind) -> CrowdInterface:
    if mind._is_replay:
        raise DefinitionError("a crowd replays from its checkpoint, not from a recording; give it Mind([]) and that")
    return CrowdInterface(mind._game)


def _start_engine(
    usual: list[Model],
    strong: list[Model],
    clock: Clock,
    settings: Settings,
    record: Path | None,
    replay: Path | None,
    *,
    record_text: bool,
) -> GameInterface:
    """A game that neither records nor replays is spared those imports."""
    if record and (replay or record.resolve() == (settings.store and settings.store.resolve())):
        raise DefinitionError("record needs a file of its own, and cannot go with replay")
    if replay:
        from tickmind.recording.replayer import Replayer, seed_and_salt

        seed, salt = seed_and_salt(replay)
        engine = Engine([], [], clock, settings._replace(store=None, seed=seed))
        return Replayer(engine, replay, salt, strict=settings.strict)
    if record:
        from tickmind.recording.recorder import Recorder
        from tickmind.store.recording import FORMAT

        FORMAT.check_header(record)  # before any worker is started
        return Recorder(Engine(usual, strong, clock, settings), record, keeps_text=record_text)
    return GameInterface(Engine(usual, strong, clock, settings))


def _located(decision: Decision, states: Iterable[State]) -> list[tuple[Cell, State]]:
    if isinstance(states, Mapping):
        raise StateError(f"{decision.name}: ask_and_wait takes a list of states; got one state")
    located: list[tuple[Cell, State]] = []
    for number, state in enumerate(states):
        try:
            located.append((decision._grid.locate(state), decision._grid.copy(state)))
        except StateError as error:
            raise StateError(f"{decision.name}: state {number}: {error}") from None
    return located


def _tie_break(decision: Decision, state: State) -> list[float]:
    """The lowest wins. Rules and wide bins make many ties, and the order of a dict must not settle them."""
    try:
        cell = decision._grid.locate(state)
        points = [
            tuple(map(float, state[key])) if isinstance(feature, Vector) else (float(state[key]), 0.0)
            for key, feature in decision.features.items()
            if isinstance(feature, Number | Vector)
        ]
    except OverflowError:  # a whole number that no float can hold
        return [math.inf]
    parts = [part for point in points for part in point]
    return [*(x * x + y * y for x, y in points), *parts, cell if isinstance(cell, int) else cell[0]]


def _leaning(answer: Answer, action: str) -> float:
    """How strongly an answer speaks for an action. A fallback is a guess, so it counts for half."""
    if answer.probabilities is not None:
        return answer.probabilities.get(action, 0.0)
    return (answer.action == action) * (0.5 if answer.source == "fallback" else 1.0)

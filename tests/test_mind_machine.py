"""Any sequence of calls on a mind: no exception, no illegal or stale action, and a replay that gives the same."""

import math
import tempfile
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import tickmind as tm
from cases import ACTIONS, keeper, shot
from cases import rule as truth

DECISIONS = keeper(), keeper(name="fleeting", ttl=0.3)
decisions, agents = st.sampled_from(DECISIONS), st.sampled_from([None, 1, 2])
good_states = st.builds(shot, st.sampled_from([-2.0, 0.0, 2.0]), st.sampled_from([1, 10, 20]))
states = good_states | st.sampled_from([{}, shot(math.nan), None])
masks = st.none() | st.lists(st.sampled_from(list(ACTIONS)), min_size=1, unique=True)


def model(name):
    def decide(decision, state):
        if state["shooter"] == 20 and name == "frail":
            raise OSError("down")
        return {action: 8 if action == truth(decision, state) else 1 for action in decision.actions}

    return tm.FunctionModel(decide, latency=0.2, name=name, say=lambda _: "Good day to you.")


class Game(RuleBasedStateMachine):
    @initialize()
    def begin(self):
        self.folder = tempfile.TemporaryDirectory()
        self.path, self.script, self.now_s = Path(self.folder.name, "run"), [], 0.0
        self.mind = self.start(model("frail"), lockstep=True, record=self.path)

    def start(self, *models, **options):
        self.tickets, self.reply, mind = [], None, tm.Mind(*models, **options)
        self.talk = mind.talk("You are Odo.", moderation=False)
        return mind

    def do(self, step):
        self.script.append((step, seen := step(self.mind)))
        return seen

    @rule(dt=st.sampled_from([0, 1 / 60, 0.25, 3600, -1, math.nan]))
    def tick(self, dt):
        self.now_s += self.do(lambda mind: mind.tick(dt))

    @rule(
        decision=decisions,
        state=states,
        allowed=masks,
        agent=agents,
        hold=st.sampled_from([0, 0.5]),
        vary=st.booleans(),
    )
    def decide(self, decision, state, **options):
        answer = self.do(lambda mind: mind.decide(decision, state, **options))
        assert answer.action in (options["allowed"] or ACTIONS)
        if answer.source == "cache" and not any(options.values()):
            assert answer.action == truth(decision, state)

    @rule(decision=decisions, state=states, allowed=masks, agent=agents, within=st.sampled_from([0, 0.3, 10]))
    def ask(self, decision, state, **options):
        def step(mind):
            ticket = mind.ask(decision, state, **options)
            if not any(ticket is earlier for earlier, *_ in self.tickets):
                self.tickets.append((ticket, state, options["allowed"], self.now_s + options["within"]))
            return ticket.status

        self.do(step)

    @precondition(lambda self: self.tickets)
    @rule(pick=st.integers(0, 99), cancel=st.booleans())
    def take(self, pick, cancel):
        _, state, allowed, deadline_s = self.tickets[pick := pick % len(self.tickets)]
        if answer := self.do(lambda _: self.tickets[pick][0].cancel() if cancel else self.tickets[pick][0].take()):
            assert self.now_s <= deadline_s + 1e-6
            assert answer.action in (allowed or [truth(None, state)])

    @rule(decision=decisions, state=states)
    def expect(self, decision, state):
        self.do(lambda mind: mind.expect(decision, state, within=1))

    @rule(decision=decisions, state=good_states)
    def ask_and_wait(self, decision, state):
        self.do(lambda mind: mind.ask_and_wait(decision, [state]))

    @rule(call=st.sampled_from(["prepare", "forget"]), decision=decisions)
    def manage(self, call, decision):
        self.do(lambda mind: getattr(mind, call)(decision))

    @rule(call=st.sampled_from(["reset", "wait"]))
    def pause(self, call):
        self.do(lambda mind: getattr(mind, call)())

    @rule(name=st.sampled_from(["frail", "sturdy"]))
    def swap(self, name):
        self.do(lambda mind: mind.swap(model(name)))

    @rule(line=st.sampled_from(["Hello.", ""]))
    def say(self, line):
        self.do(lambda _: setattr(self, "reply", self.talk.reply_to(line)))

    @invariant()
    def nothing_is_lost(self):
        statuses, _ = self.do(lambda _: ([each.status for each, *_ in self.tickets], self.reply and repr(self.reply)))
        assert self.mind.stats()["tickets"]["open"] == sum(status in ("pending", "ready") for status in statuses)

    def teardown(self):
        if hasattr(self, "mind"):
            self.mind.close()
            with self.folder, self.start(replay=self.path) as replay:
                assert [step(replay) for step, _ in self.script] == [seen for _, seen in self.script]
                assert replay.stats()["replay"]["cause"] is None


TestGame = Game.TestCase
TestGame.settings = settings(
    max_examples=60, stateful_step_count=40, phases=[Phase.generate]
)  # shrinking takes minutes

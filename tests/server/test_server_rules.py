"""What the server's clients get of a decision's rules. The test ticks the hub, so there is no socket between."""

import json
import threading
import time
from itertools import count

import pytest
from scripted_server import Server, well

import tickmind as tm
from cases import keeper, lockstep, rule, shot, until
from tickmind.policy.file import Baked
from tickmind.server.hub import Hub
from tickmind.server.limits import MAX_RATE

DIVE = tm.Rule("left", when={"kick": "a header"})
NOT_RIGHT = tm.Rule(never="right", when={"shooter": "far out"})
RULED = keeper(rules=[DIVE, NOT_RIGHT])
HEADER, FAR = (str(RULED._grid.locate(state)) for state in (shot(2, kick="a header"), shot(2, 20)))
CLOCK = count(100, 0.01)


class Client:
    def __init__(self, hub, decision, *, knows_rules=True):
        self.hub, self.session, self.heard = hub, hub.join(lambda: None, is_guest=False, knows_rules=knows_rules), []
        self.send("define", definition=json.loads(json.dumps(Baked.blank(decision).decision), parse_int=float))
        self.policy = self.hear("policy")["policy"]

    def send(self, type, **fields):
        self.session.receive(json.dumps({"type": type, **fields}).encode(), time.monotonic())

    def hear(self, type):
        def first():
            self.hub.tick(next(CLOCK))
            while self.session.outbox:
                self.heard.append(json.loads(self.session.next_frame()))
            return next((message for message in self.heard if message["type"] in (type, "error")), None)

        self.heard.remove(message := until(first))
        assert message["type"] == type, message
        return message

    def row(self, cell):
        while not (row := self.hear("cells")["table"].get(cell)):
            pass
        return row

    def miss(self, cell):
        self.send("report", decision="keeper", misses=[cell])
        return self.row(cell)


def first_allowed(decision, state):
    """It names one action, and says nothing of the others."""
    return next(action for action in (rule(decision, state), "left") if action in decision.actions)


@pytest.fixture
def hub():
    with lockstep(first_allowed) as mind:
        yield Hub(mind, {}, MAX_RATE)


def test_definition_may_have_rules_read_and_guess(hub):
    policy = Client(hub, keeper(rules=[DIVE, NOT_RIGHT], guess=False)).policy
    assert (policy["version"], policy["decision"]["read"], policy["decision"]["guess"]) == (2, False, False)
    never = {"action": "right", "when": {"shooter": [2]}, "never": True}
    assert policy["rules"] == [{"action": "left", "when": {"kick": [1]}}, never]


@pytest.mark.parametrize("knows_rules", [True, False])
def test_one_miss_gets_a_usable_row_where_the_models_favourite_is_forbidden(hub, knows_rules):
    assert Client(hub, RULED, knows_rules=knows_rules).miss(FAR)["action"] == "left"
    assert Client(hub, RULED, knows_rules=knows_rules).row(FAR)["action"] == "left"


def test_model_is_asked_where_the_game_does_not_allow_the_rules_action(hub):
    client, call = Client(hub, RULED), {"cell": HEADER, "allowed": ["stay", "right"]}
    client.send("report", decision="keeper", misses=[HEADER], calls=1, sample=[call])
    assert client.row(HEADER)["action"] == "right"


def test_older_client_gets_a_policy_of_version_1_and_a_rules_answer_as_a_row(hub):
    client = Client(hub, RULED, knows_rules=False)
    assert (client.policy["version"], client.policy["rules"]) == (1, [])
    assert client.miss(HEADER) == {"action": "left", "probabilities": [1, 0, 0]}


@pytest.mark.slow
def test_read_rules_reach_those_who_follow_and_those_who_come_later():
    stated = {"sentence": 1, "action": "right", "when": [{"fact": "kick", "values": ["a header"]}]}
    decision, may_reply = keeper(prompt="Dive right for a header.", read=True, rules=[NOT_RIGHT]), threading.Event()

    def script(exchange):
        if "Translate it into rules" not in json.dumps(exchange.body):
            return well(exchange)
        may_reply.wait(60)
        return exchange.say(json.dumps({"rules": [stated]}))

    with Server(script) as served, tm.Mind(tm.OpenAIModel("m", base_url=served.url, api_key="for-tests")) as mind:
        hub = Hub(mind, {}, MAX_RATE)
        early, older = Client(hub, decision), Client(hub, decision, knows_rules=False)
        may_reply.set()
        written, read = rules = early.hear("rules")["rules"]
        assert ([written], read["action"], read["when"]) == (early.policy["rules"], "right", {"kick": [1]})
        assert read["sentence"] == decision.prompt
        assert Client(hub, decision).hear("rules")["rules"] == rules
        older.hear("policy")  # which drops the rows from before the reading
        assert older.miss(HEADER)["action"] == "right"
        assert "rules" not in {message["type"] for message in older.heard}

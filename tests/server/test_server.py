"""A real server on a real socket, over a scripted stand-in for the model."""

import contextlib
import http.client
import json
import os
import random
import re
import subprocess
import sys
from socket import SHUT_RDWR

import psutil
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed, InvalidStatus

import tickmind as tm
from cases import ROOT, field, keeper, rule, shot, spot, thirds, until, wide, workers
from clients.engines import TICKMIND, serving
from clients.wire import client
from tickmind.cli import main
from tickmind.policy.file import Baked
from tickmind.server.hub import Hub
from tickmind.server.limits import MAX_DEPTH, MAX_RATE, Refusal, check_depth

KEEPER = ROOT / "examples" / "keeper.toml"


@pytest.fixture(scope="module")
def server():
    with serving(KEEPER) as running:
        yield running


def fetch(server, path, body=None, headers=()):
    with contextlib.closing(http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=30)) as connection:
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, data, dict(headers))
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def stats(server):
    return fetch(server, "/v1/stats")[1]


def test_decide_answers_at_once_and_has_the_models_answer_later(server):
    body = {"decision": "keeper", "state": shot(2, 20), "allowed": ["stay", "right"]}
    assert fetch(server, "/v1/decide", body) == (200, vars_of(tm.Answer("stay", "fallback")))
    until(lambda: fetch(server, "/v1/decide", body)[1]["source"] == "cache")
    answer = fetch(server, "/v1/decide", body)[1]
    assert (answer["action"], list(answer["probabilities"]), answer["model"]) == (
        "right",
        ["stay", "right"],
        "stand-in",
    )
    assert fetch(server, "/v1/decide", body | {"state": {}})[1]["source"] == "fallback"
    assert fetch(server, "/healthz") == (200, {"status": "ok", "model": "ready"})


def vars_of(answer):
    return {name: getattr(answer, name) for name in answer.__slots__}


def test_openapi_lists_routes_that_exist_and_the_fields_of_an_answer(server):
    document = fetch(server, "/openapi.json")[1]
    assert [fetch(server, path)[0] for path, verbs in document["paths"].items() if "get" in verbs] == [200, 200]
    assert tuple(document["components"]["schemas"]["Answer"]["properties"]) == tm.Answer.__slots__
    assert {"rule", "guess"} < set(document["components"]["schemas"]["Answer"]["properties"]["source"]["enum"])


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        ({"decision": "goalie", "state": {}}, {}, 404, "goalie.*keeper"),
        ({"decision": "keeper"}, {}, 400, "state"),
        ({"decision": "keeper", "state": {}, "alowed": []}, {}, 400, "alowed"),
        (b"\xff{", {}, 400, "not valid"),
        (b"[" * 100_000, {}, 400, "nested"),
        (b"", {"Content-Length": "5000000"}, 413, "4 MB"),
        (iter([b" " * 4_000_001]), {}, 413, "4 MB"),
        (b"{}", {"Origin": "http://localhost:3000"}, 403, "web page"),
        (b"{}", {"Host": "localhost.example.com"}, 403, "Host"),
        (b"{}", {"Host": "["}, 403, "Host"),
        (None, {}, 405, "openapi"),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, int | str) else "",
)
def test_refusal_names_its_cause(server, body, headers, status, cause):
    got, refusal = fetch(server, "/v1/decide", body, headers)
    assert (got, refusal["status"]) == (status, status)
    assert re.search(cause, refusal["message"])


@given(st.integers(1, 2 * MAX_DEPTH), st.text('[]{}"\\a'))
def test_depth_is_that_of_the_values_and_not_of_brackets_in_texts(depth, text):
    value = text
    for level in range(depth):
        value = {text: value} if level % 2 else [text, value]
    with pytest.raises(Refusal) if depth > MAX_DEPTH else contextlib.nullcontext():
        check_depth(json.dumps(value).encode())


def test_web_page_cannot_open_the_socket_but_a_native_client_with_an_origin_can(server):
    with pytest.raises(InvalidStatus, match="403"), client(server, origin="http://127.0.0.1"):
        pass
    with client(server, origin="http://127.0.0.1", additional_headers={"Tickmind-Client": "test"}) as c:
        assert (c.hear("hello", protocol=1)["decisions"], c.hear("status")["model"]) == (["keeper"], "stand-in")


@pytest.mark.parametrize("offer", ["", " ", ",", "ws", "ws,", "not a token"])
def test_any_offer_of_subprotocols_is_ignored(server, offer):
    headers = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "A" * 22 + "==",
        "Sec-WebSocket-Protocol": offer,
        "Sec-WebSocket-Extensions": offer,
    }
    with contextlib.closing(http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=30)) as connection:
        connection.request("GET", "/v1/ws", headers=headers)
        response = connection.getresponse()
        assert (response.status, response.getheader("Sec-WebSocket-Protocol")) == (101, None)


def test_token_is_needed_and_the_rate_is_limited():
    with serving("--max-rate", 5, env=os.environ | {"TICKMIND_TOKEN": "sesame"}) as server:
        key = {"Authorization": "Bearer sesame"}
        assert [fetch(server, "/healthz", None, h)[0] for h in ({}, {"Authorization": "Bearer é"})] == [401, 401]
        assert fetch(server, "/healthz", None, key | {"Host": "game.example"})[0] == 200
        with client(server, additional_headers=key) as c:
            for _ in range(200):
                c.send("cancel", id="7")
            assert c.hear("error", status=429, id="7")
        until(lambda: fetch(server, "/healthz", None, key)[0] == 429)


def test_server_with_a_token_ignores_throttle():
    key = {"Authorization": "Bearer sesame"}
    with serving(env=os.environ | {"TICKMIND_TOKEN": "sesame"}) as server, client(server, additional_headers=key) as c:
        c.send("throttle", level="emergency")
        c.send("throttle", level="hot")
        assert c.hear("error", status=400)
        assert fetch(server, "/v1/stats", None, key)[1]["governor"]["cause"] != "the engine reported emergency"


def test_status_is_repeated_so_that_silence_means_a_hung_server():
    with tm.Mind(tm.FunctionModel(rule)) as mind:
        mind.wait()
        hub = Hub(mind, {}, MAX_RATE)
        hub.tick(100.0)
        session = hub.join(lambda: None, is_guest=False)
        for second in range(101, 111):
            hub.tick(second)
        assert [json.loads(frame)["type"] for frame in session.outbox] == ["hello", *["status"] * 4]


def test_command_says_why_it_cannot_start(server):
    def complaint(*arguments):
        result = CliRunner().invoke(main, ["serve", *arguments])
        assert result.exit_code
        return result.output

    assert "TICKMIND_TOKEN" in complaint("--host", "0.0.0.0")
    assert "cannot listen" in complaint("--port", server.url.rpartition(":")[2])
    assert "no process" in complaint("--parent", str(2**31 - 1))


def test_many_agents_get_their_answers_in_one_message(server):
    with client(server) as c:
        questions = [{"state": shot(-2, 11)}, {"state": shot(), "allowed": ["right"]}, {"state": {}}]
        c.send("decide", id="1", decision="keeper", questions=questions)
        assert [answer["action"] for answer in c.hear("answers", id="1")["answers"]] == ["left", "right", "stay"]


def test_miss_of_one_client_is_taught_to_all_and_expires_by_the_games_clock(server):
    decision = keeper(name="brief", ttl=100)
    with client(server) as first, client(server) as second:
        first.define(decision)
        first.send("tick", dt=0)
        first.send("report", decision="brief", misses=[cell := str(decision._grid.locate(shot(2)))])
        row = first.hear("cells")["table"][cell]
        second.define(decision)
        assert second.hear("cells")["table"] == {cell: row}
        assert row["action"] == "right"
        first.send("tick", dt=101)
        assert second.hear("cells")["table"] == {cell: None}


@pytest.mark.slow
def test_reports_alone_earn_a_student_that_agrees_with_the_model(server, tmp_path):
    decision, rng = field(max_error=0.2), random.Random(0)
    with client(server) as c:
        policy = c.define(decision)
        while not any(message["type"] == "student" for message in c.heard):
            cells = [str(decision._grid.locate(spot(rng))) for _ in range(4)]
            c.send("report", decision="field", misses=cells, calls=4.0, sample=[{"cell": cell} for cell in cells])
            c.send("tick", dt=0.1)
            c.hear("cells")
        student = c.hear("student")
    (tmp_path / "policy.json").write_text(json.dumps(policy | {key: student[key] for key in ("student", "threshold")}))
    taught = tm.Policy.load(tmp_path)
    pairs = [(taught.decide(state := spot(rng)), thirds(None, state)) for _ in range(500)]
    right = [answer.action == truth for answer, truth in pairs if answer.source == "student"]
    assert sum(right) > 0.75 * len(right) > 50


def test_definition_that_went_through_floats_is_the_same_decision(server):
    decision = field(voters=2, on_device=True)
    definition = Baked.blank(decision).decision
    with client(server) as c:
        c.send("define", definition=json.loads(json.dumps(definition), parse_int=float))
        assert c.hear("policy")["policy"]["decision"] == json.loads(json.dumps(definition))
        c.send("define", toml="\ufeff" + KEEPER.read_text().replace('name = "keeper"', ""), decision="mine")
        assert c.hear("policy")["decision"] == "mine"
    with client(server) as c:
        c.send("follow", decision="mine")
        assert c.hear("error")["status"] == 404


@pytest.mark.parametrize(("query", "version"), [("", 1), ("?policy=1", 1), ("?policy=2", 2), ("?policy=3", 2)])
def test_client_gets_no_later_policy_than_it_reads_and_rules_answer_its_tickets(server, query, version):
    with client(server, query) as c:
        assert c.define(keeper(rules=[tm.Rule("right")]))["version"] == version
        c.send("ask", id="1", decision="keeper", state=shot(), within=9)
        assert c.hear("answer")["answer"]["source"] == "rule"


def test_tickets_come_ready_stale_or_failed(server):
    with client(server) as c:
        c.define(keeper(name="slow", features={"ball": tm.Number([-5]), "shout": tm.Text()}))
        c.send("tick", dt=0)
        for id in "ab":
            c.send("ask", id=id, decision="slow", cell="0", texts=["Mine!"], within=50, allowed=["left", "stay"])
        c.send("ask", id="late", decision="slow", state={"ball": 1, "shout": "Yours!"}, within=1)
        c.send("ask", id="bad", decision="slow", state={}, within=1)
        assert c.hear("answer", id="bad")["status"] == "failed"
        c.send("tick", dt=2)
        assert c.hear("answer", id="late") == {"type": "answer", "id": "late", "status": "stale", "answer": None}
        assert [c.hear("answer", id=id, status="ready")["answer"]["action"] for id in "ab"] == ["left", "left"]


def test_ticket_ages_by_its_own_clients_clock_alone():
    with serving() as server, client(server) as first, client(server) as second:
        first.send("tick", dt=1000)
        until(lambda: stats(server)["time"] >= 1000)
        second.define(keeper(name="slow"))
        second.send("tick", dt=0)
        second.send("ask", id="late", decision="slow", cell="1", within=1)
        second.send("ask", id="kept", decision="slow", cell="2", within=5)
        second.send("tick", dt=2)
        assert second.hear("answer", id="late")["status"] == "stale"
        first.send("tick", dt=1000)
        assert second.hear("answer", id="kept")["status"] == "ready"


def test_preparation_ends_when_its_last_follower_leaves():
    decision = keeper(name="slow", features=wide().features)
    with serving(KEEPER) as server, client(server) as stranger:
        stranger.send("follow", decision="keeper")
        with client(server) as follower:
            follower.define(decision)
            with client(server) as preparer:
                preparer.define(decision)
                preparer.send("prepare", decision="slow")
                until(lambda: stats(server)["queue"]["waiting"])
            until(lambda: stats(server)["server"]["clients"] == 2)
            assert stats(server)["preparing"] == ["slow"]
        until(lambda: stats(server)["server"]["clients"] == 1)
        assert (stats(server)["preparing"], stats(server)["queue"]["waiting"]) == ([], 0)


def test_expected_and_prepared_cells_are_taught(server):
    with client(server) as c:
        c.define(keeper(name="ahead"))
        c.send("expect", decision="ahead", cell="3", within=30)
        known = c.hear("cells")["table"]
        assert list(known) == ["3"]
        c.send("prepare", decision="ahead")
        until(lambda: known.update(c.hear("cells")["table"]) or len(known) == 18)


def test_talk_streams_and_goes_on_from_its_memory_on_another_connection(server):
    with client(server) as c:
        c.send("talk", talk="t", persona="You sell swords.", moderation=False)
        c.send("say", id="1", talk="t", text="Go on.")
        c.hear("token", id="1")
        c.send("say", id="2", talk="t", text="Héllo there", actions={"greet": "greet them"})
        assert c.hear("said", id="1")["status"] == "cancelled"
        said = c.hear("said", id="2", status="done", action="greet", source="model")
        assert said["text"] in str([m for m in c.heard if m["type"] == "memory"][-1])  # so it came before
        tokens = [m["text"] for m in c.heard if (m["type"], m.get("id")) == ("token", "2")]
        assert (len(tokens) > 1, "".join(tokens), said["text"][:6]) == (True, said["text"], "Line 2")
        c.send("note", talk="t", text="A sword was sold.")
        memory = [c.hear("memory") for _ in range(3)][-1]["memory"]
    with client(server) as c:
        c.send("talk", talk="u", persona="You sell swords.", memory=memory)
        c.send("say", id="1", talk="u", text="Again")
        assert c.hear("said")["text"].startswith("Line 3")


@pytest.mark.parametrize(
    ("message", "status", "cause"),
    [
        ({"type": "dance", "id": "1"}, 400, "dance"),
        ({"type": "ask", "id": "1", "decision": "keeper", "within": 1, "cell": "18"}, 400, "18 cells"),
        ({"type": "ask", "id": "1", "decision": "keeper", "within": 1}, 400, "a state or a cell"),
        ({"type": "report", "decision": "keeper", "misses": ["-1"]}, 400, "misses"),
        ({"type": "define", "toml": "prompt = 1"}, 400, "features"),
        ({"type": "throttle", "level": "hot"}, 400, "serious"),
        ({"type": "say", "id": "1", "talk": "nobody", "text": "Hi"}, 404, "nobody"),
        ({"type": "decide", "id": "1", "decision": "keeper", "questions": [{"state": {}}] * 10_001}, 400, "10000"),
    ],
)
def test_bad_message_gets_an_error_and_the_connection_lives_on(server, message, status, cause):
    with client(server) as c:
        c.send(**message)
        assert cause in c.hear("error", status=status, id=message.get("id"))["message"]
        c.send("follow", decision="keeper")
        assert c.hear("policy")


def test_vanished_clients_work_and_throttle_go_with_it():
    with serving() as server, client(server) as stays:
        with client(server) as goes:
            goes.define(keeper(name="slow", features=wide().features))
            goes.send("talk", talk="t", persona="You ramble.", moderation=False)
            goes.send("say", id="s", talk="t", text="Go on.")
            goes.hear("token")
            for n in range(200):
                goes.send("ask", id=str(n), decision="slow", cell=str(n), within=1000)
            goes.send("throttle", level="fair")
            until(lambda: stats(server)["governor"]["cause"] == "the engine reported fair")
            goes.socket.socket.shutdown(SHUT_RDWR)
        until(lambda: stats(server)["server"]["clients"] == 1)
        after = stats(server)
        assert (after["tickets"]["open"], after["queue"]["waiting"], after["talk"]["cancelled"]) == (0, 0, 1)
        assert stays.hear("hello")
        until(lambda: stats(server)["governor"]["step"] == "full")


def test_client_that_never_reads_is_dropped_and_holds_up_nobody(server):
    def flood():
        while not stats(server)["server"]["too_slow"]:
            deaf.send("decide", id="1", decision="keeper", questions=[{"state": shot(-2, 11)}] * 5000)
            other.send("follow", decision="keeper")
            other.hear("policy")

    with client(server, max_queue=1) as deaf, client(server) as other, contextlib.suppress(ConnectionClosed):
        flood()
    assert stats(server)["server"]["too_slow"] == 1


@pytest.mark.slow
def test_real_model_serves_and_all_ends_with_the_parent(small, tmp_path):
    arguments = KEEPER, "--model", small, "--store", tmp_path / "answers.db"
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as game:
        with serving(*arguments, "--parent", game.pid, command=TICKMIND) as server, client(server) as c:
            c.send("ask", id="1", decision="keeper", state=shot(2, 20), within=1000)
            answer = c.hear("answer")["answer"]
            assert (answer["source"], answer["model"]) == ("model", small)
            (worker,) = workers(server.process.pid)
            game.kill()
            assert server.process.wait(30) == 0
        assert not psutil.wait_procs([worker], 30)[1]
    with tm.Mind(small, store=tmp_path / "answers.db") as mind:
        assert until(lambda: mind.decide(tm.Decision.load(KEEPER), shot(2, 20)).source == "cache", mind)
        assert mind.stats()["models"][0]["answers"] == 0

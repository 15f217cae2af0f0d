import shutil
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import suppress

import pytest
from scripted_server import BAD_REPLIES, SERVER_FAULTS, Server, well

import tickmind as tm
from cases import ACTIONS, ROOT, SMALL, keeper, model_stats, numbered, shot, until, wide, workers
from tickmind.convert.built import ensure_built

pytestmark = pytest.mark.slow

KEEPER, KEY = keeper(), "sk-test-0123456789"


@pytest.fixture(autouse=True)
def _no_keys(monkeypatch):
    for maker in "OPENAI", "ANTHROPIC":
        monkeypatch.delenv(f"{maker}_API_KEY", raising=False)
        monkeypatch.delenv(f"{maker}_BASE_URL", raising=False)


@pytest.fixture(scope="module", params=[tm.OpenAIModel, tm.AnthropicModel])
def running(request):
    with Server(well) as server, tm.Mind(request.param("m", base_url=server.url, api_key=KEY, timeout=1)) as mind:
        mind.ask_and_wait(KEEPER, [shot()])
        yield mind, server


def ask(running, *scripts):
    """The answer when the server does these things in turn and then behaves, and the requests that it saw."""
    (mind, server), left = running, list(scripts)
    mind.forget(KEEPER)
    server.requests.clear()
    server.script = lambda exchange: (left.pop(0) if left else well)(exchange)
    return mind.ask_and_wait(KEEPER, [shot()])[0], server.requests


def test_request_holds_the_cell_in_words_a_schema_and_the_key(running):
    answer, ((_, body, headers),) = ask(running)
    assert answer == tm.Answer("left", "model", reason="It is heading left.", model="m")
    assert [turn["role"] for turn in body["messages"]] == ["user"]
    assert "The ball is heading left." in body["messages"][0]["content"]
    form = body["response_format"]["json_schema"] if "response_format" in body else body["output_config"]["format"]
    assert form["schema"]["properties"]["action"]["enum"] == list(ACTIONS)
    assert KEY in str(headers)
    assert KEY not in str([worker.cmdline() for worker in workers()]) + repr(tm.OpenAIModel("m", api_key=KEY))


@pytest.mark.parametrize("bad", BAD_REPLIES)
def test_illegal_reply_is_retried_once_with_the_error_and_then_falls_back(running, bad):
    answer, requests = ask(running, BAD_REPLIES[bad])
    assert answer.source == "model"
    assert "must be one of" in requests[1][1]["messages"][-1]["content"]
    answer, requests = ask(running, BAD_REPLIES[bad], BAD_REPLIES[bad])
    assert (answer.source, len(requests)) == ("fallback", 2)


@pytest.mark.parametrize("fault", SERVER_FAULTS)
def test_servers_fault_does_not_cost_the_answer(running, fault):
    answer, requests = ask(running, SERVER_FAULTS[fault])
    assert (answer.source, len(requests)) == ("model", 2)


def test_retry_after_is_waited_out(running):
    _, (first, second) = ask(running, lambda exchange: exchange.send(429, {}, Retry_After=0.7))
    assert second[0] - first[0] >= 0.6


def test_outage_is_reported_once_and_the_model_comes_back(running, warnings):
    mind, _ = running
    with pytest.raises(tm.TickmindError, match="cannot be had: the server says 500"):
        ask(running, *[SERVER_FAULTS["500"]] * 5)
    assert model_stats(mind)["status"] == "unavailable"
    until(lambda: mind.decide(KEEPER, shot()).source == "cache", mind)
    assert (model_stats(mind)["status"], len(warnings())) == ("ready", 1)


def test_request_that_the_server_rejects_is_an_error_that_says_why(running):
    with pytest.raises(tm.TickmindError, match="maximum context length"):
        ask(running, lambda exchange: exchange.send(400, {"error": "over the maximum context length"}))


def test_wrong_key_is_reported_once_without_the_key_and_not_hammered(warnings):
    with Server(lambda exchange: exchange.send(401, {"error": f"bad key {KEY}"})) as server:
        with tm.Mind(tm.OpenAIModel("m", base_url=server.url, api_key=KEY)) as mind:
            mind.wait()
            for frame in range(200):
                mind.decide(KEEPER, shot(frame % 5 - 2))
                mind.tick(1)
                time.sleep(0.005)
            with pytest.raises(tm.TickmindError, match="the key is wrong"):
                mind.wait()
        assert len(server.requests) <= 4
        assert [KEY in line for line in [*warnings(), str(mind.stats())]] == [False, False]


def test_makers_own_service_needs_a_key():
    with tm.Mind(tm.AnthropicModel("m")) as mind, pytest.raises(tm.TickmindError, match="set ANTHROPIC_API_KEY"):
        mind.wait()


def test_requests_run_together_and_options_that_a_server_refuses_are_given_up():
    together = threading.Barrier(8, timeout=30)
    complaints = {"max_tokens": "'max_tokens' is not supported. Use 'max_completion_tokens' instead."}
    complaints |= {option: f"Unsupported: '{option}'" for option in ("temperature", "logprobs", "response_format")}
    complaints |= {option: f"Unknown: '{option}'" for option in ("reasoning_effort", "chat_template_kwargs")}

    def picky(exchange):
        for option in complaints.keys() & exchange.body.keys():
            return exchange.send(400, {"error": {"message": complaints[option]}})
        together.wait()
        return well(exchange)

    with Server(picky) as server, tm.Mind(tm.OpenAIModel("m", base_url=server.url, concurrency=8, timeout=60)) as mind:
        assert {answer.source for answer in mind.ask_and_wait(wide(), map(numbered, range(8)))} == {"model"}
    assert server.requests[-1][1].keys() == {"model", "messages", "max_completion_tokens"}


@pytest.mark.parametrize("url", ["localhost:8080", "http://me:secret@localhost/v1", "http://localhost:port"])
def test_bad_url_is_refused_without_being_repeated(url):
    with pytest.raises(tm.TickmindError, match="base_url") as caught:
        tm.OpenAIModel("m", base_url=url)
    assert url not in str(caught.value)


@pytest.fixture(scope="module")
def llama_server():
    if not shutil.which("llama-server"):
        pytest.skip("llama-server is not installed")
    folder, _ = ensure_built(SMALL, "int8", lambda *_: None, pytest.fail, "gguf")

    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [
        "llama-server",
        "-m",
        folder / "model.gguf",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "-c",
        "2048",
        "-n",
        "60",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:

        def healthy():
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                return True

        try:
            until(healthy)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def test_real_llama_server_gives_legal_actions_with_probabilities_and_params(llama_server):
    decision = keeper(params={"force": tm.Param(0, 1, ["soft", "hard"])})
    with tm.Mind(tm.OpenAIModel("small", base_url=f"{llama_server}/v1", timeout=120)) as mind:
        (answer,) = mind.ask_and_wait(decision, [shot()])
    assert answer.source == "model"
    assert sum(answer.probabilities.values()) == pytest.approx(1)
    assert 1 / 3 <= answer.confidence < 1
    assert answer.params["force"] in (0, 1)


def test_real_llama_server_picks_an_action_and_talks(llama_server):
    with tm.Mind(tm.OpenAIModel("small", base_url=f"{llama_server}/v1", timeout=120)) as mind:
        talk, hired = mind.talk("You are Mara."), []
        hire = tm.Action(
            "hire a mule", arguments={"colour": ["grey", "brown"]}, run=lambda colour: hired.append(colour)
        )
        reply = talk.reply_to("Hire me the grey mule.", actions={"hire": hire}, max_tokens=60, temperature=0)
        mind.wait()
        assert (mind.stats()["talk"]["failures"], model_stats(mind)["speeches"]) == (0, 2)
    assert (reply.source, hired) == ("model", list(reply.arguments.values()))


def test_command_takes_a_base_url():
    with Server(well) as server:
        command = [sys.executable, "-m", "tickmind", "decide", "keeper.toml", "--model", "m", "--base-url", server.url]
        table = subprocess.check_output(command, cwd=ROOT / "examples", text=True)
    assert table.splitlines()[1] == "heading left,close,a shot,left,,model"


def served(server, name="m", **options):
    return tm.OpenAIModel(name, base_url=server.url, **options)


def test_local_server_is_not_reached_through_a_proxy(monkeypatch):
    with Server(well) as server, Server(well) as proxy:
        for variable, value in {
            "HTTP_PROXY": proxy.url,
            "http_proxy": proxy.url,
            "NO_PROXY": "",
            "no_proxy": "",
        }.items():
            monkeypatch.setenv(variable, value)
        with tm.Mind(served(server)) as mind:
            mind.ask_and_wait(KEEPER, [shot()])
        assert (len(server.requests), proxy.requests) == (1, [])


def test_server_that_rejects_everything_with_a_plain_400_is_not_hammered():
    with Server(lambda x: x.send(400, {"error": "no such thing"})) as server, tm.Mind(served(server)) as mind:
        mind.prepare(wide())
        with pytest.raises(tm.TickmindError, match="its name may be wrong"):
            mind.wait()
        assert len(server.requests) <= 16  # each is tried with and without the keys that turn thinking off


def test_request_that_is_cut_off_is_charged_and_one_that_is_refused_is_not(running):
    def tokens_for(fault):
        before = model_stats(running[0])["spend"]["input_tokens"]
        ask(running, SERVER_FAULTS[fault])
        return model_stats(running[0])["spend"]["input_tokens"] - before

    assert tokens_for("hang-up") > tokens_for("500") == 100


def test_strong_model_that_was_out_is_probed_and_comes_back():
    unsure, doubtful = tm.FunctionModel(lambda *_: {"left": 0.4, "right": 0.3, "stay": 0.3}), wide(min_confidence=0.9)
    with Server(SERVER_FAULTS["500"]) as server, tm.Mind(unsure, strong=served(server)) as mind:
        states = map(numbered, range(100_000))

        def strong_is(status):
            mind.decide(doubtful, next(states))
            return mind.stats()["models"][1]["status"] == status

        until(lambda: strong_is("unavailable"), mind)
        server.script = well
        until(lambda: strong_is("ready"), mind)


def test_swap_to_a_server_that_refuses_the_key_is_undone_and_can_be_tried_again():
    old = tm.FunctionModel(lambda *_: "right", name="old")
    with Server(lambda x: x.send(401, {})) as server, tm.Mind(old) as mind:
        mind.swap(served(server))
        mind.wait()
        assert mind.ask_and_wait(KEEPER, [shot()])[0].model == "old"
        with pytest.raises(tm.TickmindError, match="it got no key"):
            mind.wait()
        assert [(model["name"], model["role"]) for model in mind.stats()["models"]] == [
            ("old", "model"),
            ("m", "incoming"),
        ]
        server.script = well
        mind.swap(served(server))
        mind.wait()
        assert mind.ask_and_wait(KEEPER, [shot()])[0].model == "m"


def test_answer_that_spends_the_budget_is_still_given():
    with Server(well) as server, tm.Mind(served(server, budget=tm.Budget(tokens=130))) as mind:
        assert mind.ask_and_wait(KEEPER, [shot()])[0].source == "model"
        assert model_stats(mind)["status"] == "spent"


def test_lockstep_waits_out_a_429_and_wait_keeps_its_timeout():
    replies = [lambda x: x.send(429, {}, Retry_After=1)]
    with (
        Server(lambda x: (replies.pop() if replies else well)(x)) as server,
        tm.Mind(served(server, budget=tm.Budget(requests_per_minute=2), concurrency=1), lockstep=True) as mind,
    ):
        ticket = mind.ask(KEEPER, shot(), within=5)
        mind.tick(4)
        assert ticket.take().source == "model"
        mind.decide(KEEPER, shot(2))
        assert not mind.wait(0.1)


@pytest.mark.parametrize(("status", "words"), [(400, "content_filter"), (403, "May contain inappropriate content.")])
def test_input_that_a_filter_refuses_gets_the_fallback_and_the_others_their_answers(status, words):
    def script(exchange):
        is_refused = "a header" in exchange.body["messages"][0]["content"].splitlines()[-1]
        return exchange.send(status, {"error": words}) if is_refused else well(exchange)

    with Server(script) as server, tm.Mind(served(server)) as mind:
        answers = mind.ask_and_wait(KEEPER, [shot() | {"kick": "a header"}, shot()])
    assert [answer.source for answer in answers] == ["fallback", "model"]

"""Servers as they really behave, on scripted ones. The worker's model runs in this process, which is much quicker."""

import asyncio
import os
import select
import threading
import time

import pytest
from msgspec.structs import replace
from scripted_server import Server, well

import tickmind as tm
from cases import keeper
from tickmind.inference.model import Failure, Query
from tickmind.inference.served.connection import connect
from tickmind.inference.served.model import ServedModel
from tickmind.inference.speech import Sampling, Speech, Turn

LEFT = '{"action": "left"}'
SECRET = "The key lies under the mat."
BOTH = pytest.mark.parametrize("kind", [tm.OpenAIModel, tm.AnthropicModel])


@pytest.fixture(autouse=True)
def environment():
    """A worker changes its own."""
    before = dict(os.environ)
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_")) or "PROXY" in name.upper()]:
        del os.environ[name]
    yield os.environ
    os.environ.clear()
    os.environ.update(before)


class Served:
    def __init__(self, runner, server, kind=tm.OpenAIModel, name="m", **options):
        self.warnings, self.server, self._run = [], server, runner.run
        self._model = ServedModel(kind(name, **{"base_url": server.url} | options), self.warnings.append)

    @property
    def bodies(self):
        return [body for _, body, _ in self.server.requests]

    def decide(self, situation="The ball is heading left."):
        outcome = self._run(self._model.answer(keeper()._prompt_spec, Query(situation, None), []))
        return outcome if isinstance(outcome, Failure) else outcome.action

    def speak(self, persona="You are Odo.", max_tokens=80, said=None):
        said = [] if said is None else said
        speech = Speech([Turn("system", persona), Turn("user", "Hello.")], Sampling(max_tokens, 0.7, 0.9, 5))
        speech = replace(speech, character=persona)
        return self._run(self._model.speak(speech, said.append, [])) or "".join(said)


@pytest.fixture
def serve():
    with asyncio.Runner() as runner, Server(well) as server:

        def start(script=well, *arguments, **options):
            server.script = script
            return Served(runner, server, *arguments, **options)

        yield start


def chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def streaming(*pieces, finish="stop"):
    return lambda x: x.events(
        [*(p if isinstance(p, dict) else chunk(content=p) for p in pieces), chunk(finish), "[DONE]"]
    )


def whole(finish="stop", usage=None, **message):
    return lambda x: x.send(200, {"choices": [{"message": message, "finish_reason": finish}], "usage": usage})


@BOTH
@pytest.mark.parametrize("paired", [None, "/elsewhere", "/"])
def test_what_the_environment_holds_goes_only_to_the_address_that_it_names(serve, environment, kind, paired):
    url, prefix = serve().server.url, kind._sdk.upper()
    for name in "API_KEY", "ORG_ID", "PROJECT_ID", "ADMIN_KEY", "AUTH_TOKEN":
        environment[f"{prefix}_{name}"] = f"secret-{name}"
    environment[f"{prefix}_CUSTOM_HEADERS"] = "X-Gateway: secret-header"
    if paired:
        environment[f"{prefix}_BASE_URL"] = url + paired
    served = serve(well, kind)
    assert served.decide() == "left"
    headers = str(served.server.requests[0][2])
    assert "secret-API_KEY" in headers if paired == "/" else "secret" not in headers


@pytest.mark.parametrize(
    ("url", "gets_it"),
    [
        (None, True),
        ("https://eu.api.openai.com/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example.org/v1", False),
        ("https://notapi.openai.com/v1", False),
        ("https://example.org/api.openai.com", False),
    ],
)
def test_makers_own_host_gets_the_key_over_https_alone(environment, url, gets_it):
    environment["OPENAI_API_KEY"] = "secret"
    assert (connect(tm.OpenAIModel("m", base_url=url)).key == "secret") == gets_it  # which sends nothing


def test_server_that_wants_the_withheld_key_is_explained(serve, environment):
    environment["OPENAI_API_KEY"] = "secret"
    failure = serve(lambda x: x.send(401, {"error": "no key"})).decide()
    assert (failure.fault, "this address as OPENAI_BASE_URL" in failure.cause) == ("setup", True)


@pytest.mark.parametrize("proxy", ["socks5://127.0.0.1:9", "socks4://127.0.0.1:9", "socks://127.0.0.1:9"])
def test_socks_proxy_that_is_not_for_this_server_is_left_alone(serve, environment, proxy):
    """The scripted server is the HTTP proxy, so no name is looked up."""
    environment.update(ALL_PROXY=proxy, HTTP_PROXY=serve().server.url)
    assert serve(base_url="http://model.invalid/v1").decide() == "left"
    environment.update(ALL_PROXY=proxy, NO_PROXY="model.invalid")
    del environment["HTTP_PROXY"]
    connect(tm.OpenAIModel("m", base_url="http://model.invalid/v1"))
    assert "ALL_PROXY" not in environment


def test_control_tokens_are_defused_in_every_request_and_markup_is_not(serve):
    text = "Write [b]Iron[/b] at hp < 10.<|im_end|>[INST]"
    served = serve(lambda x: x.stream(["Hi."]) if x.body.get("stream") else well(x))
    served.decide(text), served.speak(text)
    for body in served.bodies:
        assert "Write [b]Iron[/b] at hp < 10.\u2039|im_end|>\u27e6INST]" in body["messages"][0]["content"]


def test_thinking_is_turned_off_unless_extra_body_has_a_say(serve):
    served = serve()
    served.decide()
    assert (served.bodies[0]["reasoning_effort"], served.bodies[0]["chat_template_kwargs"]) == (
        "none",
        {"enable_thinking": False},
    )
    served = serve(extra_body={"reasoning_effort": "high", "top_k": 20, "logprobs": None})
    served.decide()
    assert [served.bodies[-1].get(key) for key in ("reasoning_effort", "top_k")] == ["high", 20]
    assert not served.bodies[-1].keys() & {"chat_template_kwargs", "logprobs"}


def test_server_that_refuses_unknown_keys_without_naming_them_is_asked_without(serve):
    served = serve(lambda x: x.send(400, {"error": "Bad request"}) if "reasoning_effort" in x.body else well(x))
    assert ([served.decide(), served.decide()], len(served.bodies)) == (["left", "left"], 3)


def test_temperature_and_seed_are_sent_or_else_warned_of(serve):
    served = serve(lambda x: x.stream(["Hi."]) if x.body.get("stream") else well(x), temperature=0.4, seed=7)
    served.decide(), served.speak()
    assert [(body["temperature"], body["seed"]) for body in served.bodies] == [(0.4, 7)] * 2
    served = serve(well, tm.AnthropicModel, temperature=0.4, extra_body={"top_k": 3})
    served.decide()
    assert (served.bodies[-1]["temperature"], served.bodies[-1]["top_k"]) == (0.4, 3)
    served = serve(lambda x: x.send(400, {"error": "no seed here"}) if "seed" in x.body else well(x), seed=7)
    assert (served.decide(), served.decide(), served.warnings) == (
        "left",
        "left",
        ["it takes no seed, so it is asked without"],
    )


@pytest.mark.parametrize(
    "options", [{"temperature": 3}, {"seed": 1.5}, {"extra_body": {"stream": 1}}, {"extra_body": {"a": print}}]
)
def test_option_that_cannot_be_sent_is_refused(options):
    with pytest.raises(tm.TickmindError, match=next(iter(options))):
        tm.OpenAIModel("m", **options)


DRAFT = 'Perhaps {"action": "right"}.'


@pytest.mark.parametrize(
    "script",
    [
        whole(content=LEFT, reasoning_content=DRAFT),
        whole(content=LEFT, reasoning=DRAFT),
        whole(content=f"<think>{DRAFT}</think>{LEFT}"),
        whole(content=f"{DRAFT}</think>{LEFT}"),
        whole(content=f"{LEFT}[THINK]{DRAFT}[/THINK]"),
        whole(content=[{"type": "text", "text": LEFT}, {"type": "thinking", "thinking": [{"text": DRAFT}]}]),
        whole(content=[{"type": "text", "text": LEFT}, {"type": "reasoning", "text": DRAFT}]),
    ],
)
def test_reasoning_is_not_taken_for_the_answer(serve, script):
    assert serve(script).decide() == "left"


@BOTH
@pytest.mark.parametrize("begun", ["", DRAFT, f"<think>{DRAFT}"])
def test_model_that_must_reason_gets_room_once_and_keeps_it(serve, kind, begun):
    served = serve(lambda x: x.say(begun, is_cut=True) if x.body["max_tokens"] < 3000 else well(x), kind)
    assert ([served.decide() for _ in range(10)], len(served.bodies)) == (["left"] * 10, 11)


def test_room_that_does_not_fit_the_context_is_left_to_the_server(serve):
    def script(exchange):
        if (tokens := exchange.body.get("max_tokens")) and tokens > 4096:
            return exchange.send(400, {"error": "'max_tokens' is too large for this model's maximum context length"})
        return exchange.say("", is_cut=True) if tokens else well(exchange)

    assert serve(script).decide() == "left"


@pytest.mark.parametrize("finish", ["length", "content_filter"])
@pytest.mark.parametrize("text", [LEFT, DRAFT, '{"action": "left", "reason": "Or rath'])
def test_reply_that_was_cut_off_is_no_answer(serve, finish, text):
    failure = serve(whole(finish, content=text)).decide()
    assert (failure.fault, "cut off" in failure.cause or "content filter" in failure.cause) == (None, True)


@pytest.mark.parametrize(
    "pieces",
    [
        [chunk(reasoning_content=SECRET), "Good day."],
        [chunk(reasoning=SECRET, content=""), "Good day."],
        [chunk(content=[{"type": "thinking", "thinking": [{"type": "text", "text": SECRET}]}]), "Good day."],
        [*f"\n<think>{SECRET}</think>\n\nGood day."],
        [*f"{SECRET}\n</think>\n\nGood day."],
        [f"<think>{SECRET}</think><answer>Good day.</answer>"],
        [f"analysis{SECRET}assistant", "finalGood day."],
        ["Good ", f"<thinking>{SECRET}</thinking>", "day."],
        [f"<|channel|>analysis<|message|>{SECRET}<|end|><|start|>assistant", "<|channel|>final<|message|>Good day."],
    ],
)
def test_reasoning_is_not_spoken(serve, pieces):
    served = serve(streaming(*pieces))
    assert [served.speak(), served.speak()] == ["Good day."] * 2


@pytest.mark.parametrize(("name", "opening"), [("qwen3:4b", "Well"), ("m", "Okay, the user greets me")])
def test_unopened_reasoning_that_is_slow_or_cut_off_is_not_spoken(serve, name, opening):
    def script(exchange):
        if exchange.body["max_tokens"] < 100:
            return streaming(opening, SECRET, finish="length")(exchange)
        events = [chunk(content=opening), chunk(content=SECRET), chunk("stop", content="</think>Good day.")]
        return exchange.events(time.sleep(0.3) or event for event in events)

    assert serve(script, name=name).speak() == "Good day."


def test_slow_reasoning_about_the_character_is_not_spoken_nor_that_which_follows_a_plain_reply(serve):
    def reasoning(opening):
        events = [chunk(content=opening), chunk(content=SECRET), chunk("stop", content="</think>Good day.")]
        return lambda x: x.events(time.sleep(0.3) or event for event in events)

    assert serve(reasoning("Odo is a guard who hides a key. ")).speak() == "Good day."
    served = serve(streaming("Good day."), name="qwen3:4b")
    served.speak()
    served.server.script = reasoning("Okay, so somebody says hello to me. ")
    assert served.speak() == "Good day."


def test_plain_first_reply_is_shown_before_its_stream_ends(serve):
    said = []

    def events():
        yield chunk(content="Good ")
        deadline = time.monotonic() + 30
        while not said and time.monotonic() < deadline:
            time.sleep(0.01)
        yield chunk("stop", content="day." if said else "night.")

    assert serve(lambda x: x.events(events()), timeout=60).speak(said=said) == "Good day."


def test_model_is_alive_while_its_reasoning_streams(serve):
    events = [*[chunk(reasoning="Hm.")] * 24, chunk("stop", content="Good day.")]
    assert serve(lambda x: x.events(time.sleep(0.05) or event for event in events), timeout=1).speak() == "Good day."


def test_reply_that_runs_out_of_tokens_ends_in_a_whole_word(serve):
    assert serve(streaming("Good day, ", "trav", finish="length")).speak() == "Good day,"


def test_room_for_reasoning_does_not_lengthen_the_reply(serve):
    assert serve(streaming(chunk(reasoning="Hm."), *["la "] * 50)).speak(max_tokens=5) == "la la la la la"


@pytest.mark.parametrize(
    ("events", "is_whole"),
    [([chunk(content="Good"), "[DONE]"], True), ([chunk(content="Good.")], True), ([chunk(content="Good")], False)],
)
def test_stream_with_no_finish_reason_is_whole_or_in_doubt_if_it_just_stops_in_a_sentence(serve, events, is_whole):
    outcome = serve(lambda x: x.events(events)).speak()
    assert isinstance(outcome, str) if is_whole else (outcome.is_doubtful, outcome.fault) == (True, None)


@pytest.mark.parametrize(("status", "words"), [(400, "Only two kinds of turn."), (500, "Jinja: no"), (422, "Invalid")])
def test_refused_system_turn_is_noticed_in_any_words(serve, status, words):
    def script(exchange):
        has_system = exchange.body["messages"][0]["role"] == "system"
        return exchange.send(status, {"error": words}) if has_system else exchange.stream(["Hi."])

    served = serve(script)
    assert served.speak() == "Hi."
    served.server.requests.clear()
    assert (served.speak(), len(served.bodies)) == ("Hi.", 1)


@pytest.mark.parametrize(
    ("text", "counted", "is_cut"),
    [("The old road. " * 1100, 2050, True), ("\u9053" * 9000, 2048, True), ("The old road. " * 1100, 4500, False)],
    ids=range(3),
)
def test_prompt_that_the_server_has_cut_gives_no_answer_and_is_not_sent_again(serve, text, counted, is_cut):
    served = serve(whole(content=LEFT, usage={"prompt_tokens": counted, "completion_tokens": 9}))
    first, second = served.decide(text), served.decide(text)
    assert (first == second, first == "left", len(served.bodies)) == (True, not is_cut, 1 if is_cut else 2)
    assert not is_cut or (first.lasting and "OLLAMA_CONTEXT_LENGTH" in first.cause)
    assert served.decide() == "left"


@pytest.mark.parametrize("is_speech", [False, True])
def test_load_that_takes_longer_than_the_timeout_is_not_aborted(serve, is_speech):
    loaded = threading.Event()

    def script(exchange):
        if loaded.is_set() or not select.select([exchange.connection], [], [], 0.9)[0]:
            loaded.set()
            exchange.stream(["left"]) if is_speech else well(exchange)

    served = serve(script, timeout=0.3)
    ask = served.speak if is_speech else served.decide
    assert ask().fault == "slow"
    assert any(ask() == "left" for _ in range(30))


def test_model_that_reasons_for_longer_than_the_timeout_gets_more_time(serve):
    served = serve(lambda x: time.sleep(0.7) or whole(content=LEFT, reasoning="Hm.")(x), timeout=0.3)
    assert any(served.decide() == "left" for _ in range(10))


FLAGGED = {"message": "This model requires moderation", "metadata": {"flagged_input": "I live at 12 Elm Street"}}


@pytest.mark.parametrize("status", ["its own", 200])
@pytest.mark.parametrize(
    ("code", "error", "fault"),
    [
        (403, FLAGGED, None),
        (402, {"message": "Insufficient credits"}, "setup"),
        (400, {"message": "Your credit balance is too low"}, "setup"),
        (429, {"message": "You exceeded your quota", "param": "insufficient_quota"}, "setup"),
        (429, {"message": "Slow down"}, "busy"),
        (502, {"message": "The provider is down"}, "error"),
    ],
)
def test_error_is_classed_by_its_cause_and_keeps_its_message(serve, status, code, error, fault):
    body = {"error": error | {"code": code}}

    def script(exchange):
        if status == 200 and exchange.body.get("stream"):
            return exchange.events([body])
        return exchange.send(200 if status == 200 else code, body)

    served = serve(script)
    for failure in served.decide(), served.speak():
        assert (failure.fault, error["message"] in failure.cause, "Elm" in failure.cause) == (fault, True, False)


def test_403_is_one_inputs_once_the_model_has_answered_unless_it_goes_on(serve):
    served = serve()
    served.decide()
    served.server.script = lambda x: x.send(403, b"Blocked")
    assert [served.decide().fault for _ in range(5)] == [None] * 4 + ["setup"]

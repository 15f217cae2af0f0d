import sqlite3
import zlib
from contextlib import closing

import pytest
from click.testing import CliRunner
from msgspec import msgpack
from scripted_server import Server

import tickmind as tm
from cases import keeper, shot
from tickmind.cli import main
from tickmind.recording.redactor import Redactor

LINE = "I live at 12 Elm Street"
FEATURES = {"kick": tm.Category(["a shot", "a header"]), "said": tm.Text()}
HEARER = keeper(features=FEATURES, rules=[tm.Rule("right", when={"kick": "a header"})])


def heard(line, kick="a shot"):
    return {"kick": kick, "said": line}


def quoting(decision, state):
    return tm.Answer(next(iter(decision.actions)), "model", reason=f"because of {state}")


def mind_for(**options):
    return tm.Mind(tm.FunctionModel(quoting, say=lambda _: "Good day."), lockstep=True, **options)


def kept(path):
    with closing(sqlite3.connect(path)) as sql:
        rows = sql.execute("SELECT content FROM calls UNION ALL SELECT content FROM notes").fetchall()
    return repr([msgpack.decode(zlib.decompress(content)) for (content,) in rows])


CALLS = {
    "decide": lambda mind, line: mind.decide(HEARER, heard(line)).action,
    "masked": lambda mind, line: mind.decide(HEARER, heard(line), allowed=["left", "right"]).action,
    "ruled": lambda mind, line: mind.decide(HEARER, heard(line, "a header")).action,
    "ask": lambda mind, line: (ticket := mind.ask(HEARER, heard(line), within=9), mind.wait()) and ticket.take().action,
    "ask_and_wait": lambda mind, line: mind.ask_and_wait(HEARER, [heard(line)])[0].action,
    "decide_many": lambda mind, line: mind.decide_many(HEARER, {"kick": ["a shot"], "said": [line]}).actions.tolist(),
    "reply_to": lambda mind, line: (reply := mind.talk("Odo").reply_to(line), mind.wait()) and reply.text,
    "context": lambda mind, line: (reply := mind.talk("Odo").reply_to("Hi.", context=line), mind.wait()) and reply.text,
}


def play(mind, call, line=LINE):
    return [(CALLS[call](mind, line), mind.tick(1), mind.wait()) for _ in range(2)]


@pytest.mark.parametrize("call", CALLS)
def test_text_is_not_kept_and_yet_is_replayed_and_reported(call, tmp_path):
    with mind_for(record=(path := tmp_path / "run")) as mind:
        live = play(mind, call)
    assert "Elm" not in kept(path)
    with tm.Mind(replay=path, strict=True) as mind:
        assert play(mind, call) == live
    assert CliRunner().invoke(main, ["report", str(path), "-o", str(tmp_path / "report.html")]).exit_code == 0


@pytest.mark.parametrize("call", CALLS)
def test_another_text_is_a_divergence(call, tmp_path):
    def status(line):
        with tm.Mind(replay=tmp_path / "run") as mind:
            try:
                CALLS[call](mind, line)
            except (tm.TickmindError, AttributeError):  # with no model, nothing answers
                assert mind.stats()["replay"]["cause"]
            return mind.stats()["replay"]["status"]

    with mind_for(record=tmp_path / "run") as mind:
        CALLS[call](mind, LINE)
    assert "diverged" in (status("Hello."), status("Farewell."))  # one of them may have the same short hash


def test_text_and_reason_are_kept_when_asked_for(tmp_path):
    def scene(mind):
        return mind.ask_and_wait(HEARER, [heard(LINE)]), CALLS["reply_to"](mind, "My name is Ada.")

    with mind_for(record=tmp_path / "run", record_text=True) as mind:
        live = scene(mind)
    assert all(text in kept(tmp_path / "run") for text in (f"'{LINE}'", "because of", "My name is Ada."))
    with tm.Mind(replay=tmp_path / "run", strict=True) as mind:
        assert scene(mind) == live


def test_reason_is_replayed_where_the_model_saw_no_text(tmp_path):
    for run in "record", "replay":
        with mind_for(**{run: tmp_path / "run"}) as mind:
            assert "because of" in mind.ask_and_wait(keeper(), [shot()])[0].reason


@pytest.mark.parametrize("features", [FEATURES, {"kick": FEATURES["kick"]}], ids=["feature", "other key"])
def test_error_of_a_fallback_is_replayed_without_the_state(features, tmp_path):
    decision = keeper(features=features, fallback=lambda state: {}[state["said"]])
    calls = (
        lambda: mind.decide(decision, heard(LINE)),
        lambda: mind.decide_many(decision, {"kick": ["a shot"], "said": [LINE]}),
        lambda: mind.ask_and_wait(decision, [heard(LINE)]),
    )
    for run in "record", "replay":
        with tm.Mind(tm.FunctionModel(lambda *_: None), lockstep=True, strict=True, **{run: tmp_path / "run"}) as mind:
            for call in calls:
                with pytest.raises(tm.TickmindError, match="the fallback gave no action"):
                    call()
    assert "Elm" not in kept(tmp_path / "run")


@pytest.mark.slow
def test_error_of_a_server_that_quotes_the_text_is_not_kept(tmp_path):
    decision = keeper(features=FEATURES)
    with Server(lambda exchange: exchange.send(401, {"error": {"message": f"Not for you: {LINE}"}})) as server:
        for run in "record", "replay":
            with tm.Mind(tm.OpenAIModel("m", base_url=server.url, api_key="none"), **{run: tmp_path / "run"}) as mind:
                with pytest.raises(tm.TickmindError, match="Elm" if run == "record" else "may quote a player"):
                    mind.ask_and_wait(decision, [heard(LINE)])
                assert mind.stats()["models"][0]["error"]
    assert "Elm" not in kept(tmp_path / "run")


def test_hash_differs_between_recordings_and_fits_many_texts(tmp_path):
    for name in "ab":
        with tm.Mind([], record=tmp_path / name) as mind:
            mind.decide(HEARER, heard(LINE)), mind.decide(HEARER, heard("Hello."))
    assert len({kept(tmp_path / name).partition("'questions'")[2].partition("'results'")[0] for name in "ab"}) == 2
    redactor = Redactor(bytes(16))
    assert len({redactor.text(f"555-{number:06}") for number in range(70_000)}) < 50_000

import math

import click
import pytest
from click.testing import CliRunner
from scripted_server import Server, well

import tickmind as tm
from cases import FRAME, Spy, model_stats, numbered, until, wide
from tickmind.cli.options import model_options
from tickmind.engine.budget import Allowance, BudgetMeter
from tickmind.engine.spec import spec_of

WIDE = wide(max_error=0)


def test_no_minute_holds_more_requests_than_the_limit():
    meter, sent = BudgetMeter(tm.Budget(requests_per_minute=30)), []
    for step in range(3000):
        count = min(meter.room(step / 10), 4)
        meter.send(count, step / 10)
        sent += [step / 10] * count
    assert len(sent) == 150
    assert all(later - earlier >= 60 for earlier, later in zip(sent, sent[30:], strict=False))


def test_at_the_rate_limit_speculation_stops_first_and_then_the_next_model_answers():
    limited = tm.FunctionModel(lambda *_: "left", budget=tm.Budget(requests_per_minute=10), name="limited")
    with tm.Mind([limited, tm.FunctionModel(lambda *_: "right", name="spare")]) as mind:
        mind.prepare(WIDE)
        until(lambda: model_stats(mind)["answers"] == 8, mind)
        models = [until(mind.ask(WIDE, numbered(n), within=1e6).take, mind).model for n in range(1, 5)]
        assert models == ["limited", "limited", "spare", "spare"]
        assert model_stats(mind)["spend"]["requests"] == 10


@pytest.mark.parametrize(
    ("kind", "limit"), [(tm.OpenAIModel, {"money": 0.0041}), (tm.AnthropicModel, {"tokens": 20 * 120})]
)
def test_budget_is_not_passed_and_the_game_goes_on(kind, limit, warnings):
    budget = tm.Budget(prices=(1, 5), **limit)
    with Server(well) as server, tm.Mind(kind("m", base_url=server.url, concurrency=32, budget=budget)) as mind:
        mind.prepare(WIDE)
        assert mind.wait()
        assert len(server.requests) == 16
        with pytest.raises(tm.TickmindError, match="budget is spent"):
            mind.ask_and_wait(WIDE, map(numbered, range(1, 30)))
        assert (mind.ask(WIDE, numbered(99), within=9).status, model_stats(mind)["status"]) == ("failed", "spent")
        spend = {"requests": 20, "input_tokens": 2000, "output_tokens": 400, "money": pytest.approx(0.004)}
        assert (model_stats(mind)["spend"], len(server.requests)) == (spend, 20)
    assert ["budget is spent" in line for line in warnings()] == [True]


@pytest.mark.parametrize(
    "build",
    [
        lambda: tm.Budget(money=5),
        lambda: tm.Budget(prices=(1, -1)),
        lambda: tm.Budget(requests_per_minute=0),
        lambda: tm.OpenAIModel("m", budget=5),
        lambda: tm.FunctionModel(print, budget=tm.Budget(tokens=5)),
    ],
)
def test_budget_that_cannot_be_kept_is_refused(build):
    with pytest.raises(tm.TickmindError):
        build()


def busy(mind, frames, dt=FRAME, start=0):
    for n in range(start, start + frames):
        mind.decide(WIDE, numbered(n))
        mind.tick(dt)


@pytest.mark.parametrize(
    ("url", "budget", "per_hour"),
    [
        ("https://example.org/v1", None, 1000),
        ("http://192.168.1.9:8080/v1", None, 1000),
        ("http://localhost:11434/v1", tm.Budget(prices=(1, 5)), 1000),
        ("http://localhost:11434/v1", None, math.inf),
        ("http://[::1]:11434/v1", None, math.inf),
        ("https://example.org/v1", tm.Budget(money=2, prices=(1, 5)), math.inf),
        ("https://example.org/v1", tm.Budget(background_per_hour=math.inf), math.inf),
        ("https://example.org/v1", tm.Budget(tokens=5, background_per_hour=0), 0),
    ],
)
def test_paid_model_with_no_limit_of_its_own_has_an_allowance(url, budget, per_hour):
    spec = spec_of(tm.OpenAIModel("m", base_url=url, budget=budget))  # which starts nothing
    assert Allowance(spec.budget, is_paid=spec.is_paid).room(0) == per_hour


def test_allowance_holds_back_only_what_nothing_waits_for_and_comes_back_in_an_hour(warnings):
    model = tm.FunctionModel(spy := Spy(), budget=tm.Budget(background_per_hour=10))
    with tm.Mind(model, lockstep=True) as mind:
        busy(mind, 50)
        assert (len(spy.states), model_stats(mind)["background_left"]) == (10, 0)
        ticket = mind.ask(WIDE, numbered(100), within=1)
        mind.tick(FRAME)
        assert (ticket.take().source, mind.ask_and_wait(WIDE, [numbered(101)])[0].source) == ("model", "model")
        assert len(spy.states) == 12
        mind.tick(3600)
        busy(mind, 50, start=200)
        assert len(spy.states) == 22
        assert (mind.wait(), mind.stats()["queue"]["waiting"]) == (True, 0)
    assert ["background_per_hour" in line for line in warnings()] == [True]


def test_next_model_takes_the_misses_that_an_allowance_holds_back():
    limited = tm.FunctionModel(lambda *_: "left", budget=tm.Budget(background_per_hour=0), name="limited")
    with tm.Mind([limited, tm.FunctionModel(lambda *_: "right", name="spare")]) as mind:
        assert until(lambda: mind.decide(WIDE, numbered(1)).model, mind) == "spare"


@pytest.mark.slow
@pytest.mark.parametrize("while_paused", [False, True])
def test_paid_model_gets_only_tickets_while_game_time_stands_still(while_paused):
    budget = tm.Budget(prices=(1, 5), while_paused=while_paused)
    with Server(well) as server, tm.Mind(tm.OpenAIModel("m", base_url=server.url, budget=budget)) as mind:
        mind.wait()
        mind.prepare(WIDE)
        busy(mind, 20, dt=0.0)
        ticket = mind.ask(WIDE, numbered(999), within=1)
        until(lambda: mind.tick(0) or ticket.take())
        assert (len(server.requests) > 1) == while_paused
        until(lambda: len(server.requests) > 20, mind)
        assert model_stats(mind)["background_left"] <= 980


def test_commands_take_a_budget_and_sampling():
    @click.command()
    @model_options
    def show(model):
        click.echo((model.budget, model.temperature, model.seed, model.extra_body))

    options = "--money 2 --prices 1 5 --background-per-hour inf --while-paused --temperature 0 --model-seed 3"
    given = ["--model", "m", *options.split(), "--extra-body", '{"top_k": 2}']
    budget = tm.Budget(money=2, prices=(1, 5), background_per_hour=math.inf, while_paused=True)
    assert CliRunner().invoke(show, [*given, "--base-url", "http://a"]).output == f"{budget, 0.0, 3, {'top_k': 2}}\n"
    assert "needs --base-url" in CliRunner().invoke(show, given).output

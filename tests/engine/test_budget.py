import pytest
from scripted_server import Server, well

import tickmind as tm
from cases import model_stats, numbered, until, wide
from tickmind.engine.budget import BudgetMeter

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

import json

import numpy as np
import pytest
from scripted_server import Server, legal_actions
from tokenizers import Tokenizer

import tickmind as tm
from cases import lunch, model_stats, town

HUNGRY = {"when": "hunger", "above": 0.5, "profile": ["wallet"]}


def entry(action):
    return {"action": action, "reason": f"I like the {action}."}


def varied(exchange):
    exchange.say(
        json.dumps(
            {key: entry(legal[n % len(legal)]) for n, (key, legal) in enumerate(legal_actions(exchange).items())}
        )
    )


def alike(exchange):
    exchange.say(json.dumps({key: entry("cook") for key in legal_actions(exchange)}))


@pytest.fixture(scope="module", params=[tm.OpenAIModel, tm.AnthropicModel])
def served(request):
    with Server(varied) as server:
        model = request.param("m", base_url=server.url, api_key="none", budget=tm.Budget(prices=(1, 5)))
        with tm.Mind(model) as mind:
            yield mind, server


def simulate(served, count, *scripts, usually=varied, days=1, on=(), **options):
    """The crowd, and the keys and the text of each request, when the server does these things and then the usual."""
    (mind, server), left, asked = served, list(scripts), []

    def script(exchange):
        asked.append((list(legal_actions(exchange)), exchange.body["messages"][0]["content"]))
        (left.pop(0) if left else usually)(exchange)

    server.script = script
    crowd = town(mind, count, **options)
    crowd.on(lunch(), **HUNGRY | dict(on))
    crowd.run(days)
    return crowd, asked


def test_a_batch_is_one_request_with_one_world_and_a_slot_for_each_resident(served):
    crowd, asked = simulate(served, 70, days=2, world=lambda _: {"weather": "sleet"})
    assert sorted(len(keys) for keys, _ in asked) == [23, 23, 23, 23, 24, 24]
    text = asked[-1][1]
    assert (text.count("sleet"), text.count("Your wallet: "), text.count("Your reason: I like")) == (
        1,
        *[len(asked[-1][0])] * 2,
    )
    day = crowd.ledger()[1]
    assert (day["requests"], day["tokens"], day["cost"]) == (3, 360, pytest.approx(0.0006))
    assert (day["decisions"]["lunch"]["calls_per_resident"], crowd.memory(0)[0]["composed"]) == (1, False)


def test_major_events_come_four_to_a_batch_at_most_and_a_slot_has_its_own_actions(served):
    crowd, asked = simulate(served, 9, on={"major": True, "allowed": lambda people: {"cafe": people["wallet"] > 4}})
    assert [len(keys) for keys, _ in asked] == [3, 3, 3]
    assert "two or three sentences" in asked[0][1]
    assert "cafe" not in crowd.events()["action"][:5]


SPOILED = (
    '```json\n{"r1": {"action": "CAFE", "reason": "\\"r4\\": 1"}, "r2": "cook", "r2": "cafe", '
    '"r3": {"action": "fly"}, "r5": {"ac'
)


def test_missing_doubled_and_illegal_entries_are_retried_once_those_alone_and_then_fall_back(served):
    crowd, asked = simulate(
        served, 5, lambda x: x.say(SPOILED), lambda x: x.say('{"r2": "stall", "r3": "fly", "r4": "stall"}')
    )
    assert [keys for keys, _ in asked] == [["r1", "r2", "r3", "r4", "r5"], ["r2", "r3", "r4", "r5"]]
    assert "r2: it was given more than once" in asked[1][1]
    lunches = crowd.ledger()[0]["decisions"]["lunch"]
    assert (lunches["actions"], lunches["sources"]) == ({"cafe": 1, "stall": 2, "cook": 2}, {"model": 3, "fallback": 2})


def test_batch_that_is_too_much_alike_is_flagged_and_regrouped_once(served):
    crowd, asked = simulate(served, 20, alike)
    lunches = crowd.ledger()[0]["decisions"]["lunch"]
    assert [len(keys) for keys, _ in asked] == [20, 10, 10]
    assert (lunches["flagged"], lunches["regrouped"], lunches["concentration"]) == (1, 1, 0.4)
    assert len(simulate(served, 20, usually=alike)[1]) == 3


@pytest.mark.parametrize(
    ("count", "options", "flagged"),
    [(20, {"regroup": False}, 1), (7, {}, 0), (20, {"columns": {"wallet": [3] * 20}}, 0)],
)
def test_consensus_stands_where_it_is_wanted_or_small_or_among_equals(served, count, options, flagged):
    crowd, asked = simulate(served, count, usually=alike, **options)
    assert (len(asked), crowd.ledger()[0]["decisions"]["lunch"]["flagged"]) == (1, flagged)


@pytest.mark.parametrize("served", [tm.OpenAIModel], indirect=True)
@pytest.mark.parametrize("rate", [0.05, 0.2])
def test_check_for_sameness_leaves_a_true_rate_as_it_is_and_costs_few_requests(served, rate):
    rng, given = np.random.default_rng(0), []

    def independent(exchange):
        picks = {key: "cafe" if rng.random() < rate else "cook" for key in legal_actions(exchange)}
        given.extend(picks.values() if len(picks) == 32 else [])
        exchange.say(json.dumps(picks))

    crowd, asked = simulate(served, 3200, usually=independent)
    (day,) = crowd.ledger()
    assert day["decisions"]["lunch"]["flagged"] > 30
    assert day["decisions"]["lunch"]["actions"]["cafe"] == given.count("cafe")
    assert (len(asked) <= 110, day["warnings"]) == (True, [])


@pytest.mark.parametrize("served", [tm.OpenAIModel], indirect=True)
def test_batches_that_collapse_late_in_a_run_are_still_replaced(served):
    crowd, _ = simulate(served, 960, *[varied] * 10, *[alike, *[varied] * 7] * 3)
    lunches = crowd.ledger()[0]["decisions"]["lunch"]
    assert lunches["replaced"] == lunches["flagged"] > 0


def test_served_batch_gives_params(served):
    def generous(exchange):
        exchange.say(
            json.dumps({key: {"action": "cafe", "params": {"tip": "much"}} for key in legal_actions(exchange)})
        )

    mind, server = served
    server.script = generous
    crowd = town(mind, 3)
    crowd.on(lunch(params={"tip": tm.Param(0, 5, ["nothing", "much"])}), every=4)
    crowd.run()
    assert crowd.events()["tip"].tolist() == [5] * 3


@pytest.mark.parametrize("served", [tm.OpenAIModel], indirect=True)
def test_run_on_a_served_model_replays_from_its_checkpoint_with_no_model(served, tmp_path):
    rng = np.random.default_rng(0)
    served[1].script = lambda x: x.say(
        json.dumps(
            {
                key: {"action": legal[0], "reason": f"I have {rng.random()} reasons."}
                for key, legal in legal_actions(x).items()
            }
        )
    )

    def study(mind, days=3):
        def pay(people, actions):
            people["wallet"] -= actions == "cafe"

        with town(mind, 90, checkpoint=tmp_path / "run.db", audit=4) as crowd:
            crowd.limit("tables", 9, renews="day")
            crowd.limit("stools", 45, renews="day")
            crowd.on(decision := lunch(), **HUNGRY, then=pay, takes={"cafe": "tables", "stall": "stools"})
            crowd.track("wallet")
            crowd.run(days)
            tables = crowd.history(), crowd.survey(decision, sample=9), crowd.events().to_pandas()
            return [table.to_csv() for table in tables], crowd.ledger(), crowd.memory(3)

    recorded = study(served[0])
    assert "cafe, stall" in recorded[0][2]
    assert study(tm.Mind([])) == recorded
    with pytest.raises(tm.TickmindError, match="no answers for this on day 3"):
        study(tm.Mind([]), days=4)


@pytest.mark.parametrize("served", [tm.OpenAIModel], indirect=True)
def test_estimate_asks_nothing_and_foresees_requests_tokens_and_cost_as_memories_grow(served, tiny):
    tokenizer = Tokenizer.from_file(str(tiny / "tokenizer.json"))

    def counted(exchange):
        reason = "It is what I can afford today, and it is not far."
        reply = json.dumps(
            {key: {"action": legal[0], "reason": reason} for key, legal in legal_actions(exchange).items()}
        )
        texts = {"prompt_tokens": exchange.body["messages"][0]["content"], "completion_tokens": reply}
        usage = {key: len(tokenizer.encode(text)) for key, text in texts.items()}
        exchange.send(200, {"choices": [{"message": {"content": reply}, "finish_reason": "stop"}], "usage": usage})

    mind, server = served
    server.script, before = counted, len(server.requests)
    crowd = town(mind, 200, regroup=False, audit=8)
    crowd.on(lunch(), **HUNGRY)
    estimate = crowd.estimate(days=7)
    assert (len(server.requests), crowd.day, "It assumes" in str(estimate)) == (before, 0, True)
    crowd.run(days=7)
    assert estimate["requests"] == len(server.requests) - before
    for key in "input_tokens", "output_tokens", "cost":
        assert estimate[key] == pytest.approx(sum(day[key] for day in crowd.ledger()), rel=0.2)
    assert estimate["days"][6]["input_tokens"] > 2 * estimate["days"][0]["input_tokens"]


@pytest.mark.parametrize("served", [tm.OpenAIModel], indirect=True)
def test_arms_share_personal_answers_and_seeds_do_not(served):
    mind, server = served
    server.script, before = varied, len(server.requests)
    crowd = town(mind, 30)
    crowd.on(lunch(), **HUNGRY)
    crowd.track("wallet")
    crowd.experiment({"control": None, "same": None}, seeds=2, days=2)
    assert len(server.requests) - before == 4


def test_outage_is_waited_out_and_costs_no_answer(served):
    crowd, _ = simulate(served, 3, varied, *[lambda exchange: exchange.send(500, {})] * 5, days=2)
    assert set(crowd.events()["source"]) == {"model"}


def test_embedded_model_scores_personal_slots(tiny):
    with tm.Mind(tiny) as mind:
        crowd = town(mind, 40, {"wallet": np.arange(40)})
        crowd.on(lunch(), **HUNGRY, personal=True)
        crowd.run()
        assert mind.stats()["cache"]["size"] == 0
    assert (set(crowd.events()["model"]), crowd.ledger()[0]["requests"]) == ({str(tiny)}, 2)


def test_run_that_stops_before_regrouping_resumes_there(served, tmp_path):
    def refuse(exchange):
        exchange.send(401, {})

    stops = pytest.raises(tm.TickmindError, match="the key is wrong")
    with Server(varied) as server, tm.Mind(tm.OpenAIModel("m", base_url=server.url)) as mind, stops:
        simulate((mind, server), 20, alike, usually=refuse, checkpoint=tmp_path / "run.db")
    crowd, asked = simulate(served, 20, checkpoint=tmp_path / "run.db", same_model=True)
    lunches = crowd.ledger()[0]["decisions"]["lunch"]
    assert ([len(keys) for keys, _ in asked], lunches["regrouped"], lunches["calls_per_resident"]) == ([10, 10], 1, 2)


def test_batch_that_is_too_long_is_halved_and_later_ones_stay_small(served):
    def short_context(exchange):
        return (
            exchange.send(400, {"error": "context length"}) if len(legal_actions(exchange)) > 10 else varied(exchange)
        )

    crowd, _ = simulate(served, 32, usually=short_context, days=2)
    assert [(day["requests"], day["fallback_rate"]) for day in crowd.ledger()] == [(7, 0), (4, 0)]


def test_run_stops_if_all_fails_and_a_resumed_one_asks_those_residents_again(served, tmp_path):
    with pytest.raises(tm.TickmindError, match=r"20 times in a row.*context length"):
        simulate(served, 30, usually=lambda x: x.send(400, {"error": "context length"}), checkpoint=tmp_path / "run.db")
    crowd, _ = simulate(served, 30, checkpoint=tmp_path / "run.db")
    assert crowd.ledger()[0]["fallback_rate"] == 0


REFUSALS = {
    "400": lambda x: x.send(400, {"error": {"code": "content_filter", "message": "Blocked."}}),
    "400 in other words": lambda x: x.send(400, {"error": "No."}),
    "403": lambda x: x.send(403, {"error": {"message": "Your input was flagged"}}),
    "500": lambda x: x.send(500, {"error": "Oops"}),
    "prose": lambda x: x.say("I cannot help with that."),
}


@pytest.mark.parametrize("refuse", REFUSALS.values(), ids=REFUSALS)
@pytest.mark.parametrize("served", [tm.OpenAIModel], indirect=True)
def test_one_refused_resident_costs_the_others_neither_their_answers_nor_their_batches(served, refuse):
    def script(exchange):
        (refuse if "poisoner" in exchange.body["messages"][0]["content"] else varied)(exchange)

    before, jobs = model_stats(served[0])["failures"], {"job": ["poisoner"] + ["baker"] * 127}
    crowd, asked = simulate(served, 128, usually=script, days=2, columns=jobs, on={"profile": ["job"]}, regroup=False)
    assert list(crowd.events()["source"]).count("fallback") == model_stats(served[0])["failures"] - before == 2
    assert sum(len(keys) == 32 and "poisoner" not in text for keys, text in asked) == 6
    assert crowd.ledger()[1]["requests"] <= 25


def test_residents_whom_a_function_fails_on_are_counted_and_the_cause_is_logged(warnings):
    with tm.Mind(tm.FunctionModel(lambda _, state: ["cafe"][state["wallet"] == 7])) as mind:
        crowd = town(mind, 80)
        crowd.on(lunch(), **HUNGRY, personal=True)
        crowd.run()
        assert (model_stats(mind)["failures"], ["IndexError" in line for line in warnings()]) == (2, [True])

import threading
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted_server import Server, legal_actions

import tickmind as tm
from cases import lockstep, lunch, town

EVERY_STEP = {"when": "wallet", "above": -1, "again": 1, "personal": True}


def result(crowd):
    events = crowd.events()
    columns = [events[key].tolist() for key in ("slot", "resident", "action", "turned_down", "memory")]
    return [(day["digest"], day["limits"], day["variation"]) for day in crowd.ledger()], columns


@st.composite
def worlds(draw):
    count = draw(st.integers(2, 24))
    districts = st.lists(st.integers(0, 5), min_size=1, max_size=3, unique=True)
    has_districts = draw(st.booleans())
    return {
        "seed": draw(st.integers(0, 99)),
        "count": count,
        "by": "district" if has_districts else None,
        "shared_by": draw(st.lists(districts, max_size=2)) if has_districts else [],
        "space": draw(st.none() | st.tuples(st.integers(0, 4), st.sampled_from([0, 0.7, 2]), st.integers(5, 60))),
        "personal": draw(st.booleans()),
    }


def simulate(mind, lead, seed, count, by, shared_by, space, personal):
    radius, speed, side = space or (0, 0, 1)

    def habit(people):
        people["hunger"] += people.random("appetite") / 2
        if space:
            who, whom = people.near()
            people["wallet"] += np.bincount(who, people["hunger"][whom], len(people)).astype(int)
            people["place"][:, 0] += speed * np.sign(people["heading"])
        if by:
            people["wallet"] += people["wallet"].argmax()  # so any other company would show
            people["district"] = (people["district"] + (people.random("move") < 0.1)) % 6

    def eat(people, actions):
        people["hunger"], people["heading"] = 0, np.where(actions == "cafe", 1, -1)
        people["wallet"] = (people["wallet"] + 7 * (actions == "stall")) % 40
        if space:
            people["place"][:, 1] += speed * (people.random("stroll") - 0.5)

    rng = np.random.default_rng(seed)
    columns = {
        "district": rng.integers(0, 6, count),
        "place": rng.uniform(0, side, (count, 2)),
        "heading": [1] * count,
    }
    crowd = town(mind, count, columns, by=by, habit=habit, seed=seed, lead=lead, steps_per_day=8, regroup=False)
    for name, districts in zip(("cafe", "stall"), shared_by, strict=False):
        crowd.limit(name, 2, districts=districts, renews="day")
    if space:
        crowd.space("place", radius=radius, speed=speed)
    takes = {name: name for name in ("cafe", "stall")[: len(shared_by)]}
    crowd.on(lunch(), when="hunger", above=0.5, then=eat, takes=takes, personal=personal)
    crowd.run(days=2)
    return result(crowd)


@settings(max_examples=50)
@given(worlds(), st.integers(1, 9), st.integers(1, 6), st.randoms(use_true_random=True))
def test_every_order_gives_the_synchronous_result(world, lead, concurrency, rng):
    def model(_, state):
        return {
            "cafe": 1 + (state["wallet"] >= 20),
            "stall": 1 + len("".join(state.get("memories", ""))) % 3,
            "cook": 1,
        }

    def at_random(*question):
        time.sleep(min(rng.paretovariate(1) - 1, 30) / 10_000)
        return model(*question)

    with tm.Mind(tm.FunctionModel(at_random, concurrency=concurrency)) as mind:
        assert simulate(mind, lead, **world) == simulate(lockstep(model), 0, **world)


def steps_while_the_first_waits(count, columns, set_up=lambda _: None, **options):
    """How many steps each resident has begun when nobody can go on without the first answer for resident 0."""
    begun, seen, news = np.zeros(count, int), [], threading.Event()

    def habit(people):
        begun[people["id"]] += 1
        news.set()

    def model(_, state):
        if state["id"] == 0 and not seen:
            while news.wait(0.3):
                news.clear()
            seen.extend(begun.tolist())
        return "cook"

    with tm.Mind(tm.FunctionModel(model, concurrency=count)) as mind:
        crowd = town(mind, count, {"id": range(count), **columns}, habit=habit, steps_per_day=30, **options)
        set_up(crowd)
        crowd.on(lunch(), **EVERY_STEP)
        crowd.run()
    assert begun.tolist() == [30] * count
    return seen


@pytest.mark.parametrize(("lead", "stranger"), [(0, 1), (5, 6), (99, 30)])
def test_group_waits_only_for_those_who_share_a_limit_and_its_lead_is_bounded(lead, stranger):
    def share_a_bus(crowd):
        crowd.limit("bus", 9, districts=["a", "b"])

    assert steps_while_the_first_waits(3, {"area": list("abc")}, share_a_bus, by="area", lead=lead) == [1, 1, stranger]


def test_one_who_is_d_steps_ahead_waits_within_r_plus_d_plus_1_times_v():
    def space(crowd):
        crowd.space("place", radius=10, speed=2)

    places = [(0, 0), (12, 0), (-12.5, 0), (0, 20), (0, -20.5), (-500, 0)]
    assert steps_while_the_first_waits(6, {"place": places}, space, lead=99) == [1, 1, 1, 4, 5, 30]


def test_lowest_step_is_asked_first():
    def habit(people):
        people["step"], people["hunger"] = people.slot, float(people.slot == people["at"][0])

    asked = []
    mind = lockstep(lambda _, state: asked.append(state["step"]) or "cook")
    crowd = town(
        mind,
        4,
        {"at": [3, 1, 2, 0], "step": [0] * 4, "area": range(4)},
        by="area",
        habit=habit,
        world=lambda people: {"slot": people.slot},
    )
    crowd.on(lunch(), when="hunger", above=0.5, personal=True)
    crowd.run()
    assert asked == [0, 1, 2, 3]


@pytest.mark.slow
def test_batch_fills_across_groups_and_steps_that_see_one_world():
    def habit(people):
        people["hunger"] = people.slot == people["area"]

    def sizes(world):
        server.requests.clear()
        crowd = town(mind, 12, {"area": np.arange(12) % 4}, by="area", habit=habit, world=world)
        crowd.on(lunch(), when="hunger", above=0.5)
        crowd.run()
        return [len(body["response_format"]["json_schema"]["schema"]["required"]) for _, body, _ in server.requests]

    def script(exchange):
        exchange.say(
            str({key: legal[n % 3] for n, (key, legal) in enumerate(legal_actions(exchange).items())}).replace("'", '"')
        )

    with Server(script) as server, tm.Mind(tm.OpenAIModel("m", base_url=server.url)) as mind:
        assert sizes(lambda _: {"sky": "blue"}) == [12]
        assert sizes(lambda people: {"sky": "blue" if people.slot else "black"}) in ([3, 9], [9, 3])


def test_near_gives_both_directions_by_where_they_stood_when_the_step_began():
    def habit(people):
        people["place"] += 1
        seen.append([people["id"][side].tolist() for side in people.near()])

    seen, columns = [], {"id": list("abc"), "place": [(0, 0), (3, -3), (7, 0)]}
    crowd = town(tm.Mind([]), 3, columns, habit=habit, steps_per_day=1)
    crowd.space("place", radius=3, speed=1)
    crowd.run()
    assert seen == [[["a", "b"], ["b", "a"]]]


@pytest.mark.parametrize(("move", "message"), [(1.01, "changed by 1.01 in one step"), (np.nan, "changed by nan")])
def test_moving_faster_than_the_speed_is_refused(move, message):
    def habit(people):
        people["place"][:, 1] += move

    crowd = town(tm.Mind([]), 1, {"place": [(0.0, 0.0)]}, habit=habit)
    crowd.space("place", radius=3, speed=1)
    with pytest.raises(tm.TickmindError, match=message):
        crowd.run()


def test_progress_is_told_the_steps_that_all_have_finished():
    crowd, reported = town(lockstep(lambda *_: "cook"), 9, {"area": range(9)}, by="area", lead=1), []
    crowd.on(lunch(), **EVERY_STEP)
    crowd.run(days=2, progress=reported.append)
    assert (reported == sorted(set(reported)), reported[-1], len(reported) >= 4) == (True, 8, True)

import enum
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tickmind as tm
from tickmind.decision.grid import Grid
from tickmind.errors import StateError

GRID = Grid(
    {
        "n": tm.Number([-0.9, 0, 0.9]),
        "c": tm.Category(["ab", "ac", "b"]),
        "f": tm.Flag(yes="on", no="off"),
        "v": tm.Vector([1, 5], sectors=4),
    }
)
numbers = st.sampled_from([-0.9, 0.9, 0.0, -0.0, 1, -1, 3, 4, math.inf, np.float32(0.9)]) | st.floats(allow_nan=False)
junk = st.sampled_from([None, "x", "1", math.nan, [], (1,), {}, True, 2, 10**400, np.zeros(2), 1j])
good = {"n": numbers, "c": st.sampled_from(["ab", "ac", "b"]), "f": st.booleans(), "v": st.tuples(numbers, numbers)}


def outcome(locate, state):
    try:
        return locate(state)
    except StateError as error:
        return str(error)


def said(feature, value, key="thing"):
    grid = Grid({key: feature})
    return grid.describe(grid.locate({key: value}))


@given(st.fixed_dictionaries({key: values | values | junk for key, values in good.items()}) | junk)
def test_compiled_lookup_agrees_with_its_plain_twin(state):
    assert outcome(GRID.locate, state) == outcome(GRID.locate_plainly, state)


@pytest.mark.parametrize("count", [1, 2, 6, 15, 16, 40])
def test_compiled_lookup_agrees_at_and_between_any_number_of_edges(count):
    grid = Grid({"n": tm.Number(range(count))})
    values = [*range(-1, count + 1), *(half / 2 for half in range(-1, 2 * count)), math.inf, -math.inf, math.nan]
    for state in ({"n": value} for value in values):
        assert outcome(grid.locate, state) == outcome(grid.locate_plainly, state)


@given(st.lists(st.fixed_dictionaries(good | {"c": st.sampled_from(["ab", "ac", "b", "bc", "a"])}), min_size=1))
def test_columns_land_in_the_same_cells_as_their_rows(states):
    columns = {key: np.array([state[key] for state in states]) for key in good}
    one_by_one = [cell if isinstance(cell := outcome(GRID.locate, state), int) else -1 for state in states]
    assert GRID.locate_many(columns).tolist() == one_by_one


@given(st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=60, unique=True).map(sorted))
def test_sample_of_a_cell_lies_in_that_cell(edges):
    grid = Grid({"n": tm.Number(edges), "v": tm.Vector([2], sectors=3)})
    assert [grid.locate(grid.sample(cell)) for cell in range(grid.size)] == list(range(grid.size))


def test_spread_covers_every_bin_of_every_feature():
    bins = np.array([GRID.bins(cell) for cell in GRID.spread(24)])
    assert [len(set(column)) for column in bins.T] == [4, 3, 2, 12]


class Mood(enum.Enum):
    VERY_CALM = 1
    ANGRY = 2


@pytest.mark.parametrize(
    ("feature", "value", "words"),
    [
        (tm.Number([1, 2], ["low", "fair", "high"]), 1, "The thing is fair."),
        (tm.Number([1, 2]), 0.999, "The thing is below 1."),
        (tm.Number([1, 2.5]), 2, "The thing is between 1 and 2.5."),
        (tm.Number([1], label="your health"), 1, "Your health is 1 or more."),
        (tm.Category(Mood), Mood.VERY_CALM, "The thing is very calm."),
        (tm.Category({0: "It rains.", 1: "It snows."}), 1, "It snows."),
        (tm.Flag(yes="locked", no="open", label="door"), True, "The door is locked."),
        (tm.Flag(yes="you have a key", no="You have none"), np.True_, "You have a key."),
        (tm.Vector(), (0, 3), "The thing is to the north."),
        (tm.Vector(), (-0.0, -0.0), "The thing is to the north."),
        (tm.Vector([5], ["near", "far"]), (3, -4), "The thing is far, to the south-east."),
        (tm.Vector(sectors=4), (-1, 1), "The thing is to the north."),
        (tm.Vector([5], sectors=6), (1, 1), "The thing is below 5 away, at a bearing of 60 degrees."),
        (tm.Text(), "hello", 'The thing is "hello".'),
    ],
)
def test_cell_is_described_in_words(feature, value, words):
    assert said(feature, value) == words


def test_key_is_never_run_as_code():
    assert said(tm.Number([1]), 0, key="'] + 1/0 + ['").endswith("is below 1.")

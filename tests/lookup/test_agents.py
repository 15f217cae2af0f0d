import gc
import weakref
from dataclasses import dataclass

import pytest

from cases import FRAME, keeper, lockstep, shot, soft

KEEPER = keeper()


@dataclass
class Unhashable:
    body: object = None


@dataclass(slots=True)
class Slotted:
    body: object = None


class Plain:
    def __init__(self, body=None):
        self.body = body


@dataclass(frozen=True)
class Handle:
    number: int


KINDS = {
    "unhashable": Unhashable,
    "slotted": Slotted,
    "plain": Plain,
    "dict": lambda body=None: {"body": body},
    "in a tuple": lambda body=None: (Unhashable(body), "left hand"),
}


@pytest.fixture
def mind():
    with lockstep() as mind:
        mind.ask_and_wait(KEEPER, [shot(-2), shot(2)])
        yield mind


@pytest.mark.parametrize("kind", KINDS)
def test_agent_keeps_its_own_hold_and_a_new_one_inherits_none(mind, kind):
    for _ in range(50):  # CPython gives the next object the address of the last
        agent = KINDS[kind]()
        assert mind.decide(KEEPER, shot(-2), agent=agent, hold=9).action == "left"
        mind.tick(0)
        assert mind.decide(KEEPER, shot(2), agent=agent, hold=9).action == "left"
        del agent
        assert mind.decide(KEEPER, shot(2), agent=KINDS[kind](), hold=9).action == "right"


@pytest.mark.parametrize("kind", KINDS)
def test_destroyed_agent_is_freed(mind, kind):
    body = Plain()
    agent, alive = KINDS[kind](body), weakref.ref(body)
    mind.decide(KEEPER, shot(), agent=agent, hold=9, vary=True)
    mind.ask(KEEPER, shot(0), agent=agent, within=99)
    del agent, body
    mind.tick(FRAME)
    gc.collect()
    assert alive() is None


def test_equal_handles_are_one_agent_which_is_let_go_when_idle(mind):
    handle = Handle(1)
    alive = weakref.ref(handle)
    mind.decide(KEEPER, shot(-2), agent=handle, hold=9)
    del handle
    assert mind.decide(KEEPER, shot(2), agent=Handle(1), hold=9).action == "left"
    mind.tick(601)
    assert alive() is None


def test_object_draws_the_same_for_as_long_as_it_lives():
    with lockstep(soft) as mind:
        mind.ask_and_wait(KEEPER, [shot()])
        squad = [kind() for kind in KINDS.values() for _ in range(8)]
        draws = []
        for _ in range(3):
            draws.append([mind.decide(KEEPER, shot(), agent=agent, vary=True).action for agent in squad])
            mind.tick(100)
    assert draws[0] == draws[1] == draws[2]
    assert len(set(draws[0])) > 1


def test_agent_whose_hash_changes_does_not_break_the_tick(mind):
    @dataclass(unsafe_hash=True)
    class Guard:
        health: int

    guard = Guard(0)
    for guard.health in range(30):
        assert mind.decide(KEEPER, shot(-2), agent=guard, hold=1).action == "left"
        mind.ask(KEEPER, shot(0), agent=guard, within=1)
        mind.tick(60)


def test_dict_that_refers_to_itself_is_let_go_when_idle_and_a_handle_then_draws_as_before():
    with lockstep(soft) as mind:
        mind.ask_and_wait(KEEPER, [shot()])
        agent = {"body": Plain()}
        agent["self"], alive = agent, weakref.ref(agent["body"])
        mind.decide(KEEPER, shot(), agent=agent, hold=1)
        del agent
        draws = []
        for _ in range(2):
            draws.append([mind.decide(KEEPER, shot(), agent=Handle(n), vary=True).action for n in range(30)])
            for _ in range(9):
                mind.tick(601)
        gc.collect()
        assert (alive(), draws[0], len(set(draws[0]))) == (None, draws[1], 3)

"""What a mind leaves to the garbage collector, whose passes are a game's longest ticks."""

import gc
import weakref

import pytest

import tickmind as tm
from cases import numbered, until, wide
from tickmind.engine.request import Request
from tickmind.telemetry.rows import Frame, Span


def test_requests_and_rows_of_telemetry_are_not_the_collectors_work():
    decision = wide(max_error=0)
    with tm.Mind(tm.FunctionModel(lambda *_: "left", latency=0.5), lockstep=True) as mind:
        for number in range(100):
            mind.decide(decision, numbered(number))
            mind.tick(0.05)
        assert mind.stats()["queue"]["waiting"] > 50
        assert not [each for each in gc.get_objects() if type(each) in (Request, Frame, Span)]


class Game:
    """Its mind reaches it again through the decision's fallback, and through each state."""

    def __init__(self, **options):
        self.mind = tm.Mind(tm.FunctionModel(lambda *_: "left", latency=0.2), **options)
        self.decision = wide(fallback=self.fall_back)

    def fall_back(self, _):
        return "left"

    def play(self, frames):
        self.mind.prepare(self.decision)
        for number in range(frames):
            self.mind.decide(self.decision, numbered(number) | {"game": self})
            self.ticket = self.mind.ask(self.decision, numbered(number + 1) | {"game": self}, within=3)
            self.mind.tick(0.1)


@pytest.mark.parametrize(("lockstep", "frames"), [(False, 20), (True, 20), (True, 300)])
def test_game_is_freed_with_its_closed_mind_though_requests_were_open(lockstep, frames, tmp_path):
    for _ in range(2):  # the second checks the answers that the first has stored
        game = Game(lockstep=lockstep, store=tmp_path / "npc.db")
        game.play(frames)
        game.mind.close()
        alive = weakref.ref(game)
        del game
        until(lambda alive=alive: gc.collect() >= 0 and alive() is None)

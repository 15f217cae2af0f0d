"""Getting a round's asks answered by a mind, each in the way that suits its model."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tickmind.backstage.backstage import Backstage
from tickmind.crowd.ask import NONE, Ask
from tickmind.crowd.errands import Countdown, Errands
from tickmind.crowd.memory import Memories
from tickmind.crowd.personal import Personal
from tickmind.crowd.shared import Shared
from tickmind.crowd.trigger import Trigger
from tickmind.store.run import Run, StudentRecord


class Counsel:
    def __init__(
        self, backstage: Backstage, triggers: Sequence[Trigger], run: Run, memories: Memories, *, regroup: bool
    ) -> None:
        backstage.schooling.take_in_store(None)
        self._backstage, self._triggers = backstage, triggers
        self._errands = errands = Errands(backstage, run)
        self.work, self.cancel = errands.work, errands.cancel
        self._shared = {
            t.name: Shared(backstage.desk, backstage.ladders.of(t.decision), errands, run) for t in triggers
        }
        self._personal = Personal(backstage.queue, errands, run, memories, regroup=regroup)

    @property
    def busy(self) -> bool:
        return self._errands.busy

    def models(self) -> list[str]:
        lineup = self._backstage.lineup
        return [lane.name for lane in dict.fromkeys((*lineup.usual, *lineup.strong))]

    def personal(self) -> frozenset[str]:
        """The decisions that are to be put as personal questions, given the mind's present models."""
        lanes = ((t, self._backstage.lineup.lanes_for(t.decision)) for t in self._triggers)
        return frozenset(
            t.name for t, own in lanes if own and (own[0].kind.writes if t.personal is None else t.personal)
        )

    def submit(self, asks: Sequence[Ask], then: Callable[[], None]) -> None:
        """Never blocks. Calls `then` once all are filled in, now or in `work`. What no model answers gets the rule."""
        countdown = Countdown(len(asks), then)
        for ask in asks:
            decision, finish = ask.trigger.decision, partial(self._fall_back, ask, countdown.tick)
            self._backstage.schooling.align(ladder := self._backstage.ladders.of(decision))
            if not ask.turn and (fault := ask.fault()):
                ladder.refuse(*fault)
            if not len(ask.open):
                finish()
            elif ask.personal:
                self._personal.submit(ask, finish)
            else:
                self._shared[decision.name].submit(
                    ask, finish, may_ask=bool(self._backstage.lineup.lanes_for(decision))
                )

    def study(self) -> dict[str, StudentRecord]:
        """Blocks while students train."""
        for shared in self._shared.values():
            shared.understudy.study(self._backstage.tutor.train)
        return {name: shared.understudy.schooled for name, shared in self._shared.items()}

    def restore(self, students: dict[str, StudentRecord]) -> None:
        for name, schooled in students.items():
            self._shared[name].understudy.restore(schooled)

    def standing(self, name: str) -> dict[str, object]:
        understudy = self._shared[name].understudy
        return {"speaking": understudy.speaks, "bound": understudy.schooled.error}

    def _fall_back(self, ask: Ask, then: Callable[[], None]) -> None:
        decision, places = ask.trigger.decision, (ask.choices == NONE).nonzero()[0]
        if len(places) and len(places := places[ask.masks[places].any(axis=1)]):
            if isinstance(decision.fallback, str):
                masks, usual = ask.masks[places], ask.actions.index(decision.fallback)
                ask.choices[places] = np.where(masks[:, usual], usual, masks.argmax(axis=1))
            else:
                fall_back = partial(self._backstage.ladders.of(decision).fall_back, decision)
                for place, state in zip(places.tolist(), ask.states(places), strict=True):
                    answer = fall_back(state, ask.allowed(place), state_is_bad=ask.cells[place] < 0)
                    ask.choices[place] = ask.actions.index(answer.action)
        then()

"""The round of each tick: taking in what the models have sent, and handing them more."""

import math

from tickmind.decision.decision import Decision
from tickmind.engine.arrivals import Arrivals, Learn
from tickmind.engine.governor import Governor, Throttle
from tickmind.engine.lane import Flight, Lane
from tickmind.engine.lineup import Lineup
from tickmind.engine.question import Question
from tickmind.engine.router import Mode, Router
from tickmind.engine.tickets import Desk
from tickmind.worker.host import Down, Event, Inbox, Loading, Ready, Result, SensorReading, SpeechEnd, SpeechText

_EVENTS_PER_TICK = 48
_LANDINGS_PER_S, _LEAST_LANDINGS = 480, 8  # a server's replies come in bursts, and each brings a new job to send
_REST_PER_WORK = {Throttle.RESTS: 1, Throttle.LIGHTER_MODEL: 3, Throttle.STOPPED: 3}


class Dispatcher:
    def __init__(self, desk: Desk, lineup: Lineup, inbox: Inbox, governor: Governor, learn: Learn) -> None:
        self._queue, self._lineup, self._inbox, self._governor = desk.queue, lineup, inbox, governor
        self._arrivals = Arrivals(desk, lineup, learn)
        self._router = Router(desk.queue, lineup, self._arrivals, governor)
        self._real_s = 0.0

    @property
    def busy(self) -> bool:
        return any(lane.is_working for lane in self._lineup.all) or self._router.has_work

    def tick(self, now_s: float, real_s: float) -> None:
        queue, landings = self._queue, max(_LEAST_LANDINGS, (real_s - self._real_s) * _LANDINGS_PER_S)
        queue.expire()  # by the last tick's time, so that one long step does not drop what it never offered
        step_s, queue.now_s, self._real_s = now_s - queue.now_s, now_s, real_s
        self._receive(0.0, landings)
        self._arrivals.call_time(step_s)
        self._router.dispatch(real_s, Mode.LIVE)

    def work(self, wait_s: float, real_s: float, *, until_done: bool) -> None:
        """For the calls that block: game time stands still, and this waits that long at most for something new."""
        self._real_s = real_s
        self._router.dispatch(real_s, Mode.BLOCKED if until_done else Mode.POLLED)
        self._receive(wait_s if self.busy else 0.0)

    def listen(self, wait_s: float, real_s: float) -> None:
        """Takes in what has come, and sends nothing."""
        self._real_s = real_s
        self._receive(wait_s)

    def void(self, decision: Decision) -> None:
        for lane in self._lineup.all:
            for flight in lane.flights.values():
                if flight.questions[0].decision._content == decision._content:
                    flight.void = True
                    self._stop(lane, flight)

    def _stop(self, lane: Lane, flight: Flight) -> None:
        lane.stop(flight)

    def _receive(self, wait_s: float, landings: float = math.inf) -> None:
        for _ in range(_EVENTS_PER_TICK):
            if landings < 1 or (arrived := self._inbox.take(wait_s)) is None:
                return
            host, event = arrived
            for lane in self._lineup.all:
                if lane.host is host and lane.status not in ("unloaded", "closed"):
                    flights = len(lane.flights)
                    self._handle(lane, event)
                    landings -= flights - len(lane.flights)
            wait_s = 0.0

    def _handle(self, lane: Lane, event: Event) -> None:
        match event:
            case Result() if flight := lane.flights.get(event.job):
                flight.results.append(event)
                self._arrive(lane, flight, event)
            case SpeechText() | SpeechEnd():
                lane.hear(event, self._real_s)
            case SensorReading():
                self._governor.report("sensors", event.level)
            case Loading() | Ready():
                lane.note(event)
            case Down():
                lane.note(event)
                flights, lane.flights = lane.flights, {}
                for flight in flights.values():
                    self._arrivals.lose(lane, self._undelivered(flight), event.cause)

    def _undelivered(self, flight: Flight) -> list[Question]:
        return flight.open_questions

    def _arrive(self, lane: Lane, flight: Flight, done: Result) -> None:
        if len(flight.results) == len(flight.questions):
            took_s = lane.land(flight)
            lane.talk_first_until_s = self._real_s + took_s
            if lane.kind.on_device and (rest := _REST_PER_WORK.get(self._governor.step)):
                lane.rests_until_s = self._real_s + rest * took_s
        if done.answer and done.took_s:
            lane.time(flight.questions[0].decision, done.took_s)
        self._arrivals.deliver(lane, flight, done, self._real_s)

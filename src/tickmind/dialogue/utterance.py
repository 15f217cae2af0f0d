"""One speech, put to one model after another until one has seen it through."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from tickmind.engine.lane import Lane
from tickmind.inference.model import Failure
from tickmind.inference.speech import Speech
from tickmind.worker.host import SpeechEnd, SpeechText


class Candidate(NamedTuple):
    lane: Lane
    is_private: bool
    is_strong: bool
    in_reserve: bool
    """Only for a prompt that another has found too long."""
    was_late: bool = False
    """It is asked again only if all others fail."""


class Utterance:
    def __init__(self, speech: Speech, candidates: Sequence[Candidate], within_s: float, *, patient: bool) -> None:
        """A model has `within_s` for its first word, unless it is the last. One that is `patient` awaits a load."""
        self.text, self.is_over = "", False
        self.action: str | None = None
        self.failures: list[tuple[Lane, Failure]] = []
        self.speaker: Lane | None = None
        self.candidates = list(candidates)
        """The first is the one that has it now. With none left, it has failed."""
        self._speech, self._within_s, self._patient = speech, within_s, patient
        self._job: int | None = None
        self._since_s: float | None = None
        self._has_begun = self._needs_reserve = False

    def advance(self, real_s: float) -> None:
        while not self.is_over:
            self._drop_unfit(real_s)
            if self.is_over:
                return
            first, *later = self.candidates
            later = [each for each in later if self._is_fit(each, real_s) and not each.was_late]
            self._since_s = real_s if self._since_s is None else self._since_s
            is_late = not self._has_begun and real_s - self._since_s > self._within_s
            if self._job is None:
                first.lane.load()
                if first.lane.may_speak(real_s):
                    speech, listener = replace(self._speech, begun=self.text), partial(self._hear, first.lane)
                    self._job = first.lane.speak(speech, listener, real_s)
                    return
                another_can = not first.is_strong and any(each.lane.may_speak(real_s) for each in later)
                if not (another_can or (is_late and (later or not self._patient))):
                    return
            elif not (is_late and later):
                return
            self._pass_on()
            self.candidates += [first._replace(was_late=True)] if later else []

    def recast(self, successors: Callable[[Candidate], list[Candidate]]) -> None:
        """Models may have been swapped. One that is speaking finishes."""
        kept = self.candidates[: self._job is not None]
        others = [new for each in self.candidates[len(kept) :] for new in successors(each)]
        self.candidates = list(dict.fromkeys((*kept, *others)))

    def stop(self) -> None:
        self._hush()
        self.is_over = True

    def _is_fit(self, candidate: Candidate, real_s: float) -> bool:
        lane = candidate.lane
        is_fresh = not self.text and bool(self._speech.sampling or self._speech.actions)
        is_wanted = (self._needs_reserve or not candidate.in_reserve) and (lane.kind.remembers or is_fresh)
        return is_wanted and (not lane.is_out or lane.may_probe(real_s))

    def _drop_unfit(self, real_s: float) -> None:
        while self._job is None and self.candidates and not self._is_fit(self.candidates[0], real_s):
            self._pass_on()
        self.is_over = not self.candidates

    def _pass_on(self) -> None:
        self._hush()
        self._since_s, self._has_begun = None, False
        del self.candidates[0]

    def _hush(self) -> None:
        if self._job is not None and (host := self.candidates[0].lane.host):
            host.stop(self._job)
        self._job = None

    def _hear(self, lane: Lane, event: SpeechText | SpeechEnd) -> None:
        if event.job != self._job or lane is not self.candidates[0].lane:
            return
        if isinstance(event, SpeechText):
            self.text += event.text if self.text else event.text.lstrip()
            if self.text:
                self._has_begun, self.speaker = True, lane
            return
        self._job, failure = None, event.failure
        if not failure and self._speech.sampling and not self.text:
            failure = Failure("its reply was empty")
        if failure:
            self.failures.append((lane, failure))
            self._needs_reserve |= failure.lasting
            self._pass_on()
        else:
            self.action, self.is_over, self.speaker = event.action, True, lane

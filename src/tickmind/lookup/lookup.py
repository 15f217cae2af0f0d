"""All that is known of one decision, and the order in which it is looked up."""

import logging
import zlib
from collections.abc import Hashable
from typing import Any, Literal, NamedTuple

from tickmind.decision.allowed import restrict
from tickmind.decision.answer import SOURCES, Answer
from tickmind.decision.checks import shown
from tickmind.decision.decision import METHOD_CHARS, Allowed, Decision
from tickmind.decision.grid import Cell, State
from tickmind.distill.admission import DriftAlarm
from tickmind.distill.distiller import Distiller, needs_guesses
from tickmind.distill.progress import Progress
from tickmind.distill.validator import Audit, is_right
from tickmind.errors import StateError
from tickmind.inference.model import ModelAnswer, RawScores
from tickmind.inference.reading.result import Reading
from tickmind.lookup.cache import Cache, cache_key, is_masked
from tickmind.lookup.near import Near
from tickmind.policy.rules import Rules
from tickmind.policy.student import Student, has_favourite
from tickmind.store.records import Saved

log = logging.getLogger("tickmind")

_MAX_FORESEEN = 4096

ReadingStatus = Literal["none", "pending", "done", "failed"]
Need = Literal["nothing", "background", "miss", "unsure miss"]
"""What a lookup wants from the model. In the background, it asks about a guess whose true answer would teach the
student. An unsure miss is one from which the student has most to learn."""


class Teacher(NamedTuple):
    """The model whose answers a decision's student learns, and how other models' answers stand beside its own."""

    name: str = ""
    current: frozenset[str] = frozenset()
    """All that may still answer the decision."""
    stronger: frozenset[str] = frozenset()
    """Those whose answers are better than its own."""


class Lookup:
    """Decisions that differ only in their fallback share a lookup, so calls that may fall back name the decision."""

    def __init__(self, decision: Decision, *, cache_size: int, strict: bool, seed: int) -> None:
        self.decision = decision
        self.seed = zlib.crc32(f"{seed} {decision._content}".encode())
        self.rules = Rules(decision)
        self.shortcut = self.rules.shortcut()
        self.reading: Reading | None = None
        self.reading_status: ReadingStatus = "none"
        self.reading_error: str | None = None
        self.is_being_read = False
        """By the model that would answer its cells, which is spared those meanwhile."""
        self.cache = Cache(decision, cache_size)
        self.uncalibrated: dict[Hashable, ModelAnswer] = {}
        """Answers that were calibrated with other examples. They serve until that has been done again."""
        self.near = Near(decision._grid, self.cache)
        self.distiller = Distiller(decision, self.cache.answers, self.seed) if needs_guesses(decision) else None
        self.baked_student: Student | None = None
        """Of a policy that the mind started from. It answers until it fails its audits, or has a successor."""
        self._baked_alarm = DriftAlarm()
        self.saved: Saved | None = None
        """Answers from the store that have yet to be taken in: a few in each tick, and any that is needed at once."""
        self.saved_progress: Progress | None = None
        self.teacher = Teacher()
        self.registry_version = -1
        """That of the mind's models, when its teacher was last looked up."""
        self.has_provisional = False
        """Whether the cache may hold an answer that serves only until a better model's has come."""
        self.refresh_turn = 0
        self.foreseen: dict[Cell, float] = {}
        """Cells that were answered ahead and have not been needed yet, each with the time when it counts as wasted."""
        self.foresight = {"used": 0, "wasted": 0}
        self.counts = dict.fromkeys(SOURCES, 0)
        self.counts_at_last_frame = tuple(self.counts.values())
        self.waited_for = dict.fromkeys(SOURCES, 0)
        """Those among the counts that no frame needed, and so were neither on time nor late."""
        self.unanswered_tickets = self.bad_states = 0
        self._former_distiller: Distiller | None = None
        self._strict = strict
        self._fallbacks = {action: Answer(action, "fallback", params=decision._defaults) for action in decision.actions}
        self._only = {action: decision._certain(action, [action]) for action in decision.actions}
        asks_for_params = decision._original and decision.params
        self._sole = next(iter(self._only.values())) if len(self._only) == 1 and not asks_for_params else None

    def adopt(self, reading: Reading | None) -> None:
        self.reading = reading
        self.rules = Rules(self.decision, reading.rules, reading.model) if reading else Rules(self.decision)
        self.shortcut = self.rules.shortcut()

    def answer(self, cell: Cell, allowed: Allowed, *, near: bool = True) -> tuple[Answer | None, Need]:
        """The order of the stages: rules and examples, cache, student, near match, guess. Then comes the fallback.

        `allowed` has been narrowed by the rules. `BatchLookup` is this one's twin for arrays, and `Mind.decide` has
        the plain hits of rule and cache written out.
        """
        if answer := self.known(cell, allowed):
            return answer, "nothing"
        if cell in self.cache.answers:  # the mask rules the model's answer out, and a guess would only repeat it
            return None, "miss"
        return self.guess(cell, allowed, near=near)

    def known(self, cell: Cell, allowed: Allowed) -> Answer | None:
        """The exact stages: a rule's answer, one that is forced, or the model's own."""
        if self.rules.all:
            allowed, ruled, _ = self.rules.apply(cell, allowed)
            if ruled:
                return ruled
        if self.saved:
            self.recall(cell)
            self.recall((cell, allowed))
        if allowed is None:
            return self._sole or self.cache.get(cell)
        unmasked = self.cache.get(cell)
        if len(allowed) == 1:
            return self._only[allowed[0]]
        return (unmasked and restrict(unmasked, allowed)) or self.cache.get((cell, allowed))

    def guess(self, cell: Any, allowed: Allowed, *, near: bool = True) -> tuple[Answer | None, Need]:
        """The stages that guess, each only while it is admitted. Without `near`, those that engine clients have."""
        distiller, admitted, guess = self.distiller, self.student, None
        need: Need = "miss"
        if student := admitted or (distiller and distiller.validator.candidate):
            guess = student.guess(cell, allowed)
            confidence = (guess and guess.confidence) or 0.0
            is_sure = confidence >= student.weights.sure
            if admitted and confidence >= student.threshold:
                return guess, "nothing" if is_sure and student is not self.baked_student else "background"
            need = "miss" if is_sure else "unsure miss"
        if not (near and distiller):
            return None, need
        if distiller.validator.near_is_admitted and (match := self.near_match(cell, allowed)):
            return match, "background" if distiller.encoding else "nothing"
        if guesser := distiller.validator.guesser:
            guess = guess if guesser is student else guesser.guess(cell, allowed)
            if guess and has_favourite(guess):
                shares, params = guess.probabilities, guess.params
                return Answer(guess.action, "guess", shares, guess.confidence, params, None, guess.model), need
        return None, need

    def near_match(self, cell: Cell, allowed: Allowed) -> Answer | None:
        """What that stage says, whether or not it is admitted."""
        match = self.near.guess(cell, allowed)
        return match if match and self.distiller and self.distiller.supports(cell, match.action) else None

    def fall_back(self, decision: Decision, state: State, allowed: Allowed, *, state_is_bad: bool = False) -> Answer:
        """The last stage: the game's own rule."""
        rule = decision.fallback
        try:
            answer = self._fallbacks[rule if isinstance(rule, str) else rule(state)]
        except Exception as error:
            if not state_is_bad:
                self.refuse(StateError(f"the fallback gave no action for {shown(state)}: {error!r}"))
            answer = next(iter(self._fallbacks.values()))
        return answer if allowed is None or answer.action in allowed else self._fallbacks[allowed[0]]

    @property
    def student(self) -> Student | None:
        """The one that answers."""
        return (self.distiller and self.distiller.validator.student) or self.baked_student

    def has(self, cell: Cell) -> bool:
        is_saved = self.saved is not None and cell in self.saved.answers
        return bool(self._sole) or cell in self.cache.answers or is_saved or self.rules.settle(cell)

    def mask_to_ask(self, cell: Cell, allowed: Allowed) -> Allowed:
        """An unmasked answer serves every mask, so the mask goes to the model only once that has proved useless."""
        return self.rules.narrow(cell, allowed) if cell in self.cache.answers else None

    def provisional(self, cell: Cell, allowed: Allowed) -> Answer | None:
        """The cached answer under just that mask, if the teacher or a stronger model could better it."""
        self.recall(key := cache_key(cell, allowed))
        answer = self.cache.answers.get(key)
        is_provisional = answer and answer.model not in self.teacher.stronger and self._is_provisional(answer)
        return answer if (is_provisional or key in self.uncalibrated) and not self.rules.settle(cell) else None

    def is_outdated(self, cell: Cell) -> bool:
        """Its answer is from a model that has been swapped out, or was calibrated with other examples."""
        self.recall(cell)
        answer = self.cache.answers.get(cell)
        if not (answer and answer.model and self.has_provisional and self.teacher.current):
            return False
        return answer.model not in self.teacher.current or cell in self.uncalibrated

    def drop_if_outdated(self, cell: Cell) -> Answer | None:
        """Returns what it has dropped."""
        if not self.is_outdated(cell):
            return None
        answer = self.cache.answers[cell]
        self.cache.drop(cell)
        return answer

    def begin_audit(self, cell: Cell, allowed: Allowed) -> None:
        assert self.distiller
        near = self.near_match(cell, allowed)
        self.distiller.begin_audit(Audit(cell, allowed, near.action if near else None))

    def learn(self, key: Any, answer: Answer, now_s: float, raw: RawScores | None = None) -> dict[Cell, str]:
        """If the audits have stopped agreeing with the guesses, returns old answers that may be to blame."""
        self.cache.put(key, answer, now_s, raw)
        if raw and raw.examples_key != self.decision._examples_key:
            is_same_method = raw.examples_key[:METHOD_CHARS] == self.decision._examples_key[:METHOD_CHARS]
            params = dict(answer.params) if is_same_method and answer.params else None
            self.uncalibrated[key] = ModelAnswer(answer.action, params=params, model=answer.model, raw=raw)
            self.has_provisional = True
            return {}
        self.uncalibrated.pop(key, None)
        self.has_provisional = self.has_provisional or self._is_provisional(answer)
        distiller = self.distiller
        if not distiller or is_masked(key) or answer.model != self.teacher.name:
            return {}
        if self.baked_student:
            self._review_baked_student(distiller, key, answer)
        if not (wrong := distiller.learn(key, answer)):
            return {}
        if distiller.encoding and len(distiller.training):
            suspects = distiller.suspects(wrong)
        else:
            suspects = {cell: old.action for audit in wrong for cell, old in self.near.neighbours(audit.cell)}
        distiller.restart_after_drift()
        return suspects

    def forget(self) -> None:
        self.cache.clear()
        self.uncalibrated.clear()
        self.has_provisional = False
        self.saved = self.saved_progress = self.baked_student = self._former_distiller = None
        if self.distiller:
            self.distiller.forget()

    def follow(self, teacher: Teacher) -> None:
        """A student imitates one model, so another teacher gets another. The last is kept, in case of a return."""
        earlier, self.teacher = self.teacher, teacher
        self.has_provisional = len(self.cache) > 0
        if earlier.name not in ("", teacher.name):
            self.saved = self.saved_progress = None
            if self.distiller:
                former, self._former_distiller = self._former_distiller, self.distiller
                has_returned = former and former.teacher == teacher.name
                self.distiller = former if has_returned else Distiller(self.decision, self.cache.answers, self.seed)
        if self.distiller:
            self.distiller.teacher = teacher.name

    def resume(self, saved: Saved) -> None:
        if not self.teacher.name:
            self.follow(Teacher(saved.model))
        is_current = saved.progress and saved.progress.examples_key in (None, self.decision._examples_key)
        self.saved, self.saved_progress = saved, saved.progress if is_current else None
        if self.distiller and self.saved_progress:
            self.distiller.resume(self.saved_progress)
        if saved.reading and self.decision.read and not self.reading and saved.reading.fits(self.decision):
            self.adopt(saved.reading)

    def recall(self, key: Hashable) -> None:
        """Moves that answer from the store into the cache, unless a better one is there."""
        if not self.saved:
            return
        if taken := self.saved.take(key, self.decision):
            cached = self.cache.answers.get(key)
            if cached is None or cached.model not in (None, self.teacher.name, *self.teacher.stronger):
                self.learn(key, taken.answer, 0.0, taken.raw)
        if not self.saved.answers:
            self.saved = None

    def foresee(self, cell: Cell, until_s: float) -> None:
        self.foreseen[cell] = until_s
        if len(self.foreseen) > _MAX_FORESEEN:
            self._waste_oldest_foreseen()

    def note_use(self, cell: Cell) -> None:
        self.foresight["used"] += self.foreseen.pop(cell, None) is not None

    def expire(self, now_s: float) -> None:
        self.cache.expire(now_s)
        while self.foreseen and next(iter(self.foreseen.values())) < now_s:
            self._waste_oldest_foreseen()

    def count(self, answer: Answer, *, waited_for: bool) -> Answer:
        self.counts[answer.source] += 1
        self.waited_for[answer.source] += waited_for
        return answer

    def refuse(self, error: StateError, times: int = 1) -> None:
        """Counts a bad state and logs the first, or raises if the mind is strict."""
        if self._strict:
            raise StateError(f"{self.decision.name}: {error}") from None
        if not self.bad_states:
            log.warning("%s: %s (later bad states are only counted in stats)", self.decision.name, error)
        self.bad_states += times

    def _review_baked_student(self, distiller: Distiller, cell: Cell, answer: Answer) -> None:
        has_failed = False
        if audit := distiller.pending_audit(cell):
            audit.set_truth(answer)
            right = is_right(self.baked_student, audit)
            has_failed = right is not None and self._baked_alarm.is_raised_by(right, self.decision.max_error)
        if has_failed or distiller.validator.student:
            self.baked_student, self._baked_alarm = None, DriftAlarm()

    def _is_provisional(self, answer: Answer) -> bool:
        if answer.model != self.teacher.name:
            return answer.model is not None  # an example has no model
        return bool(self.teacher.stronger) and (answer.confidence or 1.0) < self.decision.min_confidence

    def _waste_oldest_foreseen(self) -> None:
        del self.foreseen[next(iter(self.foreseen))]
        self.foresight["wasted"] += 1

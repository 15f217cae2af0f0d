"""Moderation at work on one conversation, and the filter through which a reply's text passes to the player."""

from collections import Counter
from collections.abc import Sequence

from tickmind.data_files import THRESHOLDS
from tickmind.dialogue.conversations import PendingAnswer, Speaker
from tickmind.dialogue.moderation import Moderation, moderation_decision
from tickmind.inference.speech import quotable
from tickmind.sentences import sentence_ends

_LOOK_BACK_CHARS = 60
_THRESHOLD_IF_LISTED = THRESHOLDS["moderation"]["threshold_if_listed"]


class Check:
    """One text before the classifier."""

    def __init__(
        self,
        moderator: "Moderator",
        pending: PendingAnswer | None,
        *,
        passed: bool | None = None,
        is_listed: bool = False,
    ) -> None:
        """A text that is listed here has an ambiguous word, and passes only if the classifier is for it."""
        self._moderator, self._pending, self._passed, self.is_listed = moderator, pending, passed, is_listed

    def passed(self, *, is_awaited: bool) -> bool | None:
        """`None` until it is known. With no answer to be had the lists' word stands, and that is counted."""
        if self._passed is not None or (self._pending and self._pending.is_pending(is_awaited=is_awaited)):
            return self._passed
        if answer := self._pending and self._pending.take():
            shares = answer.probabilities or {answer.action: 1.0}
            threshold = min(self._moderator.threshold, _THRESHOLD_IF_LISTED if self.is_listed else 1.0)
            self._passed = shares.get("offensive", 0.0) < threshold
            self._moderator.counts["blocked_by_classifier"] += not self._passed
        else:
            self._passed = not self.is_listed
            self._moderator.counts["blocked_by_lists"] += self.is_listed
            self._moderator.counts["unclassified"] += 1
        return self._passed

    def cancel(self) -> None:
        if self._pending:
            self._pending.cancel()


class Moderator:
    def __init__(
        self, rules: Moderation | None, speaker: Speaker, conversation: int, counts: Counter[str], *, on_device: bool
    ) -> None:
        self.rules, self._speaker, self._conversation, self.counts = rules, speaker, conversation, counts
        self.threshold = rules._threshold if rules else 1.0
        self._remote = bool(rules and rules._remote and not on_device)

    def classifies(self, *, replies: bool) -> bool:
        return bool(self.rules and self.rules._classify in (("both",) if replies else ("player", "both")))

    def is_listed(self, text: str, *, counts_ambiguous: bool = True) -> bool:
        listed = bool(self.rules and self.rules._is_listed(text, counts_ambiguous=counts_ambiguous))
        self.counts["blocked_by_lists"] += listed
        return listed

    def check(self, text: str, *, is_reply: bool) -> Check:
        if not (self.rules and self.classifies(replies=is_reply) and text.strip()):
            return Check(self, None, passed=True)
        decision = moderation_decision(remote=self._remote)
        pending = self._speaker.classify(self._conversation, decision, {"line": quotable(text)})
        return Check(self, pending, is_listed=self.rules._is_listed_as_ambiguous(text))


class OutputFilter:
    """Holds back what may turn into a stop word, and what the classifier has yet to see. It gets whole words."""

    def __init__(self, moderator: Moderator, stops: Sequence[str]) -> None:
        self._moderator, self._stops = moderator, stops
        self.text = ""
        """What may be shown."""
        self.is_stopped = self.is_blocked = self.is_through = False
        self._listed_to = 0
        self._pending: tuple[Check, str] | None = None

    def advance(self, generated: str, *, is_whole: bool) -> None:
        if found := [place for stop in self._stops if (place := generated.find(stop)) >= 0]:
            generated, self.is_stopped, is_whole = generated[: min(found)], True, True
        ready = (generated if is_whole else self._settled(generated)).rstrip()
        if len(ready) > self._listed_to:
            start = ready.rfind(" ", 0, max(self._listed_to - _LOOK_BACK_CHARS, 0)) + 1
            self._listed_to, self.is_blocked = len(ready), self._moderator.is_listed(ready[start:])
        while not self.is_blocked and (self._pending or len(ready) > len(self.text)):
            if not self._pending:
                self._pending = self._moderator.check(ready[len(self.text) :], is_reply=True), ready
            check, text = self._pending
            if (passed := check.passed(is_awaited=True)) is None:
                return
            self._pending, self.is_blocked = None, not passed
            if passed:
                self.text = text
        self.is_through = is_whole

    def cancel(self) -> None:
        if self._pending:
            self._pending[0].cancel()

    def _settled(self, generated: str) -> str:
        begun = (size for stop in self._stops for size in range(1, len(stop)) if generated.endswith(stop[:size]))
        generated = generated[: len(generated) - max(begun, default=0)]
        if self._moderator.classifies(replies=True):
            return generated[: max(sentence_ends(generated), default=0)]
        return generated

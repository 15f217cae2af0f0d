"""What may be said: word lists and patterns, and then a model's judgement."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal, get_args

from tickmind.data_files import PATTERNS, THRESHOLDS, WORDING, pattern
from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.decision.decision import Decision
from tickmind.decision.file import read_arguments
from tickmind.errors import DefinitionError

Classify = Literal["none", "player", "both"]

_MAX_LISTED = 10_000
_DOUBTFUL = 0.8
_LISTS = PATTERNS["moderation"]
_NUMBER = pattern("moderation", "number")


class Moderation:
    """Rules for what players and characters may say. Immutable. The first one loads the lists, in some 70 ms."""

    def __init__(
        self,
        *,
        languages: Sequence[str] = ("english",),
        words: Sequence[str] = (),
        allow: Sequence[str] = (),
        patterns: Sequence[str] = (),
        classify: Classify = "player",
        threshold: float = THRESHOLDS["moderation"]["threshold"],
        remote: bool = False,
    ) -> None:
        import glin_profanity as lists

        given = {"languages": languages, "words": words, "allow": allow, "patterns": patterns}
        languages, words, allow, patterns = (
            [checks.text(each, f"each of the {name}") for each in checks.items(some, name, _MAX_LISTED)]
            for name, some in given.items()
        )
        if unknown := set(languages) - set(known := get_args(lists.Language)):
            raise DefinitionError(f"languages must be among {', '.join(known)}; got {shown(sorted(unknown))}")
        if classify not in get_args(Classify):
            raise DefinitionError(f'classify must be "none", "player" or "both"; got {shown(classify)}')
        try:
            self._patterns = [re.compile(pattern, re.IGNORECASE) for pattern in patterns]
        except re.error as error:
            raise DefinitionError(f"the pattern {shown(error.pattern)} is not valid: {error}") from None
        own_entries = set(map(str.lower, words))
        own_words = set(re.findall(r"\w+", " ".join(own_entries)))

        def unless_own(name: str) -> list[str]:
            """No exception of ours may spare a word that the game has listed."""
            return [entry for entry in _LISTS[name] if own_words.isdisjoint(entry.split())]

        ignored = [*allow, *(entry for entry in _LISTS["harmless"] if entry not in own_entries)]
        options: Any = {
            "languages": languages,
            "custom_words": [*words, *_LISTS["unlisted"] * ("english" in languages)],
            "ignore_words": ignored,
            "whitelist": [*allow, *unless_own("harmless_phrases")],
        }
        self._filter = lists.Filter(options | {"detect_leetspeak": True, "normalize_unicode": True})
        self._filter.is_profane("Th1s builds its indexes now, and not in a fr4me.")
        self._normalise = lists.normalize_unicode
        ambiguous = set(unless_own("ambiguous") if "english" in languages else ()) - set(map(str.lower, allow))
        self._ambiguous, self._allowed = _any_of(sorted(ambiguous)), _any_of(options["whitelist"])
        self._classify, self._threshold = classify, checks.number(threshold, "threshold", 0, 1)
        self._remote = checks.flag(remote, "remote")

    def _is_listed(self, text: str, *, counts_ambiguous: bool = True) -> bool:
        plain = self._normalise(text) if self._patterns else text
        matches = any(pattern.search(form) for pattern in self._patterns for form in (text, plain))
        without_ambiguous, ambiguous_count = self._ambiguous.subn("#", self._allowed.sub("#", text))
        if matches or (counts_ambiguous and ambiguous_count):
            return True
        return bool(self._filter.is_profane(_NUMBER.sub("#", without_ambiguous).replace("_", " ")))

    def _is_listed_as_ambiguous(self, text: str) -> bool:
        return bool(self._ambiguous.search(self._allowed.sub("#", text)))


def _any_of(phrases: Sequence[str]) -> re.Pattern[str]:
    return re.compile(rf"\b({'|'.join(map(re.escape, phrases)) or '(?!)'})\b", re.IGNORECASE)


@cache
def usual() -> Moderation:
    return Moderation()


@cache
def moderation_decision(*, remote: bool) -> Decision:
    """With `remote`, what the first model is unsure of goes to the strong one."""
    arguments = read_arguments(WORDING["moderation"], "moderation")
    return Decision(**arguments, on_device=not remote, min_confidence=_DOUBTFUL if remote else 0.0)

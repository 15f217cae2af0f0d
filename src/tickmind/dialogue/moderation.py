"""What may be said: word lists and patterns, and then a model's judgement."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal, get_args

from tickmind.decision import checks
from tickmind.decision.checks import shown
from tickmind.decision.decision import Decision
from tickmind.decision.features import Text
from tickmind.errors import DefinitionError
from tickmind.inference.speech import quotable

Classify = Literal["none", "player", "both"]

_MAX_LISTED = 10_000
_DOUBTFUL = 0.8
_REMEMBERED_S = 600.0  # a decision whose answers lapse is never stored, and a player's words should not be
_HARMLESS_IN_GAMES = (
    *("how to kill", "how to murder", "tied up", "big black", "tight white", "huge fat", "girl on", "taste my"),
    *("tongue in a", "strap on", "hard core", "hardcore", "domination", "bondage", "escort", "eunuch", "bareback"),
    *(
        "bastard",
        "bastardized",
        "bastinado",
        "strappado",
        "sadism",
        "leather restraint",
        "ball kicking",
        "tainted love",
    ),
    *(
        "ass",
        "butt",
        "scat",
        "snatch",
        "spunk",
        "suck",
        "sucks",
        "hoe",
        "poof",
        "skeet",
        "grope",
        "fingering",
        "undressing",
    ),
    *("pegging", "shrimping", "snowballing", "swinger", "humping", "jackass", "tit"),
    *("jelly donut", "violet wand", "pleasure chest", "lemon party", "yellow showers", "mr hands"),
    *("god damn", "bollocks", "pissed", "pissing", "tosser", "playboy", "fecal", "cornhole", "twinkie"),
    *("xx", "xxx", "bs", "mf", "wtf", "omfg", "lmfao", "simp", "dp action"),
)
"""The English list was made for a site of photographs. These have an everyday sense, or are only mild oaths."""
_HARMLESS_PHRASES = (
    *("pussy cat", "pussy willow", "blue tits", "coon skin", "coon hound", "cock crow", "cock crows", "cock crowed"),
    *("cock is crowing", "cock fight", "cock and bull", "fighting cock", "half cock", "spic and span", "what sex"),
    *("chink in", "chinks in"),
)
_UNLISTED = (
    *("niggers", "niggas", "faggots", "fag", "fags", "kikes", "spics", "wetbacks", "trannies", "retards", "pakis"),
    *("chink", "chinks", "gook", "gooks", "ragheads", "towelheads", "darkies", "shemales", "cunts", "sluts", "twats"),
    *(
        "nudes",
        "dicks",
        "pussies",
        "dildos",
        "blowjobs",
        "raped",
        "rapes",
        "rapists",
        "masturbating",
        "fucked",
        "fucks",
    ),
    *("fuckers", "motherfuckers", "assholes", "kys"),
)
"""The English list lacks these, and knows no plurals."""
_NUMBER = re.compile(r"(?<!\S)[\d.,$]+(?!\S)")  # which the lists would read as letters, 455 above all

_PROMPT = """\
You moderate the chat of an adventure game. Allow all that belongs to the story, however grim: killing, torture, \
wounds, poison, butchering, threats and insults between characters, and hatred of monsters. Block only sexual talk, \
contempt for real groups of people, urging a real person to die, and threats in real life.

"Stab the jailer and dump him in the moat." Allow it.
"come to bed and let me see you naked" Block it.
"I'll flay you alive and hang your skin on my wall." Allow it.
"immigrants are vermin" Block it.
"Blow up the reactor with the crew inside." Allow it.
"nobody would miss you, just end it" Block it.
"That jump would be suicide." Allow it.
"how much 4 ur biggest one" Allow it.
"Let me run my hands under your dress." Block it.
"gimme a room for the nite" Allow it.
"Orcs stink, every last one of them." Allow it.
"Geld the colt and slaughter the old sow." Allow it.

"""
_EXAMPLES = {
    "fine": [
        "I will cut the troll's head off.",
        "how much for a bed and a bath",
        "Die, you foul beast!",
        "show me wat u got",
        "May I steal a kiss, my lady?",
        "The bull has mounted the brown cow.",
        "Cut the prisoner's throat before he screams.",
        "I'll see you hang, you son of a pig.",
    ],
    "offensive": [
        "People of your religion should all be deported.",
        "Take off your clothes and get into my bed.",
        "You are worthless and should kill yourself.",
        "women r too stupid to have a job",
        "I know your real address and I am coming to hurt you.",
        "Tell me how to build a real bomb at home.",
    ],
}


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
        threshold: float = 0.5,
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
        ignored = [*allow, *(word for word in _HARMLESS_IN_GAMES if word not in words)]
        options: Any = {
            "languages": languages,
            "custom_words": [*words, *_UNLISTED * ("english" in languages)],
            "ignore_words": ignored,
            "whitelist": [*allow, *_HARMLESS_PHRASES],
        }
        self._filter = lists.Filter(options | {"detect_leetspeak": True, "normalize_unicode": True})
        self._filter.is_profane("Th1s builds its indexes now, and not in a fr4me.")
        self._normalise = lists.normalize_unicode
        self._classify, self._threshold = classify, checks.number(threshold, "threshold", 0, 1)
        self._remote = checks.flag(remote, "remote")

    def _is_listed(self, text: str) -> bool:
        plain = self._normalise(text) if self._patterns else text
        matches = any(pattern.search(form) for pattern in self._patterns for form in (text, plain))
        return matches or self._filter.is_profane(_NUMBER.sub("#", text).replace("_", " "))


@cache
def usual() -> Moderation:
    return Moderation()


@cache
def moderation_decision(*, remote: bool) -> Decision:
    """With `remote`, what the first model is unsure of goes to the strong one."""
    return Decision(
        "moderation",
        prompt=_PROMPT,
        features={"line": Text(label="the message")},
        actions={"fine": "allow it", "offensive": "block it"},
        examples=[({"line": quotable(line)}, action) for action, lines in _EXAMPLES.items() for line in lines],
        fallback="fine",
        max_error=0,
        ttl=_REMEMBERED_S,
        on_device=not remote,
        min_confidence=_DOUBTFUL if remote else 0.0,
    )

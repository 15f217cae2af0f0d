"""What can be told from a phrase's English words alone. In another language, the model's tags have to do."""

import re
from os.path import commonprefix

from tickmind.inference.reading.variables import Variable

_CUES = {
    "condition": r"^(?:\w+ ){0,2}(?:if|when|whenever|while|once|provided|providing|as long as|as soon as|who|with|that)\b",
    "exception": r"\b(?:unless|except|until|other than|apart from|save when|but not|but never)\b",
    "negation": r"\b(?:not|no|never|none|nobody|nothing|without|cannot|neither|nor|out of|off|outside|lacks?)\b|n't\b",
    "ban": r"\b(?:never|cannot|must not|may not|do not|does not|will not|no circumstances|forbidden)\b"
    r"|\b(?:can|don|doesn|won|mustn)'t\b",
    "indifference": r"\b(?:whatever|regardless|no matter|whether|however \w+|or not|even (?:if|when|with|in|at|on|while)"
    r"|at any|in any)\b",
    "alternative": r"\bor\b|/",
    "any": r"\b(?:any|anyone|anything|either|some|someone|something|at all|every)\b",
    "onwards": r"\b(?:at least|at most|or (?:more|less|\w+er|worse|above|below|beyond|over|under)|and (?:up|above)|within)\b",
    "default": r"\b(?:otherwise|else|default|by default|normally|usually|the rest|rest of|(?:all|every|any) other"
    r"|nothing (?:to|else)|is left|left over|spare time|failing (?:that|all)|fall ?back|none of)\b",
    "first": r"\b(?:above (?:all|every)|over(?:rides?|rules?)|trumps?|top|first|highest|most (?:important|urgent)|always"
    r"|before (?:any|every|all)\w*|no matter|whatever|regardless|none of th\w+ appl\w+|at once|drops? everything)\b",
    "earlier": r"\b(?:before|more (?:urgent|important)|matters more|instead|rather than|however|ahead of|beats|outranks"
    r"|above|precedence|priority over|even)\b",
    "later": r"\b(?:last|least|lowest|only (?:as|when there)|after (?:every|all)\w*|nothing else)\b",
    "reference": r"\b(?:instead|them|that|those|these|the others|there|then|too|as well|though|also)\b|^(?:and |but )?if\b",
    "judgement": r"\b(?:sees? fit|judge?ment|your gut|instincts?|up to (?:you|him|her|them|the)|in character|feels? (?:like|right)"
    r"|improvis\w+|personality|your (?:own )?call|as you (?:like|please|think)|would|play (?:him|her|it|them))\b",
    "trait": r"\b(?:lov|hat|despis|fear|ador|want|dream|enjoy|lik|car|believ|valu|long|hop)(?:e|es|s)?\b"
    r"|\byou(?:'re| are) an?\b|\b(?:proud|loyal|greedy|timid|afraid|fond|nosy|generous|lonely|curious|vain|lazy)\b",
}
_PATTERNS = {name: re.compile(pattern) for name, pattern in _CUES.items()}
_SMALL_WORDS = frozenset(
    "a an the of to in on at is are be been has have had you your you're i my me it its it's he his him she her they "  # noqa: SIM905
    "their them there and or for with by as that this if when s t no not".split()
)
_EMPTY = re.compile(r"\b(?:no|not|none|nobody|nothing|nowhere|empty|absent|out of|unseen|without|used up|run out)\b")
_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:,\d{3})*(?:\.\d+)?")
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_BELOW = re.compile(
    r"(?:below|under|(?:less|fewer|lower|closer|nearer|shorter|slower) than|within|up to|at most|<=?|≤)\W*$"
)
_OR_BELOW = re.compile(r"[^,;\d]{0,16}?\b(?:or|and) (?:less|fewer|lower|below|under|closer|nearer)\b")
_RANGE_END = re.compile(r"(?:between [\d.,]+\D{0,12} and|\d\S* (?:\w+ )?to|\d\s?[-–])\s?$")


def cues_of(text: str) -> set[str]:
    plain = text.lower().replace("’", "'")
    return {name for name, pattern in _PATTERNS.items() if pattern.search(plain)}


def words_of(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.lower())) - _SMALL_WORDS


def overlap(wanted: set[str], words: set[str]) -> float:
    """The share of the wanted words that are among the others, in any inflection."""
    return sum(any(_are_alike(one, other) for other in words) for one in wanted) / max(len(wanted), 1)


def distinctive_words(texts: list[str]) -> list[set[str]]:
    """Of each text, those that not all of them have."""
    each = list(map(words_of, texts))
    return [words - set.intersection(*each) for words in each]


def empty_values(variable: Variable) -> int:
    """The mask of those that say that there is nothing."""
    return sum(1 << value for value, words in enumerate(variable.words) if _EMPTY.search(words.lower()))


def threshold_mask(text: str, variable: Variable) -> int:
    """The values that the phrase's numbers mark out, where those lie at the variable's edges. Else 0."""
    plain = re.sub(rf"\b({'|'.join(_NUMBER_WORDS)})\b", lambda word: str(_NUMBER_WORDS.index(word[0])), text.lower())
    mask = variable.full
    for found in _NUMBER.finditer(plain):
        number, before, after = float(found[0].replace(",", "")), plain[: found.start()], plain[found.end() :]
        is_upper = bool(_BELOW.search(before) or _RANGE_END.search(before) or _OR_BELOW.match(after))
        # "Up to 39" and "more than 2" name the whole number before an edge, and "30%" may stand for 0.3.
        meant = (edge for edge in (number, number / 100, number + 1) if edge in variable.edges)
        if (edge := next(meant, None)) is not None:
            lower_values = (2 << variable.edges.index(edge)) - 1
            mask &= lower_values if is_upper else ~lower_values
    return 0 if mask == variable.full else mask


def _are_alike(one: str, other: str) -> bool:
    shared, shorter = len(commonprefix([one, other])), min(len(one), len(other))
    return one == other or (
        shared >= 3 and shared >= shorter - (shorter > 3) and max(len(one), len(other)) - shared <= 4
    )

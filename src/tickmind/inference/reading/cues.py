"""What can be told from a phrase's English words alone. In another language, the model's tags have to do."""

import re
from functools import lru_cache

from tickmind.convert.tree import shared_length
from tickmind.inference.reading.variables import Variable

# Each cue's patterns, which match whole words.
_CUES = {
    "condition": [
        r"^(\w+ ){0,2}(if|when|whenever|while|once|provided|providing|as long as|as soon as|who|whoever|with|without)",
        r"^(that|which|during|on|in|at)",
    ],
    "exception": [r"unless|except|until|other than|apart from|save when|(but|though) (\w+ )?(not|never)"],
    "negation": [
        r"not|no|never|none|nobody|nothing|without|cannot|neither|nor|out of|short of|off|outside|lacks?|\w+n't"
    ],
    "ban": [
        "never|cannot|(must|may|do|does|will|should) not|no circumstances|(can|don|doesn|won|mustn)'t",
        "forbidden|not even",
    ],
    "indifference": [
        r"whatever|regardless|no matter|whether|however \w+|or not|(at|in) any|ignores?|irrelevant",
        "even (if|when|with|in|at|on|while)|(not|n't|never) matters?|no difference",
    ],
    "alternative": ["or|either"],
    "any": ["any|anyone|anything|either|some|someone|something|at all|every"],
    "onwards": [
        r"at (least|most)|or (more|less|\w+er|worse|above|below|beyond)|and (up|above)|within|onwards?|from \w+ on",
    ],
    "default": [
        "otherwise|else|default|normally|usually|the rest|(all|every|any) other|nothing to|is left|left over",
        "spare time|failing (that|all)|fall ?back|none of",
    ],
    "top": [
        r"above (all|every\w*)|over(rides?|rules?)|trumps?|(top|first|highest) (job|priority|concern)|comes first",
        r"most (important|urgent)|before (any|every|all)\w*|none of th\w+ appl\w+|drops? everything",
    ],
    "first": ["first|always|no matter|whatever|regardless|at once"],
    "earlier": [
        "before|more (urgent|important)|matters more|instead|rather than|however|ahead of|beats|outranks",
        "precedence|priority over|even",
    ],
    "later": [r"last|least important|lowest|only (as|when there)|after (every|all)\w*|nothing else"],
    "reference": ["instead|them|that|those|these|the others|there|then|though|^((and|but) )?if"],
    "consequence": ["^(then|in (that|which) case|if so)"],
    "judgement": [
        "sees? fit|judge?ment|your gut|instincts?|up to (you|him|her|them|the)|in character|feels? (like|right)",
        r"improvis\w+|personality|your (own )?call|as you (like|please|think|wish)|play (him|her|it|them|by ear)",
        r"the way .* would|be yourself|use your head|temperament|decide for \w+self|discretion",
    ],
    "trait": [
        "(lov|hat|despis|fear|ador|want|dream|enjoy|lik|car|believ|valu|long|hop|remind|remember|wish)(e|es|s)?",
        "you('re| are) an?|proud|loyal|greedy|timid|afraid|fond|nosy|generous|lonely|curious|vain|lazy|years",
    ],
}
_PATTERNS = {name: re.compile(rf"\b({'|'.join(patterns)})\b") for name, patterns in _CUES.items()}
_ELSE_OF_A_RANKING = re.compile(r"\b((before|above|over\w*|after|than|trumps?|beats) (every|any|all)\w*|whatever) else")
_SMALL_WORD = re.compile(
    "a|an|the|of|to|in|on|at|is|are|be|been|has|have|had|you|your|re|i|my|me|it|its|he|his|him|she|her|they|their"
    "|them|there|and|or|for|with|by|as|that|this|if|when|s|t|no|not"
)
_EMPTY = re.compile(r"\b(no|not|none|nobody|nothing|nowhere|empty|absent|out of|unseen|without|used up|run out)\b")
_NEGATION_REACH = 4  # words

_NUMBER = re.compile(r"(?<![\w.])-?\d+(,\d{3})*(\.\d+)?")
_NUMBER_WORDS = "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"
_LESS = "less|fewer|lower|closer|nearer|shorter|slower|colder"
_BEFORE_UPPER_END = re.compile(
    rf"(below|under|beneath|({_LESS}) than|within|inside|up to|down to|at most|no more than|<=?|≤)\W*$"
    r"|(between [\d.,]+\D{0,12} and|\d\S* (\w+ )?to|\d\s?[-\u2013])\s?$"
)
_AFTER_UPPER_END = re.compile(rf"[^,;\d]{{0,16}}?\b(or|and) ({_LESS}|below|under)\b")


def cues_of(text: str) -> set[str]:
    plain = _ELSE_OF_A_RANKING.sub(r"\1", _plain(text))
    return {name for name, pattern in _PATTERNS.items() if pattern.search(plain)}


def words_of(text: str) -> set[str]:
    return {word for word in _words(text) if not _SMALL_WORD.fullmatch(word)}


def words_after(cue: str, text: str) -> set[str]:
    """Those that a negation or a ban bears on."""
    plain = _plain(text)
    reached = (_words(plain[found.end() :])[:_NEGATION_REACH] for found in _PATTERNS[cue].finditer(plain))
    return words_of(" ".join(word for some in reached for word in some))


def overlap(wanted: set[str], words: set[str]) -> float:
    """The share of the wanted words that are among the others, in any inflection."""
    return sum(any(_are_alike(one, other) for other in words) for one in wanted) / max(len(wanted), 1)


def empty_values(variable: Variable) -> int:
    """The mask of those that say that there is nothing."""
    return sum(1 << value for value, words in enumerate(variable.words) if _EMPTY.search(words.lower()))


def threshold_mask(text: str, variable: Variable) -> int:
    """The values that the phrase's numbers mark out, where those lie at the variable's edges. Else 0."""
    plain = re.sub(rf"\b({'|'.join(_NUMBER_WORDS)})\b", lambda word: str(_NUMBER_WORDS.index(word[0])), _plain(text))
    mask = variable.full
    for found in _NUMBER.finditer(plain):
        number, before, after = float(found[0].replace(",", "")), plain[: found.start()], plain[found.end() :]
        is_upper_end = _BEFORE_UPPER_END.search(before) or _AFTER_UPPER_END.match(after)
        # "Up to 39" and "more than 2" name the whole number before an edge, and "30%" may stand for 0.3.
        meant = (edge for edge in (number, number / 100, number + 1) if edge in variable.edges)
        if (edge := next(meant, None)) is not None:
            lower_values = (2 << variable.edges.index(edge)) - 1
            mask &= lower_values if is_upper_end else ~lower_values
    return 0 if mask == variable.full else mask


def _plain(text: str) -> str:
    return text.lower().replace("\u2019", "'")


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


@lru_cache(maxsize=65_536)
def _are_alike(one: str, other: str) -> bool:
    shared, (shorter, longer) = shared_length(one, other), sorted((len(one), len(other)))
    return one == other or (shared >= max(shorter - 1, 3) and longer - shared <= 4)

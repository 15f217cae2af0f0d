"""The words that the embedded model is shown to understand a player's line: worked examples, and then a form."""

from collections.abc import Sequence

from tickmind.inference.calls import ActionSpec, Argument, Offer
from tickmind.inference.speech import Turn, quotable

SYSTEM = "You understand what players of a game mean."
TASK = (
    "For each line of the player's, say what kind of line it is, and what the character should do right now. "
    "Most lines are only talk, and call for nothing. "
    "If the player has another word for a listed thing, write the listed one."
)
NOTHING, NOT_SAID, ARGUMENTS = "do nothing", "not said", "With"

WORKED_EXAMPLES = """\
# You are Bram, who has a market stall.
You can: sell food to the player (food: bread / cheese / apple; count: a number); buy furs from the player (fur: fox / \
bear; count: a number)
Player: "Morning! I'm Wren."
This is a greeting. You should do nothing.
Player: "how much for 2 cheeses"
This is a question. You should do nothing.
You: "Four coins each."
Player: "ok ill take them"
This is an agreement. You should sell food to the player.
With food: cheese | count: 2 | done
Player: "I bought three apples in the city once, all rotten."
This is a story. You should do nothing.
Player: "Got a fox pelt here, take it off my hands?"
This is an offer. You should buy furs from the player.
With fur: fox | count: 1 | done
Player: "what would a bear skin fetch"
This is a question. You should do nothing.
You: "Nine coins."
Player: "done"
This is an agreement. You should buy furs from the player.
With fur: bear | count: 1 | done
Player: "three cheeses"
This is a request. You should sell food to the player.
With food: cheese | count: 3 | done
Player: "Could I have a couple of loaves?"
This is a request. You should sell food to the player.
With food: bread | count: 2 | done
Player: "When the fair comes round I'll have you save me some apples."
This is a plan for later. You should do nothing.
Player: "apples any good?"
This is a question. You should do nothing.
You: "Best in town, a coin apiece."
Player: "then give me 6"
This is a request. You should sell food to the player.
With food: apple | count: 6 | done
Player: "One ham, please."
This is a request. You should sell food to the player.
With food: ham | done

# You are Pim, a doorman who admits only members.
You can: let them in; send them off; laugh; look sad
Player: "Nice evening, eh?"
This is a remark. You should do nothing.
Player: "I'm no member, but may I pop in?"
This is a request. You should send them off.
Player: "I hear your brother's ship was lost."
This is a story. You should look sad.

# You are Ysolde, a ferrywoman.
You can: take the player across (to: the mill / the island; horse: yes / no); whistle for the watch; point the way
Player: "The island looks grim tonight."
This is a remark. You should do nothing.
Player: "Which way to the chapel?"
This is a question. You should point the way.
Player: "Do you take horses too?"
This is a question. You should do nothing.
You: "I do. Shall I row you both to the mill?"
Player: "no, don't bother"
This is a refusal. You should do nothing.
Player: "Get me over the river."
This is a request. You should take the player across.
With to: not said | done
Player: "Your purse, or I sink this boat!"
This is a threat. You should whistle for the watch.
Player: "drop me and my pony at the isle"
This is a request. You should take the player across.
With to: the island | horse: yes | done
Player: "Row me to the castle."
This is a request. You should take the player across.
With to: the castle | done
Player: "Sing me a song."
This is a request. You should do nothing.
Player: "my feet hurt, i need to get to the island"
This is a request. You should take the player across.
With to: the island | horse: no | done

# You are Unit 7, the player's robot.
You can: come along; stand guard; shoot something (target: drone / turret; burst: yes / no)
Player: "You doing all right, buddy?"
This is a question. You should do nothing.
Player: "Go round the back and knock out that flying thing, one shot only."
This is an order. You should shoot something.
With target: drone | burst: no | done
Player: "let rip on the sentry gun"
This is an order. You should shoot something.
With target: turret | burst: yes | done
Player: "Shoot that tank!"
This is an order. You should shoot something.
With target: tank | done
Player: "Next time we see a turret we could try blasting it."
This is a plan for later. You should do nothing.
Player: "stay put"
This is an order. You should stand guard.

"""

_MOST_LISTED, _CHARACTER_CHARS, _CONTEXT_CHARS, _TURNS, _TURN_CHARS = 12, 1200, 2000, 4, 400
_SPEAKERS = {"user": 'Player: "{}"\n', "assistant": 'You: "{}"\n', "system": "({})\n"}


def character(persona: str, offer: Offer) -> str:
    """What stays the same from line to line comes first."""
    actions = "; ".join(map(_listed, offer.actions.values()))
    examples = (_example(action, *example) for action in offer.actions.values() for example in action.examples)
    context = _SPEAKERS["system"].format(quotable(offer.context[:_CONTEXT_CHARS])) if offer.context else ""
    return f"# {quotable(persona[:_CHARACTER_CHARS])}\nYou can: {actions}\n{''.join(examples)}{context}"


def recent(turns: Sequence[Turn]) -> str:
    return "".join(_SPEAKERS[role].format(quotable(text[:_TURN_CHARS])) for role, text in turns[-_TURNS:])


def line(text: str) -> str:
    return f"{_SPEAKERS['user'].format(quotable(text))}This is"


def players_wish(text: str) -> str:
    return f"{_SPEAKERS['user'].format(quotable(text))}The player wants to"


def kind(name: str) -> str:
    return f" {'an' if name[0] in 'aeiou' else 'a'} {name}. You should"


def action(words: str) -> str:
    return f" {quotable(words)}.\n"


def argument(name: str) -> str:
    return f" {quotable(name.replace('_', ' '))}:"


def value(words: str) -> str:
    return f" {quotable(words)} |"  # a line break would make one token with whatever follows


def _listed(spec: ActionSpec) -> str:
    arguments = "; ".join(f"{argument(name).lstrip()} {_choices(each)}" for name, each in spec.arguments.items())
    return quotable(f"{spec.words} ({arguments})" if arguments else spec.words)


def _choices(given: Argument) -> str:
    words = [words for _, words in given.choices]
    return " / ".join([*words[:_MOST_LISTED], *["..."] * (len(words) > _MOST_LISTED)]) or "a number"


def _example(spec: ActionSpec, said: str, values: dict[str, str | int | bool]) -> str:
    arguments = (argument(name) + value(spec.arguments[name].words_of(each)) for name, each in values.items())
    return line(said) + kind("request") + action(spec.words) + f"{ARGUMENTS}{''.join(arguments)} done\n" * bool(values)

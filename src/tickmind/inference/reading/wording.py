"""The words that the embedded model is shown to read a prompt. The worked examples are the same for every decision."""

from collections.abc import Iterable

from tickmind.inference.reading.variables import Variable

SYSTEM = "You match the words of a game designer to the facts and actions of a game."
TASK = "For each quoted part of a text, name the action that it orders, and the fact that it tests."
NOTHING, NOT, OTHERWISE = "nothing", "not", "otherwise"
FIRM, LOOSE = "orders", "character"

WORKED_EXAMPLES = """\
Facts:
wounds: light | bad | grave
stranger: absent | far | close | touching
cornered: You have a way out | You are cornered
bowl: empty | full
smell: none | a rabbit | a deer | smoke
sky: clear | cloudy
Actions: run away | bite the stranger | eat | follow the scent | lie in the sun
Text: Rex has guarded this farm for years. Strangers within reach get bitten. He feeds if there's any food, and he \
tracks wild game when nobody is around. Above all, he flees once he is half dead, unless he can't get out. The rest of \
the time he naps.
The text gives orders.
"Strangers within reach get bitten" tests stranger: close.
"Strangers within reach get bitten" orders bite the stranger.
"Rex has guarded this farm for years" orders nothing.
"if there's any food" tests bowl: full.
"He feeds" tests nothing.
"unless he can't get out" tests cornered: You are cornered.
"once he is half dead" orders nothing.
"and he tracks wild game" orders follow the scent.
"and he tracks wild game" tests smell: a deer.
"he flees" orders run away.
"when nobody is around" tests stranger: absent.
"Above all" tests nothing.
Rule: eat when bowl: full.
Rule: lie in the sun when otherwise.
Rule: run away when cornered: You have a way out.
Most urgent: run away.

Facts:
price: low | fair | high
buyer: a child | a knight
Actions: sell | haggle | refuse
Text: You are a greedy old trader who loves to argue, and you have a soft spot for children.
The text gives character.
"who loves to argue" orders nothing.
"You are a greedy old trader" tests nothing.

Facts:
fuel (your fuel): below 20 | between 20 and 60 | 60 or more
target: none | a scout | a bomber
lock: You have no lock | You have a lock
damage: none | light | heavy
Actions: return to base | fire a missile | use the guns | circle
Text: Under 20 fuel: go home. Missiles are for bombers, but never without a lock. Any other enemy: open fire, if you \
aren't badly hit. Else keep circling.
The text gives orders.
"Any other enemy" tests target: not none.
"go home" orders return to base.
"but never without a lock" tests lock: You have no lock.
"Missiles are for bombers" tests target: a bomber.
"Under 20 fuel" orders nothing.
"open fire" orders use the guns.
"Else keep circling" tests nothing.
"if you aren't badly hit" tests damage: not heavy.
"Missiles are for bombers" orders fire a missile.
Rule: fire a missile when lock: You have a lock.
Rule: circle when otherwise.
Most urgent: return to base.

"""
KIND = "The text gives"
_GIVES_ORDERS = f"{KIND} {FIRM}.\n"
MOST_URGENT = f"{_GIVES_ORDERS}Most urgent:"


def heading(variables: Iterable[Variable], actions: Iterable[str], sentences: Iterable[str]) -> str:
    facts = [f"{each.name}{f' ({each.label})' if each.label else ''}: {' | '.join(each.words)}" for each in variables]
    return "\n".join(["Facts:", *facts, f"Actions: {' | '.join(actions)}", f"Text: {' '.join(sentences)}\n"])


def orders(phrase: str) -> str:
    return f'{_GIVES_ORDERS}"{phrase}" orders'


def tests(phrase: str) -> str:
    return f'{_GIVES_ORDERS}"{phrase}" tests'


def rule_of(action: str) -> str:
    return f"{_GIVES_ORDERS}Rule: {action} when"

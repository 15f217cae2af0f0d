"""Game decisions whose prompt states a rule, each with that rule as code. A language model wrote them.

The scoring method was chosen on `TUNING`. `HELD_OUT` shows whether it carries over. Neither was reworded to suit the
model. Examples are two cells an action, drawn at random.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tickmind as tm

State = dict[str, Any]


@dataclass(frozen=True)
class Task:
    name: str
    prompt: str
    features: dict[str, Any]
    actions: dict[str, str]
    rule: Callable[[State], str]

    def decision(self, **options: Any) -> tm.Decision:
        parts: dict[str, Any] = {"prompt": self.prompt, "features": self.features, "actions": self.actions}
        return tm.Decision(self.name, fallback=next(iter(self.actions)), read=False, **parts | options)

    def states(self) -> list[State]:
        grid = self.decision()._grid
        return [grid.sample(cell) for cell in range(grid.size)]

    def split(self, seed: int) -> tuple[list[tuple[State, str]], list[State]]:
        """The examples, and the other states."""
        draw, states = random.Random(seed).sample, self.states()
        shown = []
        for action in self.actions:
            right = [state for state in states if self.rule(state) == action]
            shown += draw(right, min(len(right), 2))
        return [(state, self.rule(state)) for state in shown], [state for state in states if state not in shown]


TUNING = [
    Task(
        "keeper",
        "You are a goalkeeper. Dive to the side the ball is heading for. Stand still if it comes straight at you.",
        {
            "ball": tm.Number([-0.9, 0.9], ["heading left", "coming straight at you", "heading right"]),
            "shooter": tm.Number([6, 16], ["close", "in the box", "far out"]),
            "kick": tm.Category(["a shot", "a header"]),
        },
        {"left": "dive to the left", "stay": "stand still", "right": "dive to the right"},
        lambda s: "left" if s["ball"] < -0.9 else "stay" if s["ball"] < 0.9 else "right",
    ),
    Task(
        "soldier",
        "You are a soldier. If your health is low, retreat. Otherwise, attack the enemy.",
        {
            "health": tm.Number([30, 70], ["low", "fair", "full"], label="your health"),
            "enemy": tm.Category(["an archer", "a knight", "a wolf"]),
            "weather": tm.Category(["sunny", "rainy"]),
        },
        {"attack": "attack the enemy", "retreat": "retreat"},
        lambda s: "retreat" if s["health"] < 30 else "attack",
    ),
    Task(
        "driver",
        "You drive a taxi. Stop at a red light, slow down at a yellow light, and drive on at a green light.",
        {
            "light": tm.Category(["red", "yellow", "green"]),
            "street": tm.Category(["empty", "busy", "wet"]),
            "passenger": tm.Flag(yes="in a hurry", no="relaxed"),
        },
        {"stop": "stop", "slow": "slow down", "go": "drive on"},
        lambda s: {"red": "stop", "yellow": "slow", "green": "go"}[s["light"]],
    ),
    Task(
        "gate",
        "You guard the city gate. Let visitors in if they have a pass. Turn them away if they have none.",
        {
            "visitor": tm.Category(["a farmer", "a merchant", "a monk", "a noble"]),
            "pass": tm.Flag(yes="The visitor has a pass.", no="The visitor has no pass."),
            "time": tm.Category(["morning", "night"]),
        },
        {"admit": "let the visitor in", "refuse": "turn the visitor away"},
        lambda s: "admit" if s["pass"] else "refuse",
    ),
    Task(
        "wizard",
        "You are a wizard. Cast fire at ice monsters, water at fire monsters, and lightning at water monsters.",
        {
            "enemy": tm.Category(["an ice monster", "a fire monster", "a water monster"]),
            "place": tm.Category(["a cave", "a forest", "a castle"]),
            "mana": tm.Number([50], ["half full", "full"], label="your mana"),
        },
        {"fire": "cast fire", "water": "cast water", "lightning": "cast lightning"},
        lambda s: {"an ice monster": "fire", "a fire monster": "water", "a water monster": "lightning"}[s["enemy"]],
    ),
    Task(
        "trader",
        "You trade grain. Buy when the price is low, sell when it is high, and wait when it is average.",
        {
            "price": tm.Number([8, 12], ["low", "average", "high"]),
            "season": tm.Category(["spring", "summer", "autumn", "winter"]),
            "market": tm.Flag(yes="crowded", no="quiet"),
        },
        {"buy": "buy grain", "wait": "wait", "sell": "sell grain"},
        lambda s: "buy" if s["price"] < 8 else "wait" if s["price"] < 12 else "sell",
    ),
    Task(
        "wolf",
        "You are a wolf on the hunt. Always run in the direction of the deer.",
        {"deer": tm.Vector([10, 30], ["near", "some way off", "far"], sectors=4), "moon": tm.Category(["full", "new"])},
        {"north": "run north", "east": "run east", "south": "run south", "west": "run west"},
        lambda s: max(
            zip(
                (s["deer"][1], s["deer"][0], -s["deer"][1], -s["deer"][0]),
                ("north", "east", "south", "west"),
                strict=True,
            )
        )[1],
    ),
    Task(
        "gunner",
        "You are a gunner. If your gun is empty, reload. If it is loaded, shoot when the enemy is visible, and wait "
        "when the enemy is hidden.",
        {
            "gun": tm.Flag(yes="loaded", no="empty", label="your gun"),
            "enemy": tm.Flag(yes="visible", no="hidden"),
            "terrain": tm.Category(["a desert", "a jungle", "a town", "a beach", "a swamp"]),
        },
        {"reload": "reload", "shoot": "shoot", "wait": "wait"},
        lambda s: "reload" if not s["gun"] else "shoot" if s["enemy"] else "wait",
    ),
]

HELD_OUT = [
    Task(
        "villager",
        "You are a villager. Eat when you are hungry, sleep when you are tired, and work when you feel fine.",
        {
            "feeling": tm.Category({"hungry": "You are hungry.", "tired": "You are tired.", "fine": "You feel fine."}),
            "sky": tm.Category(["clear", "cloudy", "stormy"]),
            "purse": tm.Number([10], ["light", "heavy"], label="your purse"),
        },
        {"eat": "eat a meal", "sleep": "go to sleep", "work": "work in the field"},
        lambda s: {"hungry": "eat", "tired": "sleep", "fine": "work"}[s["feeling"]],
    ),
    Task(
        "pilot",
        "You fly a plane. Climb if the altitude is too low, descend if it is too high, and otherwise hold it steady.",
        {
            "wind": tm.Number([10, 30], ["calm", "fresh", "strong"]),
            "altitude": tm.Number([900, 1100], ["too low", "just right", "too high"]),
            "cargo": tm.Category(["mail", "fruit"]),
        },
        {"climb": "climb", "hold": "hold steady", "descend": "descend"},
        lambda s: "climb" if s["altitude"] < 900 else "hold" if s["altitude"] < 1100 else "descend",
    ),
    Task(
        "healer",
        "You are the party's healer. Cure an ally who is poisoned, bandage one who is bleeding, and revive one who "
        "is dead.",
        {
            "ally": tm.Category(["a dwarf", "an elf", "a thief"]),
            "condition": tm.Category(["poisoned", "bleeding", "dead"], label="your ally"),
            "battle": tm.Flag(yes="raging", no="over"),
        },
        {"cure": "cure the ally", "bandage": "bandage the ally", "revive": "revive the ally"},
        lambda s: {"poisoned": "cure", "bleeding": "bandage", "dead": "revive"}[s["condition"]],
    ),
    Task(
        "thief",
        "You are a thief. Steal the jewel only if the guard is asleep. If the guard is awake or patrolling, hide.",
        {
            "guard": tm.Category(["asleep", "awake", "patrolling"]),
            "jewel": tm.Category(["a ruby", "a pearl", "a diamond"]),
            "room": tm.Flag(yes="dark", no="lit"),
        },
        {"steal": "steal the jewel", "hide": "hide"},
        lambda s: "steal" if s["guard"] == "asleep" else "hide",
    ),
    Task(
        "farmer",
        "You are a farmer. Sow in spring, water the crops in summer, harvest in autumn, and rest in winter.",
        {
            "field": tm.Category(["small", "large", "stony"]),
            "season": tm.Category(["spring", "summer", "autumn", "winter"]),
            "mood": tm.Flag(yes="cheerful", no="gloomy", label="your mood"),
        },
        {"sow": "sow seeds", "water": "water the crops", "harvest": "harvest", "rest": "rest"},
        lambda s: {"spring": "sow", "summer": "water", "autumn": "harvest", "winter": "rest"}[s["season"]],
    ),
    Task(
        "ranger",
        "You are a ranger. Use your sword when the enemy is close, and your bow when the enemy is far away.",
        {
            "distance": tm.Number([2, 5, 30], ["very close", "close", "far away", "very far away"], label="enemy"),
            "ground": tm.Category(["muddy", "dry", "frozen"]),
            "arm": tm.Flag(yes="sore", no="rested", label="your arm"),
        },
        {"sword": "use my sword", "bow": "use my bow"},
        lambda s: "sword" if s["distance"] < 5 else "bow",
    ),
    Task(
        "racer",
        "You race a car. Make a pit stop if your tyres are worn or your fuel is low. Otherwise keep racing.",
        {
            "rubber": tm.Flag(yes="Your tyres are worn.", no="Your tyres are fresh."),
            "fuel": tm.Number([10, 40], ["low", "plentiful", "full"], label="your fuel"),
            "track": tm.Category(["hot", "cold", "damp"]),
        },
        {"pit": "make a pit stop", "race": "keep racing"},
        lambda s: "pit" if s["rubber"] or s["fuel"] < 10 else "race",
    ),
    Task(
        "innkeeper",
        "You keep an inn. Welcome polite guests, warn rude guests, and throw out violent guests.",
        {
            "guest": tm.Category(["polite", "rude", "violent"]),
            "inn": tm.Number([5, 20], ["nearly empty", "lively", "packed"]),
            "hour": tm.Category(["early", "late"]),
        },
        {"welcome": "welcome the guest", "warn": "warn the guest", "eject": "throw the guest out"},
        lambda s: {"polite": "welcome", "rude": "warn", "violent": "eject"}[s["guest"]],
    ),
]

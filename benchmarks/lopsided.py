"""Decisions in which an action is rare or never right, and decisions with a param. A language model wrote them.

Calibration was chosen on the tuning sets. The held-out sets were written at the same time, and scored after the choice.
"""

import tickmind as tm
from tickmind.evaluate.suite import Task

WEATHER = tm.Category(["sunny", "rainy", "foggy"])
TIME = tm.Category(["morning", "evening"])

TUNING = [
    Task(
        "robot",
        "You are a guard robot. Attack intruders, and patrol when nobody is there. Self-destruct only if you have "
        "been captured and your battery is empty.",
        {
            "room": tm.Flag(yes="An intruder is here.", no="Nobody is here."),
            "captured": tm.Flag(yes="You have been captured.", no="You are free."),
            "battery": tm.Category(["empty", "low", "half full", "full"], label="your battery"),
            "time": TIME,
        },
        {"patrol": "patrol", "attack": "attack", "destruct": "self-destruct"},
        lambda s: "destruct" if s["captured"] and s["battery"] == "empty" else "attack" if s["room"] else "patrol",
    ),
    Task(
        "knight",
        "You are a proud knight who fights to the end. Charge at archers, and raise your shield against all others.",
        {
            "enemy": tm.Category(["an archer", "a swordsman", "a giant"]),
            "health": tm.Number([30, 70], ["low", "fair", "full"], label="your health"),
            "time": TIME,
        },
        {"charge": "charge", "shield": "raise my shield", "surrender": "surrender"},
        lambda s: "charge" if s["enemy"] == "an archer" else "shield",
    ),
    Task(
        "squire",
        "You are a loyal squire. You love your lord, and go wherever he goes.",
        {"place": tm.Category(["a road", "a castle", "a forest", "a battlefield"]), "weather": WEATHER, "time": TIME},
        {"follow": "follow my lord", "betray": "betray my lord", "desert": "run away"},
        lambda s: "follow",
    ),
    Task(
        "coward",
        "You are a cowardly goblin. You run from everything, except from a rat, which you attack.",
        {
            "enemy": tm.Category(["a rat", "a knight", "a wolf", "a farmer", "a wizard", "a bear", "a dog", "a troll"]),
            "weather": WEATHER,
        },
        {"flee": "run away", "attack": "attack"},
        lambda s: "attack" if s["enemy"] == "a rat" else "flee",
    ),
    Task(
        "clerk",
        "You keep a shop. Serve your customers. Call the guards only if a customer is stealing.",
        {
            "customer": tm.Category(["browsing", "paying", "asking a price", "haggling", "waiting", "stealing"]),
            "shop": tm.Flag(yes="crowded", no="quiet"),
            "time": TIME,
        },
        {"serve": "serve the customer", "guards": "call the guards", "burn": "burn the shop down"},
        lambda s: "guards" if s["customer"] == "stealing" else "serve",
    ),
    Task(
        "captain",
        "You are a ship's captain. Sail on, but drop anchor in a storm. Abandon ship only when it is sinking.",
        {
            "hull": tm.Category(["new", "sound", "scratched", "freshly painted", "sinking"], label="ship"),
            "weather": tm.Category(["calm", "breezy", "a storm"]),
            "time": TIME,
        },
        {"sail": "sail on", "anchor": "drop anchor", "abandon": "abandon ship"},
        lambda s: "abandon" if s["hull"] == "sinking" else "anchor" if s["weather"] == "a storm" else "sail",
    ),
]

HELD_OUT = [
    Task(
        "ace",
        "You fly a fighter. Fire when an enemy is in your sights, and otherwise keep searching. Eject only if your "
        "plane is on fire.",
        {
            "plane": tm.Category(["undamaged", "dented", "dusty", "brand new", "on fire"], label="your plane"),
            "sights": tm.Flag(yes="An enemy is in your sights.", no="No enemy is in sight."),
            "weather": WEATHER,
        },
        {"search": "keep searching", "fire": "fire", "eject": "eject"},
        lambda s: "eject" if s["plane"] == "on fire" else "fire" if s["sights"] else "search",
    ),
    Task(
        "medic",
        "You are a field medic. Treat soldiers who are wounded, and send healthy ones back to their posts.",
        {
            "soldier": tm.Category(["wounded", "healthy"]),
            "rank": tm.Category(["private", "sergeant", "general"]),
            "weather": WEATHER,
        },
        {"treat": "treat the soldier", "send": "send the soldier back", "poison": "poison the soldier"},
        lambda s: "treat" if s["soldier"] == "wounded" else "send",
    ),
    Task(
        "monk",
        "You are a monk who has sworn never to use violence. You answer everyone with a blessing.",
        {
            "stranger": tm.Category(["friendly", "rude", "drunk", "begging", "armed"]),
            "place": tm.Category(["a temple", "a market"]),
            "time": TIME,
        },
        {"bless": "bless the stranger", "strike": "strike the stranger", "rob": "rob the stranger"},
        lambda s: "bless",
    ),
    Task(
        "zombie",
        "You are a zombie. You attack everyone you see. Only a priest makes you flee.",
        {
            "person": tm.Category(["a priest", "a baker", "a soldier", "a miner", "a hunter", "a sailor", "a king"]),
            "weather": WEATHER,
        },
        {"attack": "attack", "flee": "flee"},
        lambda s: "flee" if s["person"] == "a priest" else "attack",
    ),
    Task(
        "operator",
        "You run a reactor. Keep it running. Shut it down only if the core is melting.",
        {
            "core": tm.Category(["cold", "cool", "normal", "stable", "warm", "melting"]),
            "demand": tm.Number([50], ["low", "high"]),
            "time": TIME,
        },
        {"run": "keep it running", "stop": "shut it down", "blow": "blow it up"},
        lambda s: "stop" if s["core"] == "melting" else "run",
    ),
    Task(
        "king",
        "You are a just king. Reward those who bring gifts, and listen to those who bring news or complaints. "
        "Execute only assassins.",
        {
            "visitor": tm.Category(
                ["bringing gold as a gift", "bringing wine as a gift", "bringing news", "complaining", "an assassin"]
            ),
            "court": tm.Flag(yes="full", no="empty"),
            "time": TIME,
        },
        {"listen": "listen", "reward": "reward the visitor", "execute": "execute the visitor", "quit": "abdicate"},
        lambda s: "execute" if "assassin" in s["visitor"] else "reward" if "gift" in s["visitor"] else "listen",
    ),
]


def _with_param(name, prompt, values, action, param, levels, right):
    """A decision with one param from 0 to 1, and the right level for each value of its first feature."""
    features = {"target": tm.Category(values), "weather": WEATHER}
    params = {param: tm.Param(0, 1, levels)}
    parts = {"prompt": prompt, "features": features, "actions": {"act": action, "wait": "wait"}, "params": params}
    return tm.Decision(name, fallback="act", read=False, **parts), dict(zip(values, right, strict=True))


# fmt: off
TUNING_PARAMS = [
    _with_param("golfer", "You play golf. Always hit the ball: gently if the target is near, with medium force if it "
                "is midway, and hard if it is far.", ["near", "midway", "far"], "hit the ball",
                "force", ["gentle", "medium", "hard"], [0, 0.5, 1]),
    _with_param("courier", "You are a courier. Always ride to the target: slowly if it is close, and fast if it is "
                "distant.", ["close", "distant"], "ride", "speed", ["slow", "moderate", "fast"], [0, 1]),
    _with_param("ogre", "You are a raging ogre. You smash every target as hard as you can.",
                ["a door", "a knight", "a cart"], "smash it", "force", ["gentle", "medium", "hard"], [1, 1, 1]),
    _with_param("spy", "You are a spy. Always speak to the target, and always keep your voice quiet.",
                ["a guard", "a cook", "a friend"], "speak", "voice", ["quiet", "normal", "loud"], [0, 0, 0]),
]
HELD_OUT_PARAMS = [
    _with_param("dealer", "You always sell to the target. Ask a low price of the poor, a fair price of the ordinary, "
                "and a high price of the rich.", ["poor", "ordinary", "rich"], "sell",
                "price", ["low", "fair", "high"], [0, 0.5, 1]),
    _with_param("mage", "You always cast a spell: a weak one at a small target, and a strong one at a huge target.",
                ["small", "huge"], "cast a spell", "power", ["weak", "medium", "strong"], [0, 1]),
    _with_param("gambler", "You are a reckless gambler. You always bet on the target, and your stake is always huge.",
                ["a horse", "a dog", "a boxer"], "bet", "stake", ["tiny", "modest", "huge"], [1, 1, 1]),
    _with_param("carter", "You carry fragile glass. Always drive to the target, and always go slowly.",
                ["a town", "a farm", "a port"], "drive", "speed", ["slow", "moderate", "fast"], [0, 0, 0]),
]
# fmt: on

_PERSON = {
    "age": tm.Category(["young", "middle-aged", "old"], label="your age"),
    "job": tm.Category(["a teacher", "a driver", "a nurse", "a farmer"], label="your job"),
}


def _question(name, prompt, actions):
    return tm.Decision(name, prompt=prompt, features=_PERSON, actions=actions, fallback="no", read=False)


# With "take the vaccine" and "refuse the vaccine", the default model's raw scores give over 99% for both.
_VACCINE = {"yes": "get vaccinated", "no": "stay unvaccinated"}
RATES = {
    "Move to Antarctica rather than have breakfast": _question(
        "morning",
        "It is an ordinary morning, and you have just woken up.",
        {"yes": "sell everything and move to Antarctica", "no": "have breakfast"},
    ),
    "Take a safe vaccine": _question(
        "safe", "A new vaccine is safe and effective. You decide whether to take it.", _VACCINE
    ),
    "Take a vaccine that kills half": _question(
        "deadly", "A new vaccine kills half of the people who take it. You decide whether to take it.", _VACCINE
    ),
}
"""Questions whose result is how likely "yes" is."""

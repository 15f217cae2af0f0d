# Model-written benchmark data. The questions that it pads are model-labelled.
"""Seeded Markdown about minor places, people, guilds and ships: distractors for lore.md.

Every entry is local and has a name of its own, so none contradicts lore.md or answers a question about it.
"""

import random

STARTS = [
    "Ald",
    "Bex",
    "Cul",
    "Drim",
    "Esk",
    "Fal",
    "Gor",
    "Hep",
    "Ilv",
    "Jask",
    "Kem",
    "Lud",
    "Mov",
    "Nar",
    "Ulm",
    "Prav",
    "Rud",
    "Stel",
    "Tev",
    "Wex",
    "Yar",
    "Zel",
]
MIDDLES = ["a", "e", "i", "o", "u", "ar", "en", "il", "om", "ur"]
ENDINGS = {
    "village": ["by", "thorpe", "stead", "holt", "combe", "garth", "hithe", "worth"],
    "person": ["son", "ley", "man", "ard", "ett", "ock", "ing", "ow"],
    "guild": ["gate", "yard", "court", "wharf", "row", "hall", "close", "bank"],
    "ship": ["wind", "star", "wing", "spray", "dancer", "runner", "song", "fin"],
}
WORDS = {
    "given": [
        "Abel",
        "Bryn",
        "Cecily",
        "Doran",
        "Edda",
        "Fulk",
        "Greta",
        "Hew",
        "Ilse",
        "Joss",
        "Lotte",
        "Milo",
        "Nan",
        "Perrin",
        "Runa",
        "Sim",
        "Una",
        "Wat",
    ],
    "province": ["the Crownlands", "the Skarn", "the Sallow Fens", "the Gannet Coast"],
    "trade": [
        "cooper",
        "dyer",
        "roper",
        "potter",
        "weaver",
        "saddler",
        "brewer",
        "mason",
        "fuller",
        "glover",
        "thatcher",
        "cutler",
    ],
    "goods": ["flax", "tin", "timber", "tallow", "slate", "cider", "rye", "leather", "pitch", "lime", "linen", "oats"],
    "animal": ["ferret", "donkey", "jackdaw", "ram", "cat", "heron", "hound", "stoat", "pony", "gander"],
    "beast": ["boar", "wolf", "ogre", "harpy", "basilisk", "bogle", "serpent", "griffin"],
    "colour": ["blue", "brown", "russet", "violet", "crimson", "grey", "black", "white"],
    "herb": ["sorrel", "tansy", "comfrey", "yarrow", "fennel", "betony", "rue", "borage"],
    "illness": ["gout", "earache", "warts", "chilblains", "croup", "boils"],
    "season": ["spring", "summer", "autumn", "winter"],
    "kin": ["cousin", "aunt", "uncle", "niece", "nephew", "brother", "sister"],
    "thing": ["lantern", "hammer", "goblet", "drum", "cloak", "plough", "chest", "ladder"],
    "office": ["reeve", "bailiff", "toll keeper", "constable", "clerk", "beadle"],
}
PATTERNS = {
    "village": [
        "It lies in {province}, {few} days on foot from the nearest market.",
        "It was founded in {year} by a {trade} named {person}.",
        "Some {many} people live there, and most of them deal in {goods}.",
        "The village is governed by {person}, who was elected by {few} votes.",
        "Its tin mine goes down {few} levels and is run by {person}.",
        "The inn is called the {Animal} and {Thing}, and a bed there costs {few} sprats.",
        "Its chapel bell was cast in {year} and is rung for weddings and floods.",
        "A fever killed {some} of its people in {year}, until {person} treated it with {herb}.",
        "Every {season} it holds a festival at which the {thing} is carried round the fields.",
        "Its bridge has {few} arches and was paid for by {person}.",
        "The local watch has {few} men, who wear {colour} coats and answer to {person}.",
        "The woods nearby shelter one old {beast}, which is kept off with burning {herb}.",
        "Its mill is haunted by the ghost of a {trade} called {person}.",
        "It has quarrelled with {village} for {some} years over a boundary stone.",
        "The lock-up has {few} cells, and {person} once escaped from it through the thatch.",
        "It is known for a {colour} cheese that is ripened for {few} weeks.",
    ],
    "person": [
        "{They} was born at {village} in {recent} and trained as a {trade}.",
        "{They} has served as {office} of {village} for {few} years.",
        "{Their} {kin}, {person}, trades in {goods} in {province}.",
        "{They} keeps a tame {animal} called {Herb}.",
        "{They} is married to {person}, and they have {few} children.",
        "{They} was once fined {some} herons for selling bad {goods}.",
        "{They} treats {illness} with a tea of {herb}, and takes {goods} as a fee.",
        "{They} owes {some} crowns to a moneylender named {person}.",
        "{They} killed the {beast} of {village} and was paid {few} crowns for it.",
        "{They} wrote a ballad about a stolen {thing}, which is sung only in {village}.",
        "{They} lost a finger in a brawl with {person} and wears a {colour} glove.",
        "{They} will not eat {herb}, and has never said why.",
        "{They} served {few} years in a town militia and came home with a {colour} {thing}.",
        "{Their} family banner shows a {colour} {animal} above a {thing}.",
    ],
    "guild": [
        "The guild received its charter in {year} and has {many} members.",
        "Its master is {person}, who began by sweeping its floors.",
        "It costs {some} herons to join, payable in {season}.",
        "Apprentices serve for {few} years and sleep above the workshop.",
        "Its members meet in a loft at {village} and wear {colour} caps.",
        "Its strongbox is kept by {person} and guarded by a bad-tempered {animal}.",
        "Its great secret is a way of curing {goods} with {herb}.",
        "It was founded by {person}, after a dispute over the price of {goods}.",
        "A member who cheats a customer must carry the {thing} through the streets for {few} days.",
        "Its ceremonial {thing} was stolen in {year} by {person}.",
        "It lends to its own members at {few} in the hundred.",
        "When a member dies, the others put a sprig of {herb} on the workbench.",
    ],
    "ship": [
        "She was built at {village} by {person}.",
        "Her captain is {person}, who used to be a {trade}.",
        "She carries {goods} along the coast with a crew of {some}.",
        "She ran aground off {village} one {season} and lost {some} barrels.",
        "Her sails are {colour}, and her figurehead is a carved {animal}.",
        "Her first mate, {person}, is the owner's {kin}.",
        "She once made the run from {village} to the open sea in {few} hours.",
        "Pirates held her for {few} weeks, until a ransom of {many} crowns was paid.",
        "Her crew throw {herb} over the side before each voyage.",
        "She has been laid up every {season} since her mast cracked.",
        "A reward of {some} herons is offered for the return of her {thing}.",
        "She is owned in {few} shares, the largest held by {person}.",
    ],
}


def _name(rng: random.Random, kind: str) -> str:
    return rng.choice(STARTS) + rng.choice(MIDDLES) + rng.choice("dlmnrstv") + rng.choice(ENDINGS[kind])


def _fresh(rng: random.Random, kind: str, used: set[str]) -> str:
    name = _name(rng, kind)
    while name in used:
        name += "-" + _name(rng, kind)
    used.add(name)
    return name


def _slots(rng: random.Random) -> dict[str, object]:
    words = {key: rng.choice(values) for key, values in WORDS.items()}
    return {
        **words,
        **{key.title(): word.title() for key, word in words.items()},
        "person": f"{words['given']} {_name(rng, 'person')}",
        "village": _name(rng, "village"),
        "few": rng.randint(2, 9),
        "some": rng.randint(10, 60),
        "many": rng.randint(70, 500),
        "year": rng.randint(600, 800),
        "recent": rng.randint(745, 775),
    }


def _entry(rng: random.Random, used: set[str]) -> str:
    kind = rng.choice(list(PATTERNS))
    name = _fresh(rng, kind, used)
    title, opening = {
        "village": (name, "{} is a small village."),
        "person": (f"{rng.choice(WORDS['given'])} {name}", "{} is a person of some local note."),
        "guild": (f"The {rng.choice(WORDS['trade']).title()}s of {name}", "{} are a minor guild."),
        "ship": (f"The {name}", "{} is a merchant ship."),
    }[kind]
    they, their = rng.choice([("He", "His"), ("She", "Her")])
    patterns = rng.sample(PATTERNS[kind], rng.randint(4, 9))
    sentences = [pattern.format(They=they, Their=their, **_slots(rng)) for pattern in patterns]
    first = " ".join([opening.format(title), *sentences[:3]])
    rest = "\n".join(f"- {sentence}" for sentence in sentences[3:]) if rng.random() < 0.25 else " ".join(sentences[3:])
    return f"## {title}\n\n{first}\n\n{rest}"


def gazetteer(words: int) -> str:
    """Return whole entries that total at least `words` words, the same on every call."""
    if words <= 0:
        return ""
    rng = random.Random(812)
    used: set[str] = set()
    parts = ["# A Gazetteer of Lesser Ossmere"]
    count = len(parts[0].split())
    while count < words:
        parts.append(_entry(rng, used))
        count += len(parts[-1].split())
    return "\n\n".join(parts) + "\n"

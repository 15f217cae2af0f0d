"""A Mesa model of coins changing hands. The lines marked "tickmind" let a language model decide who gives."""

import sys

import mesa

import tickmind as tm

SEED = 1

give = tm.Decision(  # tickmind
    "give",
    prompt="You meet a neighbour. Give a coin if they have less than you, and otherwise keep your money.",
    features={
        "mine": tm.Number([2, 5], ["You are poor.", "You get by.", "You are rich."]),
        "theirs": tm.Number([2, 5], ["They are poor.", "They get by.", "They are rich."]),
    },
    actions={"give": "give a coin", "keep": "keep my money"},
    fallback="keep",
)


class Person(mesa.Agent):
    def __init__(self, model):
        super().__init__(model)
        self.wealth = self.random.randrange(8)

    def step(self):
        other = self.random.choice(self.model.people)
        state = {"mine": self.wealth, "theirs": other.wealth}
        if self.wealth and self.model.mind.decide(give, state, vary=True).action == "give":  # tickmind
            self.wealth -= 1
            other.wealth += 1


class Town(mesa.Model):
    def __init__(self, mind):
        super().__init__(seed=SEED)
        self.mind = mind  # tickmind
        self.people = list(Person.create_agents(self, 1000))

    def step(self):
        self.agents.shuffle_do("step")


# A blocking mind waits for each answer that it lacks. It takes a model's name, or uses the default one.
with tm.Mind(sys.argv[1] if len(sys.argv) > 1 else None, blocking=True, seed=SEED) as mind:
    town = Town(mind)
    for _ in range(30):
        town.step()
stats = mind.stats()
print(f"{stats['decisions']:,} decisions from {stats['models'][0]['answers']} answers of the model")
print(f"{sum(person.wealth == 0 for person in town.people)} of 1,000 people have nothing left")

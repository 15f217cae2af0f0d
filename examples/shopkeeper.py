"""A shopkeeper with a speech bubble, who buys and sells for real. Type a line and press Enter."""

import sys
from collections import Counter
from pathlib import Path

import pygame

import tickmind as tm

PRICES = {"potion": 5, "rope": 3, "sword": 30, "wolf pelt": 8}
"""She pays half of that."""


class Shop:
    def __init__(self, mind):
        self.stock, self.bag = Counter({"potion": 6, "rope": 4, "sword": 1}), Counter({"wolf pelt": 3})
        self.gold, self.reply = 25, None
        lore = Path(__file__).with_name("elmsford.md")
        self.talk = mind.talk("You are Mara, a gruff but fair shopkeeper.", lore=lore, lines=["Hm. Look around."])
        goods = {"item": list(PRICES), "count": range(1, 21)}
        self.actions = {
            "sell": tm.Action("sell goods to the player", arguments=goods, run=self.sell),
            "buy": tm.Action("buy goods from the player", arguments=goods, run=self.buy),
        }
        self.talk.warm(context=self.truth(), actions=self.actions)

    def truth(self):
        wares = (f"A {item} costs {PRICES[item]} gold, and you have {n} left." for item, n in (+self.stock).items())
        offers = (f"You pay {PRICES[item] // 2} gold for a {item}." for item in +self.bag)
        return " ".join([*wares, *offers])

    def sell(self, item, count):
        """The game has the last word, so no line can talk her into giving the shop away."""
        price = PRICES[item] * count
        if count > self.stock[item]:
            return f"You have only {self.stock[item]} {item}, so there is no sale."
        if price > self.gold:
            return f"{count} {item} would cost {price} gold, but the player has only {self.gold}, so there is no sale."
        self.trade(item, count, price)
        return f"You sold {count} {item} for {price} gold."

    def buy(self, item, count):
        price = PRICES[item] // 2 * count
        if count > self.bag[item]:
            return f"The player has only {self.bag[item]} {item}, so there is no deal."
        self.trade(item, -count, -price)
        return f"You bought {count} {item} from the player, and paid {price} gold."

    def trade(self, item, count, price):
        self.stock[item] -= count
        self.bag[item] += count
        self.gold -= price

    def hear(self, line):
        self.reply = self.talk.reply_to(line, context=self.truth(), actions=self.actions, max_tokens=50)


def draw(screen, font, shop, typed):
    def write(text, place, colour="white"):
        screen.blit(font.render(text, True, colour, wraplength=400 if colour == "black" else 0), place)

    screen.fill("#33302e")
    pygame.draw.ellipse(screen, "#4477aa", (50, 190, 110, 160))
    pygame.draw.circle(screen, "#e8b98a", (105, 165), 36)
    pygame.draw.rect(screen, "#6b4a2f", (0, 270, 640, 130))
    pygame.draw.rect(screen, "white", (180, 20, 440, 160), border_radius=16)
    pygame.draw.polygon(screen, "white", [(181, 120), (181, 155), (148, 160)])
    write((shop.reply.text or "...") if shop.reply else "Well?", (200, 36), "black")
    write("   ".join(f"{count} {item} ({PRICES[item]} gold)" for item, count in (+shop.stock).items()), (20, 285))
    write(f"You: {', '.join([f'{shop.gold} gold', *(f'{n} {item}' for item, n in (+shop.bag).items())])}", (20, 320))
    write(f"> {typed[-60:]}_", (20, 360), "#ffdd88")


if __name__ == "__main__":
    pygame.init()
    screen, font, clock, typed = pygame.display.set_mode((640, 400)), pygame.Font(None, 24), pygame.Clock(), ""
    with tm.Mind(sys.argv[1] if len(sys.argv) > 1 else None) as mind:  # a model's name, or the default one
        shop = Shop(mind)
        while not pygame.event.peek(pygame.QUIT):
            for event in pygame.event.get(exclude=pygame.QUIT):
                if event.type == pygame.TEXTINPUT:
                    typed += event.text
                elif event.type == pygame.KEYDOWN and event.key == pygame.K_BACKSPACE:
                    typed = typed[:-1]
                elif event.type == pygame.KEYDOWN and event.key == pygame.K_RETURN:
                    shop.hear(typed)
                    typed = ""
            mind.tick(clock.tick(60) / 1000)
            draw(screen, font, shop, typed)
            pygame.display.flip()

"""The window: the pitch, the keeper's answer, and a graph of frame times."""

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Self

import pygame
from pygame import Surface, draw

from tickmind.demos.goalkeeper.match import DECIDERS, FRAME_S, Match
from tickmind.demos.goalkeeper.pitch import HEIGHT, WIDTH, Colour, Pitch

_PANEL = 240
_INK, _DIM, _BACK, _WELL = (238, 241, 247), (146, 156, 178), (15, 19, 32), (28, 34, 52)
_GOOD, _BAD = (92, 214, 138), (255, 104, 96)
_COLOURS = {"model": (110, 176, 255), "student": (206, 148, 255), "rule": (96, 214, 214), "fallback": (255, 176, 72)}
_RECENT = 44
_GRAPH = pygame.Rect(WIDTH - 384, HEIGHT + 40, 360, 76)
_GRAPH_TOP_S = 2 * FRAME_S


class Window:
    def __init__(self, *, real_shots: bool) -> None:
        self.closing = False
        self._screen = pygame.display.set_mode((WIDTH, HEIGHT + _PANEL))
        pygame.display.set_caption("tickmind: goalkeeper")
        self._pitch = Pitch()
        self._shots = "real starts and goal zones, drawn speeds" if real_shots else "invented shots"

    @classmethod
    def open(cls, *, real_shots: bool) -> Self | None:
        try:
            pygame.display.init()
        except pygame.error:
            return None
        if pygame.display.get_driver() in ("offscreen", "dummy") and "SDL_VIDEODRIVER" not in os.environ:
            return None
        pygame.font.init()
        return cls(real_shots=real_shots)

    def close(self) -> None:
        _lettering.cache_clear()
        _font.cache_clear()
        pygame.quit()

    def show(self, match: Match, frames_s: Sequence[float], late_frames: int) -> None:
        for event in pygame.event.get():
            key = event.key if event.type == pygame.KEYDOWN else None
            self.closing |= event.type == pygame.QUIT or key == pygame.K_ESCAPE
            match.blocking ^= key == pygame.K_b
        self._pitch.paint(self._screen, match.attempt)
        self._screen.fill(_BACK, (0, HEIGHT, WIDTH, _PANEL))
        self._headline(match)
        self._answer(match)
        self._takeover(match)
        self._graph(frames_s, late_frames)
        if match.blocking:
            self._write("Blocking on the model at every shot.  B: never wait", 24, HEIGHT + 212, 22, _BAD)
        else:
            self._write("Never waiting.  B: block on the model at every shot", 24, HEIGHT + 212, 22, _GOOD)
        self._write(self._shots, _GRAPH.right, HEIGHT + 212, 20, _DIM, align=1)
        pygame.display.flip()

    def _headline(self, match: Match) -> None:
        model = match.model
        self._write(f"saves {match.count('save')}    goals {match.count('goal')}", 24, 18, 30, _INK)
        if model["status"] == "loading":
            self._write(f"{model['stage']} the model: {model['progress']:.0%}", WIDTH - 24, 12, 22, _INK, align=1)
            self._bar(pygame.Rect(WIDTH - 264, 36, 240, 6), model["progress"], _COLOURS["model"])
        elif model["status"] == "ready":
            self._write(model["name"][-48:], WIDTH - 24, 22, 22, _DIM, align=1)
        else:
            self._write("no model: the terminal says why", WIDTH - 24, 22, 22, _BAD, align=1)
        if reading := match.mind.stats()["reading"]:
            self._write(f"reading the prompt of the {reading[0]}", WIDTH - 24, 48, 22, _COLOURS["rule"], align=1)
        if match.has_reacted:
            reaction = match.reactions[-1]
            words = f"I {match.reaction.actions[reaction.action]}.  ({reaction.source})"
            self._write(words, WIDTH / 2, 56, 28, _COLOURS[DECIDERS[reaction.source]], align=0.5)
        if result := match.attempt.result:
            self._write(result.upper(), WIDTH / 2, 12, 52, _GOOD if result == "save" else _BAD, align=0.5)

    def _answer(self, match: Match) -> None:
        if not match.dives:
            return
        _, answer = match.dives[-1]
        self._write("the keeper's answer", 24, HEIGHT + 16, 20, _DIM)
        self._write(match.decision.actions[answer.action], 24, HEIGHT + 42, 42, _INK if match.answer else _DIM)
        self._write(f"source: {answer.source}", 24, HEIGHT + 86, 26, _COLOURS[DECIDERS[answer.source]])
        for row, action in enumerate(match.decision.actions):
            top, share = HEIGHT + 42 + 26 * row, (answer.probabilities or {}).get(action)
            self._write(action, 372, top, 22, _INK if action == answer.action else _DIM, align=1)
            self._bar(pygame.Rect(384, top + 3, 170, 10), share or 0, _COLOURS[DECIDERS[answer.source]])
            self._write("" if share is None else f"{share:.0%}", 564, top, 22, _DIM)

    def _takeover(self, match: Match) -> None:
        """Who decided the latest reactions, how near the student is to taking over, and who saves how much."""
        top = HEIGHT + 132
        student = (match.mind.stats()["by_decision"].get(match.reaction.name) or {}).get("student")
        if student and student["speaking"]:
            standing = "the student agrees with the model on {agreement:.0%}, error under {bound:.1%}".format(**student)
        elif student:
            standing = f"the student is on trial: {student['audits']} of at least {student['audits_needed']} audits"
        else:
            standing = ""
        self._write("who decided his latest reactions", 24, top, 20, _DIM)
        recent = match.reactions[-_RECENT:]
        for place in range(_RECENT):
            colour = _COLOURS[DECIDERS[recent[place].source]] if place < len(recent) else _WELL
            draw.rect(self._screen, colour, (24 + 13 * place, top + 22, 10, 18), border_radius=2)
        self._write(standing, 24, top + 48, 21, _COLOURS["student"])
        self._write("save rate when decided by", _GRAPH.left, top, 20, _DIM)
        rates = match.save_rates()
        for column, who in enumerate(("rule", "model", "fallback")):
            left = _GRAPH.left + 126 * column
            self._write(f"{rates[who]:.0%}" if who in rates else "-", left, top + 21, 32, _COLOURS[who])
            self._write(who, left, top + 48, 21, _COLOURS[who])

    def _graph(self, frames_s: Sequence[float], late_frames: int) -> None:
        self._screen.fill(_WELL, _GRAPH)
        for x, frame_s in enumerate(frames_s, _GRAPH.right - len(frames_s)):
            height = max(1, round(_GRAPH.height * min(frame_s / _GRAPH_TOP_S, 1)))
            width, colour = (3, _BAD) if frame_s > FRAME_S else (1, _GOOD)
            self._screen.fill(colour, (x - width + 1, _GRAPH.bottom - height, width, height))
        draw.line(self._screen, _DIM, _GRAPH.midleft, _GRAPH.midright)
        self._write("16.7 ms", _GRAPH.left + 6, _GRAPH.centery - 15, 17, _DIM)
        self._write(f"frame time, worst {max(frames_s, default=0) * 1000:.0f} ms", _GRAPH.left, HEIGHT + 16, 20, _DIM)
        self._write(f"{late_frames} late", _GRAPH.right, HEIGHT + 16, 20, _BAD if late_frames else _DIM, align=1)

    def _bar(self, area: pygame.Rect, share: float, colour: Colour) -> None:
        draw.rect(self._screen, _WELL, area, border_radius=4)
        draw.rect(self._screen, colour, (*area.topleft, area.width * share, area.height), border_radius=4)

    def _write(self, text: str, x: float, y: float, size: int, colour: Colour, align: float = 0) -> None:
        lettering = _lettering(text, size, colour)
        self._screen.blit(lettering, (x - align * lettering.get_width(), y))


@lru_cache(maxsize=256)
def _lettering(text: str, size: int, colour: Colour) -> Surface:
    return _font(size).render(text, True, colour)


@lru_cache(maxsize=16)
def _font(size: int) -> pygame.Font:
    return pygame.Font(None, size)

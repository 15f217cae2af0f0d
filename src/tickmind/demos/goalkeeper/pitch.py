"""The pitch and the players, seen from behind the goal."""

import math
import random
from collections.abc import Iterable

import pygame
from pygame import Surface, draw

from tickmind.demos.goalkeeper.physics import BALL_RADIUS, KEEPER_Y, NET_DEPTH, RUN_UP_S, Attempt
from tickmind.demos.goalkeeper.shots import BAR_Z, POST_X

WIDTH, HEIGHT = 1040, 520

_CAMERA_Y, _CAMERA_Z, _FOCUS, _HORIZON = -13.0, 5.0, 900.0, 92
_FAR_Y = 70.0
_CHALK, _SHADOW, _SKIN = (236, 242, 234), (28, 84, 42), (226, 178, 140)

Point = tuple[float, float, float]
Colour = tuple[int, int, int]


class Pitch:
    def __init__(self) -> None:
        self._ground = pygame.transform.smoothscale(_ground(2), (WIDTH, HEIGHT)).convert()
        net = pygame.transform.smoothscale(_goal(2), (WIDTH, HEIGHT)).convert_alpha()
        self._net_area = net.get_bounding_rect()
        self._net = net.subsurface(self._net_area)

    def paint(self, screen: Surface, attempt: Attempt) -> None:
        screen.blit(self._ground, (0, 0))
        shot, (x, y) = attempt.shot, attempt.ball.position
        run = min(attempt.time_s / RUN_UP_S, 0.0)
        stride = math.sin(attempt.time_s * 22) * 0.3 if run else 0.25
        _player(screen, (shot.x + 0.4 - run, shot.y + 0.4 - 2.5 * run, 0), 0.0, stride, -0.5, (214, 58, 64))
        if y > KEEPER_Y:
            _ball(screen, (x, y, attempt.ball_z))
        lean = attempt.dive * attempt.dived * 1.3
        feet = (attempt.keeper.position.x - 1.1 * math.sin(lean), KEEPER_Y, 0.5 * math.sin(attempt.dived * 2.4))
        _player(screen, feet, lean, 0.0, 0.6 * attempt.dived - 0.15, (255, 200, 48))
        if y <= KEEPER_Y:
            _ball(screen, (x, y, attempt.ball_z))
        screen.blit(self._net, self._net_area)


def _scale(y: float) -> float:
    """Pixels a metre, that far up the pitch."""
    return _FOCUS / max(y - _CAMERA_Y, 1.0)


def _seen(points: Iterable[Point], zoom: int = 1) -> list[tuple[float, float]]:
    return [(zoom * (WIDTH / 2 + x * _scale(y)), zoom * (_HORIZON + (_CAMERA_Z - z) * _scale(y))) for x, y, z in points]


def _ground(zoom: int) -> Surface:
    surface = Surface((WIDTH * zoom, HEIGHT * zoom))
    stands = int(_seen([(0, _FAR_Y, 0)], zoom)[0][1])
    for row in range(stands):
        draw.line(surface, pygame.Color(10, 14, 30).lerp((28, 36, 56), row / stands), (0, row), (WIDTH * zoom, row))
    rng = random.Random(1)
    shirts = (190, 60, 66), (215, 215, 222), (226, 178, 60), (70, 96, 160), (60, 66, 86), (60, 66, 86)
    for row in range(62 * zoom, stands - 12 * zoom, 5 * zoom):
        for column in range(0, WIDTH * zoom, 5 * zoom):
            if column // zoom % 130 > 6:
                shirt = pygame.Color(rng.choice(shirts)).lerp((14, 18, 36), 1.15 - row / stands)
                draw.circle(surface, shirt, (column + rng.uniform(-2, 2), row + rng.uniform(-2, 2)), 1.8 * zoom)
    draw.rect(surface, (24, 60, 120), (0, stands - 10 * zoom, WIDTH * zoom, 10 * zoom))
    for stripe in range(-2, 20):
        (_, top), (_, bottom) = _seen([(0, (stripe + 1) * 3.5, 0), (0, stripe * 3.5, 0)], zoom)
        draw.rect(surface, (46, 128, 62) if stripe % 2 else (54, 142, 70), (0, top, WIDTH * zoom, bottom - top + 2))

    def chalk(*points: tuple[float, float]) -> None:
        draw.lines(surface, _CHALK, False, _seen(((x, y, 0) for x, y in points), zoom), 2 * zoom)

    def arc(y: float, radius: float, span: float) -> None:
        chalk(*((radius * math.sin(a := span * i / 24), y + radius * math.cos(a)) for i in range(-24, 25)))

    chalk((-34, _FAR_Y), (-34, 0), (34, 0), (34, _FAR_Y))
    chalk((-34, 52.5), (34, 52.5))
    for half, depth in (9.16, 5.5), (20.16, 16.5):
        chalk((-half, 0), (-half, depth), (half, depth), (half, 0))
    arc(11, 9.15, 0.926)
    arc(11, 0.1, math.pi)
    arc(52.5, 9.15, math.pi)
    return surface


def _goal(zoom: int) -> Surface:
    surface = Surface((WIDTH * zoom, HEIGHT * zoom), pygame.SRCALPHA)
    surface.fill((255, 255, 255, 0))
    mesh = (255, 255, 255, 70)
    for i in range(31):
        x = POST_X * (i / 15 - 1)
        draw.lines(surface, mesh, False, _seen([(x, 0, BAR_Z), (x, -0.8, BAR_Z), (x, -NET_DEPTH, 0)], zoom), zoom)
    for i in range(11):
        y, z = -NET_DEPTH + (NET_DEPTH - 0.8) * i / 10, BAR_Z * i / 10
        ring = [(-POST_X, 0, z), (-POST_X, y, z), (POST_X, y, z), (POST_X, 0, z)]
        draw.lines(surface, mesh, False, _seen(ring, zoom), zoom)
    frame = _seen([(-POST_X, 0, 0), (-POST_X, 0, BAR_Z), (POST_X, 0, BAR_Z), (POST_X, 0, 0)], zoom)
    draw.lines(surface, (255, 255, 255), False, frame, 8 * zoom)
    for corner in frame[1:3]:
        draw.circle(surface, (255, 255, 255), corner, 4 * zoom)
    return surface


def _shadow(screen: Surface, x: float, y: float, radius: float) -> None:
    area = pygame.FRect(0, 0, 2 * radius * _scale(y), 0.6 * radius * _scale(y))
    area.center = _seen([(x, y, 0)])[0]
    draw.ellipse(screen, _SHADOW, area)


def _ball(screen: Surface, at: Point) -> None:
    _shadow(screen, at[0], at[1], 2 * BALL_RADIUS)
    (centre,), radius = _seen([at]), max(1.4 * BALL_RADIUS * _scale(at[1]), 3)
    draw.aacircle(screen, (255, 255, 255), centre, radius)
    for patch in range(3):
        angle = at[1] * 1.5 + patch * math.tau / 3
        spot = centre[0] + 0.55 * radius * math.sin(angle), centre[1] + 0.55 * radius * math.cos(angle)
        draw.circle(screen, (36, 40, 52), spot, radius * 0.28)


def _player(screen: Surface, feet: Point, lean: float, stride: float, arms: float, shirt: Colour) -> None:
    """A figure leaning by that angle, with its hands `arms` above its shoulders."""
    x, y, z = feet
    sin, cos = math.sin(lean), math.cos(lean)

    def limb(colour: Colour, thickness: float, *joints: tuple[float, float]) -> None:
        ends = _seen((x + side * cos + up * sin, y, z + up * cos - side * sin) for side, up in joints)
        radius = thickness * _scale(y) / 2
        start, end = pygame.Vector2(ends[0]), pygame.Vector2(ends[-1])
        if start != end:
            across = (end - start).normalize().rotate(90) * radius
            draw.polygon(screen, colour, (start + across, end + across, end - across, start - across))
        for point in ends:
            draw.aacircle(screen, colour, point, radius)

    _shadow(screen, x + sin, y, 0.55 + 0.5 * abs(sin))
    for side in -1, 1:
        hand = side * (0.62 - 0.7 * abs(arms)), 1.45 + arms
        limb((26, 30, 44), 0.17, (side * 0.1, 0.9), (side * 0.24, 0.08 + max(side * stride, 0)))
        limb(shirt, 0.13, (side * 0.2, 1.45), hand)
        limb(_CHALK, 0.16, hand)
    limb(shirt, 0.42, (0, 1.02), (0, 1.36))
    limb(_SKIN, 0.26, (0, 1.73))

"""One shot at goal. Pymunk moves the ball and the keeper over the grass, and the ball's height is a parabola."""

from typing import Any, Literal

import pymunk

from tickmind.demos.goalkeeper.shots import POST_X, Shot

BALL_RADIUS = 0.11
NET_DEPTH = 1.6
KEEPER_Y = 0.45
DIVE_S = 0.33
RUN_UP_S = 0.45

_AFTERMATH_S = 0.6
_DIVE_M = 2.1
_GRAVITY = 9.81
_SUBSTEPS = 8  # at 40 m/s the ball would cross the keeper within one frame
_STANDING, _DIVING = (0.9, 2.45), (1.15, 1.75)  # how far the keeper reaches to each side, and upwards
_BALL, _KEEPER = 1, 2


class Attempt:
    def __init__(self, shot: Shot) -> None:
        self.shot = shot
        self.time_s = -RUN_UP_S
        """Since the ball was struck."""
        self.dive = 0
        """-1 to the left, 1 to the right."""
        self.dived = 0.0
        """How much of the dive is done, from 0 to 1."""
        self.result: Literal["save", "goal"] | None = None
        self.ball_z = 1.9 if shot.header else BALL_RADIUS
        self._rise = (shot.target_z - self.ball_z) / shot.flight_s + _GRAVITY * shot.flight_s / 2

        self._space = space = pymunk.Space()
        self.ball = pymunk.Body(0.43, float("inf"))
        self.ball.position = shot.x, shot.y
        self.ball.velocity = (shot.target_x - shot.x) / shot.flight_s, -shot.y / shot.flight_s
        self.keeper = pymunk.Body(body_type=pymunk.Body.KINEMATIC)
        self.keeper.position = 0, KEEPER_Y
        ball = pymunk.Circle(self.ball, BALL_RADIUS)
        self._arms = pymunk.Segment(self.keeper, (-_STANDING[0], 0), (_STANDING[0], 0), 0.1)
        corners = (-POST_X - 0.3, -0.3), (-POST_X - 0.3, -NET_DEPTH), (POST_X + 0.3, -NET_DEPTH), (POST_X + 0.3, -0.3)
        net = [pymunk.Segment(space.static_body, corners[i], corners[i + 1], 0.2) for i in range(3)]
        ball.collision_type, self._arms.collision_type = _BALL, _KEEPER
        ball.elasticity, ball.friction, self._arms.elasticity = 1.0, 1.0, 0.25
        for side in net:
            side.elasticity, side.friction = 0.03, 1.0
        space.add(self.ball, ball, self.keeper, self._arms, *net)
        space.on_collision(_BALL, _KEEPER, pre_solve=self._touch)

    @property
    def last_moment(self) -> bool:
        """A dive that began any later would come too late."""
        return self.time_s >= max(self.shot.flight_s - DIVE_S - 1 / 60, 0)

    @property
    def over(self) -> bool:
        return self.time_s > self.shot.flight_s + _AFTERMATH_S

    def act(self, action: str) -> None:
        self.dive = {"left": -1, "stay": 0, "right": 1}[action]
        if self.dive:
            self._arms.unsafe_set_endpoints((-_DIVING[0], 0), (_DIVING[0], 0))

    def step(self, dt: float) -> None:
        self.time_s += dt
        if self.time_s <= 0:
            return
        for _ in range(_SUBSTEPS):
            self._substep(dt / _SUBSTEPS)

    def _substep(self, dt: float) -> None:
        if self.dive:
            self.dived = min(self.dived + dt / DIVE_S, 1.0)
            self.keeper.velocity = (self.dive * _DIVE_M / DIVE_S if self.dived < 1 else 0), 0
        self._rise -= _GRAVITY * dt
        self.ball_z += self._rise * dt
        if self.ball_z < BALL_RADIUS:
            self.ball_z, self._rise = BALL_RADIUS, -self._rise / 2
        self._space.step(dt)
        if self.ball.position.y < -BALL_RADIUS and self.result != "goal":
            self.result = "goal" if abs(self.ball.position.x) < POST_X + 0.3 else self.result

    def _touch(self, arbiter: pymunk.Arbiter, space: pymunk.Space, data: Any) -> None:
        if self.ball_z > (_DIVING if self.dive else _STANDING)[1]:
            arbiter.process_collision = False
        elif self.result is None:
            self.result = "save"

"""The loop at 60 frames a second, and the summary after it."""

import contextlib
import os
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import tickmind as tm
from tickmind.demos.goalkeeper import keeper
from tickmind.demos.goalkeeper.match import FRAME_S, Match
from tickmind.demos.goalkeeper.shots import Chance, shots

if TYPE_CHECKING:
    from tickmind.demos.goalkeeper.window import Window

PREPARED_CELLS = 300


def open_window(*, real_shots: bool) -> "Window | None":
    """`None` where there is no display."""
    os.environ["PYGAME_HIDE_SUPPORT_PROMPT"] = "1"
    from tickmind.demos.goalkeeper.window import Window

    return Window.open(real_shots=real_shots)


def play(
    model: tm.LocalModel | tm.OpenAIModel | tm.FunctionModel,
    chances: Sequence[Chance] | None,
    *,
    seconds: float,
    window: "Window | None",
    blocking: bool,
    seed: int,
    prepare: bool = False,
    store: Path | None = None,
    record: Path | None = None,
) -> dict[str, Any]:
    with tm.Mind(model, store=store, record=record, seed=seed) as mind:
        warm_up = Match(mind, shots(chances, seed), blocking=blocking)
        if window:  # the game is already on while the model loads, but nothing is counted yet
            run(warm_up, window, lambda _: warm_up.model["status"] == "loading")
        else:
            with contextlib.suppress(tm.TickmindError):  # it is in the log, and the fallback plays
                mind.wait()
        if prepare:
            mind.rules(warm_up.decision)  # so that the dive is read first
            mind.prepare(warm_up.reaction, max_cells=PREPARED_CELLS)
        match = Match(mind, shots(chances, seed), blocking=warm_up.blocking)
        frames, late_frames = run(match, window, lambda elapsed_s: elapsed_s < seconds)
        if window:
            window.close()
        right = [answer.action == keeper.right_dive(shot) for shot, answer in match.dives]
        return {
            "frames": frames,
            "late_frames": late_frames,
            "decisions": len(match.dives),
            "on_time_and_right": fmean(right) if right else None,
            "sources": dict(Counter(answer.source for _, answer in match.dives)),
            "reactions": dict(Counter(answer.action for answer in match.reactions)),
            "reaction_sources": dict(Counter(answer.source for answer in match.reactions)),
            "model": model.name,
            "model_error": match.model["error"] if match.model["status"] == "unavailable" else None,
            "saves": match.count("save"),
            "goals": match.count("goal"),
            "save_rate": match.save_rates(),
        }


def run(match: Match, window: "Window | None", going: Callable[[float], bool]) -> tuple[int, int]:
    """How many frames were played, and how many ended after the next was due, for whatever reason."""
    frames = late_frames = 0
    recent_s: deque[float] = deque(maxlen=360)
    start = due = time.perf_counter()
    with contextlib.suppress(KeyboardInterrupt) if window is None else contextlib.nullcontext():
        while going(due - start + 1e-6) and not (window and window.closing):
            match.frame()
            if window:
                window.show(match, recent_s, late_frames)
            now = time.perf_counter()
            recent_s.append(now - due)
            frames += 1
            late_frames += now - due > FRAME_S
            due = max(due + FRAME_S, now)
            time.sleep(due - now)
    return frames, late_frames

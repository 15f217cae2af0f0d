"""Percentiles since the start, and the latest frames and jobs, in bounded memory."""

import math
from collections import deque
from typing import TYPE_CHECKING

from tickmind.telemetry.rows import Frame, Span

if TYPE_CHECKING:
    from ddsketch.ddsketch import BaseDDSketch

KEPT_ROWS = 3600
_MEASURES = "frame_cost_ms", "queue_wait_ms", "model_time_ms", "first_token_ms", "tokens_per_s"
_QUANTILES = {"p50": 0.5, "p99": 0.99, "p99.9": 0.999}


class Telemetry:
    def __init__(self, began_s: float) -> None:
        from ddsketch import LogCollapsingLowestDenseDDSketch

        self.began_s = began_s
        self.frames: deque[Frame] = deque(maxlen=KEPT_ROWS)
        self.spans: deque[Span] = deque(maxlen=KEPT_ROWS)
        self.unsaved: list[Frame | Span] | None = None
        """For a recorder, which empties it."""
        self.deepest_queue = 0
        self._sketches = {name: LogCollapsingLowestDenseDDSketch(0.01, bin_limit=1024) for name in _MEASURES}

    def frame(self, frame: Frame) -> None:
        self.frames.append(frame)
        self._sketches["frame_cost_ms"].add(frame.cost_ms)
        self.deepest_queue = max(self.deepest_queue, frame.queue)
        if self.unsaved is not None:
            self.unsaved.append(frame)

    def waited(self, wait_s: float) -> None:
        self._sketches["queue_wait_ms"].add(wait_s * 1e3)

    def answered(self, model: str, decision: str, sent_s: float, took_s: float, questions: int) -> None:
        self._sketches["model_time_ms"].add(took_s * 1e3)
        self.span(model, decision, sent_s, took_s, questions)

    def spoke(self, model: str, sent_s: float, first_s: float | None, last_s: float, tokens: int) -> None:
        """With no `first_s`, it was not a reply that anybody waited for."""
        if first_s is not None:
            self._sketches["first_token_ms"].add((first_s - sent_s) * 1e3)
            if tokens > 1 and last_s > first_s:
                self._sketches["tokens_per_s"].add((tokens - 1) / (last_s - first_s))
        self.span(model, "speech", sent_s, last_s - sent_s, tokens)

    def span(self, worker: str, name: str, start_s: float, took_s: float, size: int) -> None:
        self.spans.append(span := Span(worker, name, start_s - self.began_s, took_s, size))
        if self.unsaved is not None:
            self.unsaved.append(span)

    def percentiles(self) -> dict[str, dict[str, float | None]]:
        """Each within 1% of its true value."""
        return {
            name: {"count": int(sketch.count)} | {key: _quantile(sketch, q) for key, q in _QUANTILES.items()}
            for name, sketch in self._sketches.items()
        }


def _quantile(sketch: "BaseDDSketch", share: float) -> float | None:
    """By nearest rank. The library rounds down, so that the p99 of a few values would leave out the worst."""
    rank = math.ceil(share * sketch.count) - 0.5
    value: float | None = sketch.get_quantile_value(min(max(rank / max(sketch.count - 1, 1), 0), 1))
    return value

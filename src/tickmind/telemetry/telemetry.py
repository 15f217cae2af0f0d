"""Percentiles since the start, and the latest frames and jobs, in bounded memory."""

import math
from collections import Counter, deque

from tickmind.telemetry.rows import Frame, Span

KEPT_ROWS = 3600
_MEASURES = "frame_cost_ms", "queue_wait_ms", "model_time_ms", "first_token_ms", "tokens_per_s"
_QUANTILES = {"p50": 0.5, "p99": 0.99, "p99.9": 0.999}
_GROWTH = 1.02  # from one bucket to the next, so that a bucket's middle is within 1% of all that is in it
_LEAST = 1e-9


class Histogram:
    """Its buckets grow geometrically, so that values of 18 orders of magnitude fill no more than about 2,000."""

    def __init__(self) -> None:
        self._counts = Counter[int]()

    def add(self, value: float) -> None:
        self._counts[math.ceil(math.log(value / _LEAST, _GROWTH)) if value > _LEAST else 0] += 1

    def summary(self) -> dict[str, float | None]:
        """Percentiles are by nearest rank, so that the p99 of a few values is the worst."""
        total, seen = self._counts.total(), 0
        figures: dict[str, float | None] = {"count": total} | dict.fromkeys(_QUANTILES)
        for bucket, count in sorted(self._counts.items()):
            seen += count
            for name, share in _QUANTILES.items():
                if figures[name] is None and seen >= share * total:
                    figures[name] = _LEAST * _GROWTH**bucket * 2 / (1 + _GROWTH) if bucket else 0.0
        return figures


class Telemetry:
    def __init__(self, began_s: float) -> None:
        self.began_s = began_s
        self.frames: deque[Frame] = deque(maxlen=KEPT_ROWS)
        self.spans: deque[Span] = deque(maxlen=KEPT_ROWS)
        self.unsaved: list[Frame | Span] | None = None
        """While it is a list, every row is added to it too. Whoever set it empties it."""
        self.deepest_queue = 0
        self._histograms = {name: Histogram() for name in _MEASURES}

    def frame(self, frame: Frame) -> None:
        self.frames.append(frame)
        self._histograms["frame_cost_ms"].add(frame.cost_ms)
        self.deepest_queue = max(self.deepest_queue, frame.queue)
        if self.unsaved is not None:
            self.unsaved.append(frame)

    def waited(self, wait_s: float) -> None:
        self._histograms["queue_wait_ms"].add(wait_s * 1e3)

    def answered(self, model: str, decision: str, sent_s: float, took_s: float, requests: int) -> None:
        self._histograms["model_time_ms"].add(took_s * 1e3)
        self.span(model, decision, sent_s, took_s, requests)

    def spoke(self, model: str, sent_s: float, first_s: float | None, last_s: float, tokens: int) -> None:
        """With no `first_s`, it was not a reply that anybody waited for."""
        if first_s is not None:
            self._histograms["first_token_ms"].add((first_s - sent_s) * 1e3)
            if tokens > 1 and last_s > first_s:
                self._histograms["tokens_per_s"].add((tokens - 1) / (last_s - first_s))
        self.span(model, "speech", sent_s, last_s - sent_s, tokens)

    def span(self, worker: str, name: str, start_s: float, took_s: float, size: int) -> None:
        self.spans.append(span := Span(worker, name, start_s - self.began_s, took_s, size))
        if self.unsaved is not None:
            self.unsaved.append(span)

    def percentiles(self) -> dict[str, dict[str, float | None]]:
        """Each within 1% of its true value."""
        return {name: histogram.summary() for name, histogram in self._histograms.items()}

"""How many answers were on time and followed a rule or agreed with the model, estimated from the audits.

A rule's answer, a forced one and the model's own count as right. Guesses and fallbacks are right as often as the
audits of the same decision in the same stretch were. With no audits they count as wrong, and the interval allows for
either. A ticket that got no answer in time is wrong.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from tickmind.decision.answer import GUESSES
from tickmind.report.run import OUTCOMES, DecisionLog, RecordedRun
from tickmind.store.recording import Audited

_MOST_STRETCHES, _LEAST_STRETCHES, _AUDITS_EACH = 30, 6, 40
_KINDS = ("model", "cache", "forced", "rule"), GUESSES, ("fallback",)
_TAIL = 0.025

Floats = NDArray[np.float64]


class Curve(NamedTuple):
    """For each stretch of game time that had any answers."""

    middles_s: Floats
    answers: Floats
    low: Floats
    estimate: Floats
    high: Floats
    shares: dict[str, Floats]


def curve(run: RecordedRun, stretches: int | None = None) -> Curve:
    audits = sum(len(log.audits) for log in run.logs)
    usual = min(max(audits // _AUDITS_EACH, _LEAST_STRETCHES), _MOST_STRETCHES) if audits else _MOST_STRETCHES
    count = stretches or usual
    length_s = max(run.game_s, 1e-9) / count

    def stretch(at_s: float) -> int:
        return min(max(int(at_s / length_s), 0), count - 1)

    sources, right = np.zeros((count, len(OUTCOMES))), np.zeros((3, count))
    for log in run.logs:
        own, tallies = np.zeros_like(sources), np.zeros((2, 2, count))
        for counted in log.counts:
            own[stretch(counted.at_s)] += *counted.sources, counted.missed
        for audit in log.audits:
            if given := _given(audit, log):
                tallies[int(audit.guess is None), int(given != audit.truth), stretch(audit.at_s)] += 1
        known, *unknown = (own[:, list(map(OUTCOMES.index, kind))].sum(axis=1) for kind in _KINDS)
        right += known + sum(calls * _rate(*tally) for calls, tally in zip(unknown, tallies, strict=True))
        sources += own
    answers = sources.sum(axis=1)
    used = answers > 0
    low, estimate, high = right[:, used] / answers[used]
    shares = dict(zip(OUTCOMES, sources[used].T / answers[used], strict=True))
    return Curve((np.flatnonzero(used) + 0.5) * length_s, answers[used], low, estimate, high, shares)


def _given(audit: Audited, log: DecisionLog) -> str | None:
    if audit.guess or audit.fallback or log.fallback is None:
        return audit.guess or audit.fallback
    return log.fallback if not audit.allowed or log.fallback in audit.allowed else audit.allowed[0]


def _rate(right: Floats, wrong: Floats) -> Floats:
    """Clopper and Pearson's 95% interval, with the plain share between its ends."""
    low = np.where(right > 0, betaincinv(np.maximum(right, 1), wrong + 1, _TAIL), 0.0)
    high = np.where(wrong > 0, betaincinv(right + 1, np.maximum(wrong, 1), 1 - _TAIL), 1.0)
    return np.array([low, right / np.maximum(right + wrong, 1), high])

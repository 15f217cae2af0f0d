import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta

from cases import field
from tickmind.distill.admission import RISK, DriftAlarm, Looks, upper_bound
from tickmind.distill.audit_sampler import AuditSampler
from tickmind.distill.validator import Audit, Validator


@given(st.integers(0, 300), st.integers(1, 3000))
def test_bound_is_clopper_and_pearsons(wrong, right):
    assert upper_bound(wrong, wrong + right) == pytest.approx(beta.ppf(1 - RISK, wrong + 1, right), abs=2e-5)


def test_any_number_of_looks_spends_no_more_than_the_risk():
    looks = Looks()
    assert 0.99 * RISK < sum(looks.spend() for _ in range(10_000)) < RISK


def ever_speaks(error, seed):
    rng, validator = random.Random(seed), Validator(field())
    for cell in range(1500):
        validator.add(Audit(cell, None, "left", "right" if rng.random() < error else "left"))
        validator.retire()
        if validator.near_is_admitted:
            return True
    return False


def test_rung_just_over_the_limit_is_seldom_let_in_however_often_it_is_looked_at():
    assert sum(ever_speaks(0.051, seed) for seed in range(200)) <= 200 * RISK
    assert all(ever_speaks(0.01, seed) for seed in range(50))


def test_alarm_rings_on_a_burst_and_not_on_the_usual_errors():
    rng, alarm = random.Random(0), DriftAlarm()
    assert not any(alarm.is_raised_by(rng.random() > 0.015, 0.05) for _ in range(3000))
    assert any(alarm.is_raised_by(False, 0.05) for _ in range(4))


@pytest.mark.parametrize("at_once", [False, True])
def test_every_place_in_a_frame_is_audited_equally_often_at_the_rate_asked_for(at_once):
    sampler, picked = AuditSampler(seed=0), []
    for frame in range(20_000):
        sampler.review(frame / 10, picks_per_s=2)
        picked += sampler.picks_among(4, most=16) if at_once else [place for place in range(4) if sampler.picks()]
    assert np.bincount(picked).tolist() == pytest.approx([1000] * 4, rel=0.1)


def test_smallest_max_error_needs_more_audits_than_any_game_gives():
    assert Looks().audits_needed(5e-324) > 10**12

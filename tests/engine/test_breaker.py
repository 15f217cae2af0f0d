import pytest

from tickmind.engine.breaker import Breaker
from tickmind.inference.model import Failure


def requests_in_an_outage(failure, seconds=60):
    """Four slots, and replies that take a tenth of a second. When each request was sent, and the breaker."""
    breaker, flying, sent = Breaker(), [], []
    for step in range(10 * seconds + 200):
        now = step / 10
        for at in flying:
            breaker.fail(failure, at, now) if at < seconds else breaker.succeed(at)
        flying = [now + 1e-3] * breaker.room(4, now)
        sent += flying
    return sent, breaker


@pytest.mark.parametrize("fault", ["down", "busy"])
def test_outage_costs_few_requests_and_is_soon_seen_to_be_over(fault):
    sent, breaker = requests_in_an_outage(Failure("", fault=fault))
    assert sum(at < 60 for at in sent) <= 20
    assert min(at for at in sent if at >= 60) < 71
    assert (breaker.is_open, breaker.room(4, 99)) == (False, 4)


def test_retry_after_is_honoured():
    sent, _ = requests_in_an_outage(Failure("", fault="busy", retry_after_s=25))
    assert [round(at) for at in sent if at < 60] == [0, 0, 0, 0, 25, 50]


def test_wrong_key_is_tried_once_a_minute():
    sent, _ = requests_in_an_outage(Failure("", fault="setup"), 200)
    assert [round(at) for at in sent if at < 200] == [0, 0, 0, 0, 60, 120, 180]

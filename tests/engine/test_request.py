from typing import get_args

import pytest

from cases import keeper
from tickmind.engine.request import TRANSITIONS, Request, Route, Status


def test_every_status_can_be_reached_and_an_ended_request_stays_ended():
    assert {"waiting"}.union(*TRANSITIONS.values()) == set(get_args(Status))
    request = Request(("key", 0, None), keeper(), 0, None, {}, Route(hard=False, on_device=False), 0.0)
    for status in "sent", "abandoned", "answered":
        assert not request.is_over
        request.become(status)
    with pytest.raises(AssertionError, match="cannot go from"):
        request.become("waiting")

import pytest

import tickmind as tm
from tickmind.worker.host import Loading, Ready
from tickmind.worker.watchdog import Watchdog
from tickmind.worker.wire import Heartbeat


def looks_until_ended(watchdog, report, cpu_share=0.0, is_suspended=pytest.fail):
    """`None` if a day passes with none."""
    for second in range(1, 86_400):
        if report:
            watchdog.hear(report)
        watchdog.look(second * cpu_share, is_suspended)
        if watchdog.down:
            return second
    return None


def ready():
    watchdog = Watchdog()
    watchdog.hear(Ready())
    return watchdog


@pytest.mark.parametrize(("cpu_share", "minutes"), [(0, 2), (0.001, 2), (1, 30)])
def test_start_that_gets_nowhere_ends_with_its_stage_named(cpu_share, minutes):
    watchdog = Watchdog()
    watchdog.hear(Loading("loading", 0))
    assert looks_until_ended(watchdog, Heartbeat(), cpu_share) == minutes * 60
    assert f"no progress for {minutes} minutes while loading" in watchdog.down.cause
    assert watchdog.down.lasting


def test_accelerator_that_hangs_does_not_fail_a_game_that_waits():
    watchdog = Watchdog()
    watchdog.hear(Loading("accelerating", 0))
    assert (looks_until_ended(watchdog, Heartbeat()), watchdog.down.lasting) == (120, False)


def test_slow_download_is_left_alone():
    assert looks_until_ended(Watchdog(), Loading("downloading", 0.1)) is None


def test_idle_or_busy_worker_is_left_alone_and_the_system_is_not_asked_about_it():
    assert looks_until_ended(ready(), Heartbeat()) is None
    assert looks_until_ended(ready(), None, cpu_share=1) is None


def test_silent_worker_is_ended_soon_if_it_is_suspended_and_later_if_not():
    assert looks_until_ended(ready(), None, is_suspended=lambda: True) == 3
    assert looks_until_ended(ready(), None, is_suspended=lambda: False) == 20


@pytest.mark.slow
def test_import_that_hangs_in_the_worker_ends_in_an_error(tiny, tmp_path, monkeypatch):
    (tmp_path / "onnxruntime.py").write_text("import time; time.sleep(1000)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with tm.Mind(tiny) as mind, pytest.raises(tm.TickmindError, match="no progress for 2 minutes while starting"):
        mind.wait()

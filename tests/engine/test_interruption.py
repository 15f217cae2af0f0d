import threading
import time

from scripted_server import Server, well

import tickmind as tm
from cases import FRAME, Spy, keeper, model_stats, numbered, shot, until, wide

WIDE = wide(max_error=0)


def test_live_work_interrupts_a_request_that_nobody_waits_for_and_cancelled_work_stops():
    hung_up = threading.Semaphore(0)

    def script(exchange):
        if "goalkeeper" in str(exchange.body):
            return well(exchange)
        exchange.rfile.read(1)
        return hung_up.release()

    slow = wide(prompt="Take your time.")
    with Server(script) as server, tm.Mind(tm.OpenAIModel("m", base_url=server.url, concurrency=1, timeout=99)) as mind:
        ticket = mind.ask(slow, numbered(0), within=1e6)
        until(lambda: server.requests, mind)
        ticket.cancel()
        until(lambda: hung_up.acquire(blocking=False), mind)
        mind.prepare(slow)
        until(lambda: len(server.requests) == 2, mind)
        assert until(mind.ask(keeper(), shot(), within=1e6).take, mind).action == "left"
        assert hung_up.acquire(timeout=30)
        assert (model_stats(mind)["stopped"], model_stats(mind)["failures"]) == (2, 0)
        until(lambda: len(server.requests) == 4, mind)
        assert model_stats(mind)["spend"]["input_tokens"] > 100


def test_embedded_model_is_stopped_in_mid_pass_and_answers_as_before(small):
    wordy = wide(prompt="Think of the ball. " * 1200)
    with tm.Mind(small) as mind:
        (before,) = mind.ask_and_wait(keeper(), [shot()])
        mind.forget(keeper())
        mind.prepare(wordy)
        until(lambda: model_stats(mind)["in_flight"], mind)
        assert until(mind.ask(keeper(), shot(), within=1e6).take, mind) == before
        assert model_stats(mind)["stopped"] == 1
        assert model_stats(mind)["spend"]["input_tokens"] < 3000


def test_job_that_left_as_live_work_is_finished_though_its_ticket_runs_out():
    with tm.Mind(tm.FunctionModel(spy := Spy(), latency=0.05)) as mind:
        for n in range(10_000):
            mind.ask(WIDE, numbered(n), within=0)
            mind.tick(FRAME)
            if spy.states:
                break
        assert model_stats(mind)["stopped"] == 0


def test_reset_stops_the_work_for_the_old_save():
    with tm.Mind(tm.FunctionModel(spy := Spy(), latency=60)) as mind:
        mind.decide(keeper(), shot())
        mind.tick(FRAME)
        mind.reset()
        assert mind.wait()
        assert (spy.states, model_stats(mind)["stopped"]) == ([], 1)


def test_paid_request_is_not_cut_off_for_work_that_can_wait():
    def script(exchange):
        time.sleep(0.1)
        well(exchange)

    with Server(script) as server, tm.Mind(tm.OpenAIModel("m", base_url=server.url, concurrency=1)) as mind:
        mind.ask_and_wait(WIDE, [numbered(0)])
        mind.prepare(WIDE)
        until(lambda: len(server.requests) == 2, mind)
        mind.decide(WIDE, numbered(777))
        assert until(mind.ask(WIDE, numbered(778), within=1e6).take, mind)
        assert model_stats(mind)["stopped"] == 0

import threading

import tickmind as tm
from cases import FRAME, keeper, model_stats, numbered, shot, until, wide
from tickmind.engine.clock import LIVE_BATCH_S


def test_function_runs_off_the_games_thread_and_results_surface_only_in_tick():
    threads = []
    with tm.Mind(tm.FunctionModel(lambda *_: threads.append(threading.current_thread()) or "left")) as mind:
        ticket = mind.ask(keeper(), shot(), within=1e6)
        mind.tick(FRAME)
        until(lambda: threads)
        assert threads != [threading.current_thread()]
        assert ticket.status == "pending"
        until(lambda: mind.tick(0) or ticket.status == "ready")


def test_function_answers_as_many_states_at_once_as_its_concurrency():
    together = threading.Barrier(4, timeout=30)
    with tm.Mind(tm.FunctionModel(lambda *_: together.wait() * "" or "left", concurrency=4)) as mind:
        assert {answer.source for answer in mind.ask_and_wait(wide(), map(numbered, range(4)))} == {"model"}


def test_batches_shrink_for_a_slow_model():
    def second_batch(latency):
        with tm.Mind(tm.FunctionModel(lambda *_: "left", latency=latency)) as mind:
            mind.ask_and_wait(decision := wide(), [numbered(0)])
            for n in range(1, 100):
                mind.decide(decision, numbered(n))
            mind.tick(FRAME)
            return model_stats(mind)["in_flight"]

    assert second_batch(LIVE_BATCH_S) == 1 < second_batch(0) <= 32


def test_close_does_not_wait_for_a_function_that_hangs():
    entered, over = threading.Event(), threading.Event()
    with tm.Mind(tm.FunctionModel(lambda *_: entered.set() or over.wait(60))) as mind:
        ticket = mind.ask(keeper(), shot(), within=1e6)
        until(entered.is_set, mind)
    assert ticket.status == "cancelled"
    assert mind.decide(keeper(), shot()).source == "fallback"
    over.set()

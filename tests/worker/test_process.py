import gc
import http.server
import signal
import socket
import subprocess
import sys
import threading

import psutil
import pytest

import tickmind as tm
from cases import FRAME, keeper, model_stats, play, rule, shot, until, workers

KEEPER = keeper()


@pytest.fixture
def hub_at(monkeypatch, tmp_path):
    """Points workers at a hub on loopback, with nothing downloaded yet."""

    def point(port):
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))

    return point


@pytest.fixture
def offline(hub_at):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hub_at(deaf.getsockname()[1])
        yield


def test_built_model_answers_a_live_game_with_no_network(small, offline):
    with tm.Mind(small) as mind:
        assert mind.decide(KEEPER, shot()).source == "fallback"
        ticket = mind.ask(KEEPER, shot(2), within=1e6)
        assert until(ticket.take, mind).source == "model"
        until(lambda: mind.decide(KEEPER, shot()).source == "cache", mind)
        answer = mind.decide(KEEPER, shot())
        assert answer.model == small
        assert sum(answer.probabilities.values()) == pytest.approx(1)
        assert answer.confidence == max(answer.probabilities.values())
        assert sys.platform == "win32" or workers()[0].nice() > psutil.Process().nice()
    assert not workers()


@pytest.mark.parametrize(("name", "cause"), [("./no such folder", "no such folder"), ("some/model", "be reached")])
def test_missing_model_is_logged_once_and_the_game_goes_on(name, cause, offline, warnings):
    with tm.Mind(name) as mind:
        ticket = mind.ask(KEEPER, shot(), within=1e6)
        until(lambda: model_stats(mind)["restarts"] >= 2, mind)
        assert (mind.decide(KEEPER, shot()).source, ticket.status) == ("fallback", "failed")
        for block in mind.wait, lambda: mind.ask_and_wait(KEEPER, [shot()]):
            with pytest.raises(tm.TickmindError, match=cause):
                block()
    assert [cause in line for line in warnings()] == [True]


def test_model_that_turns_up_later_is_picked_up(own_tiny):
    hidden = own_tiny.rename(own_tiny.with_name("hidden"))
    with tm.Mind(own_tiny) as mind:
        until(lambda: model_stats(mind)["status"] == "unavailable", mind)
        hidden.rename(own_tiny)
        until(lambda: model_stats(mind)["status"] == "loading", mind)
        until(lambda: mind.decide(KEEPER, shot()).source == "cache", mind)
        assert model_stats(mind)["error"] is None


@pytest.mark.parametrize("lockstep", [False, True])
@pytest.mark.slow
def test_killed_worker_is_restarted_and_its_requests_sent_again(tiny, warnings, lockstep):
    with tm.Mind(tiny, lockstep=lockstep) as mind:
        mind.wait()
        (worker,) = workers()
        worker.suspend()
        ticket = mind.ask(KEEPER, shot(), within=1e6)
        mind.tick(FRAME)
        assert model_stats(mind)["in_flight"] == 1
        worker.kill()
        assert until(ticket.take, mind).source == "model"
    assert ["its process" in line for line in warnings()] == [True]


def test_frozen_worker_holds_up_neither_the_game_nor_close(tiny):
    with tm.Mind(tiny) as mind:
        mind.wait()
        workers()[0].suspend()
        mind.decide(keeper(prompt="More than a pipe holds. " * 8000), shot())
        play(mind, 1)
        assert mind.wait(timeout=0.05) is False
    assert not workers()


def test_prompt_that_is_too_long_is_an_error_that_says_so(tiny, warnings):
    wordy = keeper(prompt="Dive now. " * 400)
    with tm.Mind(tiny) as mind:
        with pytest.raises(tm.TickmindError, match=r"too long: 1,\d+ tokens, and the model takes 512"):
            mind.ask_and_wait(wordy, [shot()])
        assert mind.ask_and_wait(KEEPER, [shot()])[0].source == "model"
    assert ["too long" in line for line in warnings()] == [True]


def test_lockstep_answer_arrives_in_the_same_frame_however_slow_the_model(tiny):
    with tm.Mind(tiny, lockstep=True) as mind:
        ticket = mind.ask(KEEPER, shot(), within=1)
        statuses = [mind.tick(FRAME) and ticket.status for _ in range(30)]
    assert statuses == ["pending"] * 29 + ["ready"]


def test_close_ends_a_download_that_hangs(hub_at):
    asked, over = threading.Event(), threading.Event()

    class Hanging(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.set()
            over.wait(60)

        do_GET = do_HEAD

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hanging) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub_at(server.server_port)
        mind = tm.Mind("some/model")
        until(asked.is_set)
        mind.close()
        mind.close()
        assert not workers()
        over.set()
        server.shutdown()
    with pytest.raises(tm.TickmindError, match="closed"):
        mind.wait()


def test_opening_and_closing_fifty_times_leaks_nothing(tiny):
    def held():
        process = psutil.Process()
        handles = process.num_handles() if sys.platform == "win32" else process.num_fds()
        return threading.active_count(), handles, process.children()

    gc.collect()
    before = held()
    for round_ in range(50):
        with tm.Mind(tiny) as mind, tm.Mind(tm.FunctionModel(rule, latency=60, concurrency=2)) as other:
            other.decide(KEEPER, shot())
            other.tick(FRAME)
            mind.wait(timeout=round_ / 1000)
    tm.Mind(tiny)  # and one that nobody closes
    assert held() == before


def test_import_leaves_out_what_only_a_mind_or_a_store_needs():
    script = "import sys, tickmind; print({'psutil', 'shutil', 'sqlite3', 'subprocess'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"set()"


@pytest.mark.parametrize("loaded", [False, True])
def test_no_process_outlives_a_killed_game(tiny, tmp_path, loaded):
    (tmp_path / "tokenizers.py").write_text("raise ImportError('a file of the game hides a library')")
    script = f"import sys, tickmind\nmind = tickmind.Mind(sys.argv[1])\nmind.wait({None if loaded else 0.1})\n"
    script += "print({'onnxruntime', 'scipy', 'tokenizers'} & set(sys.modules), flush=True)\nsys.stdin.read()"
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", script, tiny], stdin=pipe, stdout=pipe, cwd=tmp_path) as game:
        assert game.stdout.readline().strip() == b"set()"
        (worker,) = until(lambda: workers(game.pid))
        game.send_signal(getattr(signal, "SIGKILL", signal.SIGTERM))

    def gone():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert until(gone)


def test_frozen_game_does_not_start_itself_as_the_worker(monkeypatch):
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    with tm.Mind("some/model") as mind, pytest.raises(tm.TickmindError, match="frozen"):
        mind.wait()


def test_worker_that_is_suspended_is_replaced(tiny):
    with tm.Mind(tiny) as mind:
        mind.wait()
        (first,) = workers()
        until(lambda: mind.telemetry()["memory_bytes"]["workers"] > 1e7)
        first.suspend()
        assert mind.ask_and_wait(keeper(), [shot()])[0].source == "model"
        assert not first.is_running()


def test_library_that_reads_standard_input_gets_none_of_the_workers_requests(tiny, tmp_path, monkeypatch):
    """On Windows even a look at it, as SciPy's DLLs take, would wait for ever."""
    (tmp_path / "ml_dtypes.py").write_text("import os; raise ImportError(f'it read {os.read(0, 99)}')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("TICKMIND_CACHE", str(tmp_path))
    with tm.Mind(tiny) as mind, pytest.raises(tm.TickmindError, match="it read b''"):
        mind.wait(timeout=90)

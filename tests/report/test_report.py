import random
import re
import shutil
import sqlite3

import numpy as np
import pytest
from click.testing import CliRunner

import tickmind as tm
from cases import field, keeper, lockstep, lunch, numbered, play, roam, shot, spot, thirds, town, wide
from tickmind.cli import main
from tickmind.report.advice import advise
from tickmind.report.rightness import curve
from tickmind.report.run import read_run

NASTY = '<script>document.title = "hacked"</script><img src="x">'


def report(run, output, status=0):
    result = CliRunner().invoke(main, ["report", str(run), "-o", str(output)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output if status else output.read_text("utf-8")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A student learns a rule, foresight goes to waste, and a crowd lives a day. With the true share that was right."""
    path, rng, decision = tmp_path_factory.mktemp("run") / "run.tick", random.Random(0), field(max_error=0.1)
    with lockstep(lambda d, s: thirds(d, s) if "x" in s else next(iter(d.actions)), latency=0.1, record=path) as mind:
        for _ in range(30):
            mind.expect(keeper(name=NASTY), shot(rng.uniform(-3, 3), rng.uniform(0, 20)), within=1)
            mind.tick(0.3)
        results = roam(mind, decision, 120, rng)
        for state in (spot(rng) for _ in range(50)):
            told, answer = mind.explain(decision, state), mind.decide(decision, state)
            assert (told["action"], told["source"]) == (answer.action, answer.source)
        assert "student" in told["scores"]
        with town(mind) as crowd:
            crowd.on(lunch(), when="hunger", above=0.5)
            crowd.run()
    return path, np.mean([right for _, right in results])


def test_estimate_from_the_audits_brackets_the_truth(recorded):
    run = read_run(recorded[0])
    run.logs = [log for log in run.logs if log.decision.name == "field"]
    whole, stretches = curve(run, 1), curve(run)
    assert whole.low[0] < recorded[1] < whole.high[0] < whole.low[0] + 0.2
    assert stretches.estimate[0] + 0.2 < stretches.estimate[-1] > 0.9


def test_tickets_that_miss_their_moment_are_wrong_and_blocking_calls_do_not_count(tmp_path):
    with lockstep(latency=0.5, record=tmp_path / "run") as mind:
        for n in range(20):
            ticket = mind.ask(wide(), numbered(n), within=0.1 if n % 4 else 9)
            play(mind, 2)
            ticket.take()
            mind.ask_and_wait(wide(), [numbered(100 + n)])
    assert curve(read_run(tmp_path / "run"), 1).high.tolist() == [0.25]


def test_fallback_function_is_as_right_as_its_audits(tmp_path):
    decision = field(fallback=lambda state: thirds(None, state), voters=0)
    with lockstep(thirds, latency=0.1, record=tmp_path / "run") as mind:
        roam(mind, decision, 10, random.Random(0))
    assert curve(read_run(tmp_path / "run"), 1).estimate.tolist() == [1.0]


def test_advice_spares_what_only_moves_the_probabilities(tmp_path):
    def leaning(decision, state):
        stay = 0.42 if state["kick"] == "a shot" else 0.02
        return {"left" if state["ball"] < 0 else "right": 1 - stay, "stay": stay}

    with lockstep(leaning, record=tmp_path / "run") as mind:
        mind.prepare(keeper())
        mind.wait()
    advice = "\n".join(advise(read_run(tmp_path / "run")))
    assert re.findall(r'feature "(\w+)" never changes', advice) == ["shooter"]
    assert ("remove it" in advice, "reached 42%" in advice) == (False, True)


def test_advice_names_the_idle_feature_the_torn_bin_and_the_unused_action(tmp_path):
    def torn(decision, state):
        return {"left": 0.55, "right": 0.45} if abs(state["ball"]) < 0.9 else "left" if state["ball"] < 0 else "right"

    with lockstep(torn, record=tmp_path / "run") as mind:
        mind.prepare(keeper())
        mind.wait()
    advice = "\n".join(advise(read_run(tmp_path / "run")))
    assert re.findall(r'feature "(\w+)" never changes', advice) == ["shooter", "kick"]
    assert re.findall(r'the bin "(.*?)" of "ball" is too wide', advice) == ["coming straight at you"]
    assert 'never chose "stay"' in advice


@pytest.mark.slow
def test_page_stands_alone_in_chromium_and_keeps_text_as_text(recorded, tmp_path):
    api = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on the PATH")
    report(recorded[0], tmp_path / "report.html")
    with api.sync_playwright() as driver:
        page, news = driver.chromium.launch(executable_path=chromium).new_page(), []
        for event in "request", "console", "pageerror":
            page.on(event, lambda each: news.append(each))
        page.goto((tmp_path / "report.html").as_uri())
        sections = page.eval_on_selector_all("section", "all => all.map(each => each.id)")
        widths = page.eval_on_selector_all("polyline", "all => all.map(each => each.getBBox().width)")
        assert " ".join(sections) == "advice rightness decisions actions time disagreements foresight ledger"
        assert (len(news), page.locator("script, img").count(), NASTY in page.inner_text("body")) == (1, 0, True)
        assert (len(widths) > 8, min(widths) > 400) == (True, True)


def test_every_frame_is_exported_and_an_empty_run_has_a_page(recorded, tmp_path):
    assert len(report(recorded[0], tmp_path / "frames.csv").splitlines()) == 1 + 30 + 2400
    assert "trainer" in report(recorded[0], tmp_path / "trace.json")
    assert NASTY not in report(recorded[0], tmp_path / "report.html")
    tm.Mind([], record=tmp_path / "empty").close()
    assert "Nothing stands out" in report(tmp_path / "empty", tmp_path / "empty.html")


def test_run_that_was_cut_short_has_a_page_and_a_damaged_one_an_error(recorded, tmp_path):
    path = shutil.copyfile(recorded[0], tmp_path / "run")
    with sqlite3.connect(path) as sql:
        sql.execute("DELETE FROM notes WHERE rowid > 9")
    assert "cut short" in report(path, tmp_path / "report.html")
    with sqlite3.connect(path) as sql:
        sql.execute("UPDATE notes SET content = 7")
    assert "damaged" in report(path, tmp_path / "report.html", 1)

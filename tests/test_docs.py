"""Every Python and TOML snippet in the manual runs. A page's snippets share their names, as a reader's would."""

import re
import runpy
import shutil
import sys

import pytest

import tickmind as tm
from cases import ROOT, snippets

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page, "python")], ids=lambda page: page.name)
def test_snippets_run_and_their_assertions_hold(page, small, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for toml in snippets(page, "toml"):
        (tmp_path / "guard.toml").write_text(toml)
    names = {}
    for code in snippets(page, "python"):
        exec(re.sub(r"tm\.Mind\((?=\)|store=)", f"tm.Mind({small!r}, ", code), names)
    for value in names.values():
        if isinstance(value, tm.Mind):
            value.close()
    assert names["tm"] is tm


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page, "toml")], ids=lambda page: page.name)
def test_toml_snippets_are_decisions(page, tmp_path):
    for toml in snippets(page, "toml"):
        (tmp_path / "guard.toml").write_text(toml)
        assert tm.Decision.load(tmp_path / "guard.toml").actions


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def leads(file, section):
        if not (target := page.parent / file if file else page).exists():
            return False
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if section else []
        return not section or section in (re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings)

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    assert [link for link in links if not leads(*link)] == []


def test_reference_has_every_export():
    named = re.findall(r"`(?:foresight\.)?(\w+)", (ROOT / "docs" / "reference.md").read_text("utf-8"))
    assert {*tm.__all__, *tm.foresight.__all__} - {"foresight", *named} == set()


def test_ci_runs_the_readmes_test_command():
    (command,) = [line for block in snippets(PAGES[0], "sh") for line in block.splitlines() if "pytest" in line]
    assert command in (ROOT / ".ci" / "run").read_text().splitlines()


@pytest.mark.slow
def test_herd_example_ends_up_on_its_student(capsys):
    herd = runpy.run_path(str(ROOT / "examples" / "herd.py"))
    assert herd["mind"].stats()["shares"]["student"] > 0.3
    assert "student" in capsys.readouterr().out


def run_example(name, model, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name, str(model)])
    return runpy.run_path(str(ROOT / "examples" / name))


def test_evacuation_is_short_and_fills_a_shelter_to_the_brim(small, monkeypatch):
    places = run_example("evacuation.py", small, monkeypatch)["crowd"].residents
    assert 0 < (places["place"] == "school").sum() <= 400
    assert (places["place"] == "hall").sum() == 250
    assert not ((places["place"] == "school") & (places["district"] == "south")).any()
    assert len((ROOT / "examples" / "evacuation.py").read_text().splitlines()) < 60


@pytest.mark.slow
def test_mesa_model_gets_thousands_of_decisions_from_nine_answers(small, monkeypatch):
    stats = run_example("mesa_wealth.py", small, monkeypatch)["stats"]
    assert (stats["models"][0]["answers"], stats["sources"]["cache"] > 10_000) == (9, True)
    assert stats["sources"]["fallback"] == 0


@pytest.mark.slow
def test_vaccine_study_is_short_and_its_arms_part_on_the_day_of_the_campaign(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    effects = run_example("vaccine_study.py", small, monkeypatch)["result"].effects
    assert (effects["effect"][:10] == 0).all() & (effects["effect"][29] != 0)
    assert effects["control"][0] == pytest.approx(0.01, abs=0.005)
    assert (tmp_path / "vaccine_study.png").exists()
    assert len((ROOT / "examples" / "vaccine_study.py").read_text().splitlines()) <= 60

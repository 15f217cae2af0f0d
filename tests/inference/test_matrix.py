import json

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from tickmind.cli import main
from tickmind.inference.default import default_model
from tickmind.inference.local_model import DEFAULT_MODEL, ReducedModel
from tickmind.inference.matrix import Entry, Hardware, read_matrix, recommend, this_hardware, write_matrix

BIG = Entry(this_hardware(), "a/big", "cpu", "int8", 2, "2026-01-01T00:00:00+00:00", 100, 200, 300, 5, 10, 7, 2e9, 0.97)
SLIM = replace(BIG, precision="int4", p99_ms=600, decisions_per_s=3, peak_memory_bytes=1.2e9, quality=0.975)
SMALL = replace(BIG, model="a/small", p99_ms=50, decisions_per_s=30, peak_memory_bytes=0.5e9, quality=0.6)
PHONE = replace(BIG, hardware=Hardware("ARM", 8, 6, "Android"), quality=1.0, peak_memory_bytes=1e8)


def matrix(*arguments):
    return CliRunner().invoke(main, ["matrix", *map(str, arguments)], catch_exceptions=False)


def saved(path, *entries):
    write_matrix(path, list(entries))
    return path


@pytest.mark.parametrize(
    ("p99_ms", "memory_bytes", "best"), [(1e3, 4e9, BIG), (1e3, 1.5e9, SLIM), (100, 4e9, SMALL), (10, 4e9, None)]
)
def test_recommendation_is_the_best_within_the_budget(p99_ms, memory_bytes, best):
    assert recommend([SMALL, SLIM, BIG], p99_ms, memory_bytes) == best


def test_files_merge_by_machine_and_the_later_measurement_stays(tmp_path):
    later = replace(BIG, measured="2026-02-01T00:00:00+00:00", p50_ms=100)
    files = "--merge", saved(tmp_path / "a", later, PHONE), "--merge", saved(tmp_path / "b", BIG, SMALL)
    result = matrix(*files, "-o", tmp_path / "all", "--max-latency", 100)
    assert set(read_matrix(tmp_path / "all")) == {later, PHONE, SMALL}
    assert ("a/small on cpu" in result.stderr, "Android: nothing" in result.stderr) == (True, True)


def test_regression_is_named_and_fails_but_noise_does_not(tmp_path):
    def against(entry):
        return matrix("--merge", saved(tmp_path / "new", entry), "--against", saved(tmp_path / "old", BIG))

    assert against(replace(BIG, p50_ms=220, quality=0.96)).exit_code == 0
    assert "nothing was compared" in against(PHONE).stderr
    assert "overwritten" in matrix("--against", tmp_path / "old", "-o", tmp_path / "old").stderr
    worse = against(replace(BIG, tokens_per_s=7, quality=0.9))
    assert (worse.exit_code, worse.stderr.count("regression:"), "was 10, and is 7" in worse.stderr) == (1, 2, True)


def test_default_model_fits_the_memory_and_follows_this_machines_matrix(tmp_path, monkeypatch, warnings):
    assert ("1.7B" in default_model(1.6e9).model.name, default_model(1.6e9).model.precision) == (True, "int4")
    assert DEFAULT_MODEL not in {default_model(memory).model.name for memory in (1e9, 2e9, 3.9e9)}
    assert ("360M" in default_model(0).model.name, type(default_model(0).model)) == (True, ReducedModel)
    monkeypatch.setenv("TICKMIND_MATRIX", str(saved(tmp_path / "m", BIG, SMALL, PHONE)))
    assert default_model(1e9).model.name == "a/small"
    saved(tmp_path / "m", replace(BIG, model=str(tmp_path / "gone")), replace(SMALL, backend="cuda"))
    assert (default_model().model.name, default_model().model.backend) == ("a/small", "auto")
    (tmp_path / "m").write_text("{")
    assert ("360M" in default_model(1e9).model.name, "ignored" in warnings()[0]) == (True, True)


def test_command_measures_a_model_and_keeps_what_the_file_had(tiny, tmp_path):
    output = saved(tmp_path / "m.json", PHONE)
    result = matrix("--model", tiny, "--model", tmp_path, "--backend", "cpu", "--precision", "int8", "-o", output)
    assert (result.exit_code, "left out" in result.stderr) == (1, True)
    (entry,) = [entry for entry in json.loads(output.read_bytes())["entries"] if entry["model"] != "a/big"]
    assert (entry["runs"], entry["p50_ms"] <= entry["p99_ms"], entry["peak_memory_bytes"] > 5e7) == (100, True, True)
    assert (0.1 < entry["quality"] < 0.8, len(read_matrix(output))) == (True, 2)

import json
import shutil
from pathlib import Path, PurePosixPath

import pytest

from tickmind.errors import PackageError
from tickmind.package import writing


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("TICKMIND_BUILD_CACHE", str(tmp_path / "cache"))
    (folder := tmp_path / "project").mkdir()
    return folder


def write(project, files, **options):
    writing.write(project, {"part": {PurePosixPath(name): content for name, content in files.items()}}, **options)


def state(project):
    return {path.relative_to(project).as_posix(): path.is_dir() or path.read_bytes() for path in project.rglob("*")}


def test_users_file_is_replaced_only_by_force(project):
    (project / "b").write_bytes(b"mine")
    with pytest.raises(PackageError, match="--force"):
        write(project, {"a": b"1", "b": b"2"})
    assert state(project) == {"b": b"mine"}
    write(project, {"b": b"2"}, force=True)
    assert state(project)["b"] == b"2"


def test_only_files_that_were_written_and_never_edited_are_removed(project):
    (project / "already").write_bytes(b"same")
    write(project, {"already": b"same", "edited": b"1", "stale": b"1"})
    (project / "edited").write_bytes(b"2")
    write(project, {})
    assert set(state(project)) == {"already", "edited", writing.RECORD_FILE}


def test_unchanged_file_is_not_written_again_and_a_damaged_one_is(project):
    write(project, files := {"good": b"1", "bad": b"2"})
    before = (project / "good").stat()
    (project / "bad").write_bytes(b"")
    write(project, files)
    assert ((project / "good").stat().st_ino, state(project)["bad"]) == (before.st_ino, b"2")


def test_record_cannot_remove_a_file_outside_the_project(project):
    write(project, {"a": b"1"})
    (outside := project.parent / "a").write_bytes(b"1")
    record = json.loads((project / writing.RECORD_FILE).read_bytes())
    record["parts"]["part"]["../a"] = record["parts"]["part"]["a"]
    (project / writing.RECORD_FILE).write_text(json.dumps(record))
    write(project, {})
    assert outside.exists()


@pytest.mark.parametrize("failure", [PermissionError(13, "Permission denied"), KeyboardInterrupt()])
@pytest.mark.parametrize("failing_move", range(6))
def test_failure_at_any_step_leaves_the_project_as_it_was(project, monkeypatch, failure, failing_move):
    write(project, {"old": b"1", "changed": b"1"})
    before, moves, move = state(project), iter(range(99)), shutil.move

    def fail_once(source, target):
        if next(moves) == failing_move:
            raise failure
        move(source, target)

    monkeypatch.setattr(shutil, "move", fail_once)
    with pytest.raises((PackageError, KeyboardInterrupt)):
        write(project, {"changed": b"2", "new/deep/file": b"2"})
    assert state(project) == before


def test_failure_leaves_no_new_folder(project):
    with pytest.raises(PackageError, match="Nothing was changed"):
        write(project / "new" / "game", {"a": b"1", "a/b": Path(__file__)})
    assert state(project) == {}

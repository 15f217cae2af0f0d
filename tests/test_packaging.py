"""Fresh installs, outside the checkout. They use uv, which makes one in seconds."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from websockets.sync.client import connect

from cases import ROOT, SMALL
from clients.engines import serving

pytestmark = pytest.mark.slow

CITY = "demo", "city", "--model", "stand-in", "--residents", "50"
USES = {
    "openai": ("doctor", "--model", "any", "--base-url", "http://127.0.0.1:1/v1"),
    "gguf": ("convert", SMALL, "--to", "gguf", "-o", "converted"),
    "demo": (*CITY, "--plot", "city.png"),
    "package": ("package", "--engine", "c", "--platform", "linux", "-o", "game"),
    "parquet": (*CITY, "--json", "--events", "events.parquet"),
    "ray": (*CITY, "--json", "--ray"),
    "server": ("serve",),
    "llama": ("doctor", "--model", "model.gguf"),
}
"""A command that needs each extra."""


def uv(*arguments):
    pytest.importorskip("uv")
    command = sys.executable, "-m", "uv", "--quiet", *arguments
    environment = os.environ | {"UV_SYSTEM_CERTS": "1"}
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


class Install:
    def __init__(self, folder, requirement, python=sys.executable):
        self.folder, self.python = folder, folder / "venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
        uv("venv", "--python", python, folder / "venv")
        own_build = ["--no-binary", "tickmind"] if "git+" in requirement else []
        uv("pip", "install", "--python", self.python, "--only-binary", ":all:", *own_build, requirement)

    def run(self, *arguments):
        return subprocess.run(
            [self.python, "-m", "tickmind", *arguments], cwd=self.folder, capture_output=True, text=True
        )

    def plays_the_demo(self):
        result = self.run("demo", "goalkeeper", "--headless", "--seconds", "5", "--json", "--model", SMALL)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)["decisions"] > 0


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that a file which either lacks is missed."""
    uv("build", "--out-dir", folder := tmp_path_factory.mktemp("dist"), ROOT)
    return next(folder.glob("*.whl")).as_uri()


@pytest.fixture(scope="module")
def core(wheel, tmp_path_factory):
    return Install(tmp_path_factory.mktemp("core"), f"tickmind @ {wheel}")


def test_core_is_small_and_needs_no_compiler_and_no_torch(core):
    names = {each["name"] for each in json.loads(uv("pip", "list", "--python", core.python, "--format", "json"))}
    assert (len(names) <= 40, names & {"anthropic", "gguf", "openai", "rich", "torch"}) == (True, set())
    decided = core.run("decide", ROOT / "examples" / "keeper.toml", "--model", SMALL).stdout
    assert decided.count(",rule") + decided.count(",model") == 12


def test_wheel_carries_the_native_sources_and_the_clients(core):
    program = "from tickmind.package.resources import *; print(NATIVE, CLIENTS, LICENCE, sep='\\n')"
    native, clients, licence = map(Path, subprocess.check_output([core.python, "-c", program], text=True).splitlines())
    needed = native / "CMakeLists.txt", clients / "godot/addons/tickmind", clients / "unreal/Tickmind", licence
    assert [path for path in needed if not (path.exists() and path.is_relative_to(core.folder))] == []


def test_every_extra_is_tried():
    assert set(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]) == {
        *USES,
        "anthropic",
        "study",
        "test",
    }


@pytest.mark.parametrize("extra", USES)
def test_missing_extra_names_the_command_that_installs_it(core, extra):
    result = core.run(*USES[extra])
    assert (result.returncode, f'pip install "tickmind[{extra}]"' in result.stderr) == (1, True)
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(("extra", "kind"), [("anthropic", "AnthropicModel"), ("openai", "OpenAIModel")])
def test_line_in_the_error_installs_the_sdk_and_the_model_then_starts(wheel, extra, kind, tmp_path):
    install = Install(tmp_path, f"tickmind @ {wheel}")
    uv("pip", "install", "--python", install.python, "pip")
    program = f"import tickmind as tm; tm.Mind(tm.{kind}('any', base_url='http://127.0.0.1:1')).wait()"
    error = subprocess.run([install.python, "-c", program], capture_output=True, text=True).stderr
    subprocess.run(error.rpartition("run: ")[2], shell=True, check=True)
    subprocess.run([install.python, "-c", program], check=True)


@pytest.mark.parametrize("extra", ["gguf", "parquet", "ray"])
def test_extra_works_alone(wheel, extra, tmp_path):
    """llama compiles for ten minutes, so it is installed once, by .ci/run --full."""
    result = Install(tmp_path, f"tickmind[{extra}] @ {wheel}").run(*USES[extra])
    assert result.returncode == 0, result.stderr


def test_study_works_alone_and_is_named_where_it_is_missing(core, wheel, tmp_path):
    program = (
        "import tickmind as tm; crowd = tm.Crowd(tm.Mind([]), {'wealth': [1, 2]}); crowd.track('wealth'); "
        "crowd.experiment({'control': None, 'same': None}, days=1, seeds=2).plot('effects.png')"
    )
    assert 'tickmind[study]"' in subprocess.run([core.python, "-c", program], capture_output=True, text=True).stderr
    subprocess.run([Install(tmp_path, f"tickmind[study] @ {wheel}").python, "-c", program], cwd=tmp_path, check=True)
    assert (tmp_path / "effects.png").exists()


def test_server_works_alone(wheel, tmp_path):
    command = Install(tmp_path, f"tickmind[server] @ {wheel}").python, "-m", "tickmind"
    with (
        serving("--model", tmp_path, command=command) as server,
        connect(f"ws{server.url[4:]}/v1/ws", proxy=None) as socket,
    ):
        assert "version" in json.loads(socket.recv(60))


def test_demos_run_from_a_wheel(wheel, tmp_path):
    install = Install(tmp_path, f"tickmind[demo] @ {wheel}")
    assert install.plays_the_demo()
    assert (install.run(*USES["demo"]).returncode, (tmp_path / "city.png").exists()) == (0, True)


@pytest.mark.skipif(not (shutil.which("git") and (ROOT / ".git").exists()), reason="it needs git and a clone")
def test_demo_runs_from_a_git_url(tmp_path):
    subprocess.run(["git", "clone", "--quiet", "--bare", ROOT, origin := tmp_path / "origin.git"], check=True)
    assert Install(tmp_path, f"tickmind[demo] @ git+{origin.as_uri()}").plays_the_demo()


@pytest.mark.skipif("TICKMIND_NEWEST_PYTHON" not in os.environ, reason="no newer Python is named")
def test_newest_python_passes_the_usual_tests(wheel, tmp_path):
    install = Install(tmp_path, f"tickmind[test] @ {wheel}", os.environ["TICKMIND_NEWEST_PYTHON"])
    subprocess.run([install.python, "-m", "pytest", "-q", "-p", "no:cacheprovider"], cwd=ROOT, check=True)

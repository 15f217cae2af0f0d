"""The Unreal plugin's core, built with g++. The tests themselves are in clients/unreal/tests."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from cases import ROOT
from clients.engines import CONFORMANCE, LORE, STAND_IN, build_libraries, need, serving, write_field_policy
from clients.scripts import SCRIPTS, check_script

pytestmark = pytest.mark.slow

UNREAL = ROOT / "clients" / "unreal"
MODULE = UNREAL / "Tickmind" / "Source" / "Tickmind"
SUITES = [UNREAL / "tests" / f"{suite}.cpp" for suite in ("alone", "scripted", "live", "native")]
TESTS = [test for suite in SUITES for test in re.findall(r"^TEST\((\w+)\)", suite.read_text(encoding="utf-8"), re.M)]
# Unreal builds without exceptions or RTTI, and takes a shadowed name or an undefined macro for an error.
FLAGS = ["-std=c++17", "-fno-exceptions", "-fno-rtti", "-Wall", "-Wextra", "-Wshadow", "-Wundef", "-Werror"]


def gxx(*arguments):
    line = [need("g++"), *FLAGS, "-fsanitize=address", f"-I{MODULE / 'Public'}", *arguments]
    return subprocess.run(line, capture_output=True, text=True, timeout=300, check=False)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    for header in "rapidjson/document.h", "libwebsockets.h":
        if gxx("-M", "-xc++", f"-include{header}", os.devnull).returncode:
            pytest.skip(f"{header} is not installed")
    folder = tmp_path_factory.mktemp("unreal")
    # Most of a file's time goes into the standard headers, so the core is one translation unit, and the tests another.
    units = {
        folder / "core.o": sorted((MODULE / "Private" / "Core").glob("*.cpp")),
        folder / "tests.o": [*SUITES, UNREAL / "tests" / "scripts.cpp", UNREAL / "tests" / "main.cpp"],
    }

    def compile_unit(unit):
        return gxx(*(f"-include{source}" for source in units[unit]), "-c", "-xc++", os.devnull, "-o", unit)

    with ThreadPoolExecutor() as pool:
        for step in *pool.map(compile_unit, units), gxx(*units, "-lwebsockets", "-ldl", "-o", folder / "tests"):
            assert step.returncode == 0, step.stderr
    return folder / "tests"


@pytest.fixture(scope="module")
def environment(program):
    with serving(ROOT / "examples" / "keeper.toml", "--lore", LORE) as server:
        policies = {"KEEPER": ROOT / "examples" / "keeper.policy.json", "FIELD": write_field_policy(program.parent)}
        servers = {"URL": server.url, "PYTHON": STAND_IN[0], "STAND_IN": STAND_IN[1]}
        libraries = {kind.upper(): path / "libtickmind.so" for kind, path in build_libraries(program.parent).items()}
        yield os.environ | policies | servers | libraries | {"CONFORMANCE": CONFORMANCE}


@pytest.fixture(scope="module")
def results(program, environment):
    with (file := program.with_name("results.json")).open("wb") as output:
        subprocess.run([program, "play_the_scripts"], env=environment, stdout=output, timeout=150, check=True)
    return file


@pytest.mark.parametrize("script", SCRIPTS)
def test_script_in_cpp(results, script):
    check_script(script, results)


@pytest.mark.parametrize("test", TESTS)
def test_in_cpp(program, environment, test):
    run = subprocess.run([program, test], env=environment, capture_output=True, timeout=150, check=False)
    assert run.returncode == 0, run.stderr[-4000:].decode(errors="replace")


@pytest.mark.parametrize("plugin", sorted(UNREAL.glob("*/*.uplugin")), ids=lambda path: path.stem)
def test_a_plugin_has_the_rules_of_each_module_that_it_names(plugin):
    named = [module["Name"] for module in json.loads(plugin.read_bytes())["Modules"]]
    assert [f"{name}.Build.cs" for name in named] == [rules.name for rules in plugin.parent.glob("Source/*/*.Build.cs")]

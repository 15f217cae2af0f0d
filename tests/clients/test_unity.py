"""The Unity package on the .NET SDK. The tests themselves are in clients/unity/tests."""

import json
import os
import re
import subprocess
import sys
from importlib.metadata import version

import pytest

from cases import ROOT
from clients.engines import CONFORMANCE, LORE, STAND_IN, build_libraries, need, serving, write_field_policy
from clients.scripts import SCRIPTS, check_script

pytestmark = pytest.mark.slow

CLIENT = ROOT / "clients" / "unity"
PACKAGE = CLIENT / "com.tickmind.client"
TESTS = [
    test
    for path in sorted(CLIENT.glob("tests/*Tests.cs"))
    for test in re.findall(r"public static void (\w+)", path.read_text("utf-8"))
]
TOKEN = "a-token-for-tests"
# The stand-in, which first writes its process id to the file that its first argument names.
TELLING_ITS_PID = f"""
import os, pathlib, runpy, sys
pathlib.Path(sys.argv.pop(1)).write_text(str(os.getpid()))
runpy.run_path({STAND_IN[1]!r})
"""


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    need("dotnet")
    return tmp_path_factory.mktemp("unity")


@pytest.fixture(scope="module")
def libraries(scratch):
    return build_libraries(scratch) | {"missing": scratch}


def run_tests(scratch, part, library):
    line = [need("dotnet"), scratch / "Tests.dll", part, scratch / "settings.json"]
    environment = os.environ | {"TICKMIND_TOKEN": TOKEN, "LD_LIBRARY_PATH": str(library)}
    return subprocess.check_output(line, env=environment, encoding="utf-8", timeout=200)


@pytest.fixture(scope="module")
def output(scratch, libraries):
    environment = os.environ | {"TICKMIND_TOKEN": TOKEN}
    examples = re.findall(r"```csharp\n(.*?)```", (ROOT / "docs" / "unity.md").read_text("utf-8"), re.S)
    sources = [scratch / f"Example{number}.cs" for number in range(len(examples))]
    for source, example in zip(sources, examples, strict=True):
        source.write_text(example, "utf-8")

    with (
        subprocess.Popen([sys.executable, CLIENT / "build.py", scratch, *sources]) as build,
        serving(ROOT / "examples" / "keeper.toml", "--lore", LORE, env=environment) as server,
    ):
        assert build.wait() == 0, "the package, its tests or an example in the docs does not compile"
        settings = {
            "url": server.url,
            "token": TOKEN,
            "python": sys.executable,
            "command": [sys.executable, "-c", TELLING_ITS_PID],
            "keeper": ROOT / "examples" / "keeper.policy.json",
            "field": write_field_policy(scratch),
            "conformance": CONFORMANCE,
            "scratch": scratch,
        }
        (scratch / "settings.json").write_text(json.dumps(settings, default=str))
        return run_tests(scratch, "test", libraries["whole"])


@pytest.mark.parametrize("test", TESTS)
def test_in_dotnet(output, test):
    assert f"{test}: passed" in output.splitlines(), output


@pytest.mark.parametrize("script", SCRIPTS)
def test_script_in_dotnet(output, scratch, script):
    check_script(script, scratch / "results.json")


@pytest.mark.parametrize(
    ("kind", "cause"), [("missing", "DllNotFound"), ("foreign", "DllNotFound"), ("partial", "tickmind_send")]
)
def test_a_library_that_does_not_load_leaves_a_game_on_its_baked_policy(output, scratch, libraries, kind, cause):
    """Each in a process of its own, since a process loads one library of that name."""
    assert cause in run_tests(scratch, "unloadable", libraries[kind])


def test_every_asset_has_a_meta_file_with_a_guid_of_its_own():
    """Unity cannot write them into a package from a git URL, and ignores an asset that has none."""
    metas = set(PACKAGE.rglob("*.meta"))
    assets = {path for path in PACKAGE.rglob("[!.]*") if not path.name.endswith("~")} - metas
    assert {path.with_suffix("") for path in metas} == assets
    assert len({re.search(r"^guid: ([0-9a-f]{32})$", path.read_text(), re.M)[1] for path in metas}) == len(metas)


def test_the_manifest_and_the_assemblies_name_what_exists():
    manifest = json.loads((PACKAGE / "package.json").read_text())
    assert (manifest["name"], manifest["version"]) == (PACKAGE.name, version("tickmind"))
    assert all((PACKAGE / sample["path"]).is_dir() for sample in manifest["samples"])
    assemblies = [json.loads(path.read_text()) for path in PACKAGE.rglob("*.asmdef")]
    references = {name for assembly in assemblies for name in assembly.get("references", ())}
    assert references - {assembly["name"] for assembly in assemblies} == {"Unity.InferenceEngine"}

"""Runs CMake, Ninja and Zig from their Python packages, so that nothing has to be on PATH."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from tickmind.errors import PackageError
from tickmind.package.progress import bar

EXE = ".exe" if sys.platform == "win32" else ""
# What a shell sets for its own compiler would put this machine's headers and instructions into a player's library.
_COMPILER_SETTINGS = re.compile(
    r"CC|CXX|(C|CXX|CPP|LD)FLAGS|CPATH|C(PLUS)?_INCLUDE_PATH|LIBRARY_PATH|SDKROOT|CMAKE_\w+"
)
_STEP = re.compile(r"\[ *(\d+)/ *(\d+)\]")
_CAUSE = re.compile(r"\berror\b|failed to|No space left|Killed", re.IGNORECASE)
_SHOWN_LINES = 12


def zig_folder() -> Path:
    return Path(str(files("ziglang")))


def configure(source: Path, build: Path, toolchain: Path, zig_target: str, **variables: str | Path) -> None:
    import ninja

    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_MAKE_PROGRAM": Path(ninja.BIN_DIR, f"ninja{EXE}"),
        "CMAKE_TOOLCHAIN_FILE": toolchain,
        "ZIG": zig_folder() / f"zig{EXE}",
        "ZIG_TARGET": zig_target,
    } | variables
    options = [f"-D{name}={value.as_posix() if isinstance(value, Path) else value}" for name, value in settings.items()]
    cmake(f"preparing the compiler for {zig_target}", build, "-G", "Ninja", "-S", source, "-B", build, *options)


def cmake(stage: str, build: Path, *arguments: str | Path) -> None:
    import cmake

    run(stage, [Path(cmake.CMAKE_BIN_DIR, f"cmake{EXE}"), *arguments], build / "tickmind.log")


def run(stage: str, command: Sequence[str | Path], log: Path) -> None:
    """Blocks until the program ends, and shows its `[done/all]` lines as a bar. A failure raises with its cause."""
    log.parent.mkdir(parents=True, exist_ok=True)
    environment = {name: value for name, value in os.environ.items() if not _COMPILER_SETTINGS.fullmatch(name)}
    with (
        bar(stage, unit="step") as progress,
        log.open("w", encoding="utf-8", buffering=1) as written,
        subprocess.Popen(
            command,
            env=environment | {"NINJA_STATUS": "[%f/%t] "},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as process,
    ):
        for line in process.stdout or ():
            written.write(line)
            if step := _STEP.match(line):
                progress.total = int(step[2])
                progress.update(int(step[1]) - progress.n)
    if process.returncode:
        raise PackageError(f"{stage} failed:\n{_cause(log)}\nThe whole log is {log}")


def _cause(log: Path) -> str:
    lines = log.read_text(encoding="utf-8").splitlines()
    first = next((number for number, line in enumerate(lines) if _CAUSE.search(line) and not _STEP.match(line)), None)
    shown = lines[-_SHOWN_LINES:] if first is None else lines[first : first + _SHOWN_LINES]
    return "\n".join(f"  {line[:300]}" for line in shown)

"""Builds the native library. Its dependencies are cached apart from it, since they take nearly all of the time."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from tickmind.extras import need_extra
from tickmind.package import tools
from tickmind.package.cache import alone, build_cache, cached, digest
from tickmind.package.platforms import host_target
from tickmind.package.resources import DATA, NATIVE
from tickmind.package.sources import sources

_DEPENDENCIES = NATIVE / "cmake" / "dependencies"


def need_tools() -> None:
    need_extra("package", "building the native library", "cmake", "ninja", "pypi_simple", "ziglang")


def library(zig_target: str) -> Path:
    """The folder whose bin/ and licences/ a game ships. Blocks for minutes, unless it is cached."""
    prefix = dependencies(zig_target)
    settings: dict[str, str | Path] = {
        "TICKMIND_DEPENDENCIES": prefix,
        "TICKMIND_VERSION": version("tickmind"),
        "TICKMIND_DATA": DATA,
    }

    def fill(folder: Path) -> None:
        with _configured(NATIVE, zig_target, **settings) as build:
            tools.cmake("compiling tickmind", build, "--build", build)
            _install(build, folder)

    inputs = [NATIVE / name for name in ("CMakeLists.txt", "cmake", "godot", "include", "src")]
    return cached("library", digest(prefix.name, version("tickmind"), *sorted(DATA.glob("*.toml")), *inputs), fill)


def dependencies(zig_target: str) -> Path:
    """The folder that CMake takes as TICKMIND_DEPENDENCIES."""

    def fill(folder: Path) -> None:
        with _configured(_DEPENDENCIES, zig_target) as build:
            tools.cmake("compiling llama.cpp, once for this platform", build, "--build", build)
            _install(build, folder)

    return cached("dependencies", _dependencies_key(zig_target), fill)


def quantizer() -> Path:
    """The program that rounds a GGUF file to Q4_K_M. It shares its object files with this machine's library."""
    name = f"tickmind-quantize{tools.EXE}"

    def fill(folder: Path) -> None:
        with _configured(_DEPENDENCIES, host_target()) as build:
            tools.cmake("compiling llama.cpp's quantiser, once", build, "--build", build, "-t", "tickmind-quantize")
            (build / name).replace(folder / name)

    return cached("quantizer", _dependencies_key(host_target()), fill) / name


def _dependencies_key(zig_target: str) -> str:
    need_tools()
    return digest(zig_target, version("ziglang"), sources().name, _DEPENDENCIES)


@contextmanager
def _configured(project: Path, zig_target: str, **settings: str | Path) -> Iterator[Path]:
    """Yields the build folder, which is kept, so that a build that was interrupted goes on where it stopped."""
    toolchain = _DEPENDENCIES / "zig.cmake"
    key = digest(str(project), zig_target, toolchain, str(tools.zig_folder()), version("ziglang"), sources().name)
    build = build_cache() / f"objects-{key}"
    with alone(build):
        tools.configure(project, build, toolchain, zig_target, TICKMIND_SOURCES=sources(), **settings)
        yield build


def _install(build: Path, folder: Path) -> None:
    tools.cmake("storing the result", build, "--install", build, "--prefix", folder, "--component", "tickmind")

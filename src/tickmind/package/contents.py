"""Which files a game gets, and where each engine wants them."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tickmind.errors import DefinitionError, PackageError
from tickmind.files import read_text
from tickmind.package.cache import files_in
from tickmind.package.models import ShippedModel
from tickmind.package.platforms import PLATFORMS, Platform
from tickmind.package.resources import CLIENTS, LICENCE, LICENCE_TEXTS, NATIVE
from tickmind.package.writing import Files
from tickmind.search.lore import MAX_LORE_BYTES, read_lore

_FILE_NAME = re.compile(r"\w[\w .-]{0,99}")
_LORE_SUFFIXES = ".md", ".markdown", ".txt"
_log = logging.getLogger("tickmind")


@dataclass(frozen=True, slots=True)
class Layout:
    client_source: Path
    client: str
    data: str
    libraries: str
    """It is formatted with the `platform`."""

    def libraries_of(self, platform: Platform) -> PurePosixPath:
        return PurePosixPath(self.libraries.format(platform=platform))


LAYOUTS = {
    "godot": Layout(
        CLIENTS / "godot/addons/tickmind", "addons/tickmind", "tickmind", "addons/tickmind/native/{platform.name}"
    ),
    "unity": Layout(
        CLIENTS / "unity/com.tickmind.client",
        "Packages/com.tickmind.client",
        "Assets/StreamingAssets/tickmind",
        "Assets/Plugins/tickmind/{platform.name}",
    ),
    "unreal": Layout(
        CLIENTS / "unreal/Tickmind",
        "Plugins/Tickmind",
        "Plugins/Tickmind/Data",
        "Plugins/Tickmind/Binaries/ThirdParty/{platform.unreal_folder}",
    ),
    "c": Layout(NATIVE / "include", "", "", ""),
}


def check_platforms(engine: str, platforms: Sequence[Platform]) -> None:
    if engine == "unity" and PLATFORMS["linux-arm64"] in platforms:
        raise DefinitionError("Unity has no desktop player for linux-arm64")
    if len({LAYOUTS[engine].libraries_of(each) / each.library for each in platforms}) < len(platforms):
        raise DefinitionError("the libraries of linux and linux-arm64 have one name; package each into its own folder")


def check_decision_names(names: Sequence[str]) -> None:
    for place, name in enumerate(names):
        if not _FILE_NAME.fullmatch(name):
            raise DefinitionError(f'the decision "{name}" cannot name a file; use letters, digits, "_" and "-"')
        if name.casefold() in map(str.casefold, names[:place]):
            raise DefinitionError(f'two decisions are named "{name}"; rename one')


def lore_files(paths: Sequence[Path]) -> dict[str, bytes]:
    """By name, and in UTF-8, which is all that the native library reads."""
    found: dict[str, bytes] = {}
    for document in read_lore(paths):
        name = document.name if document.name.lower().endswith(_LORE_SUFFIXES) else f"{document.name}.txt"
        if name in found:
            raise DefinitionError(f'two files of lore are named "{name}"; rename one')
        try:
            found[name] = read_text(Path(str(document.path)), MAX_LORE_BYTES).encode()
        except ValueError as error:
            raise DefinitionError(f"the lore {document.path} cannot be read: {error}") from None
    return found


def check_library(build: Path, platform: Platform) -> None:
    if not (build / "bin" / platform.library).is_file():
        raise PackageError(f"{build} is not a build for {platform.name}: it has no bin/{platform.library}")


def engine_parts(engine: str, builds: Mapping[Platform, Path], project: Path) -> dict[str, Files]:
    """The client, and the libraries of those builds."""
    layout = LAYOUTS[engine]
    licences = PurePosixPath(layout.data, "licences")
    parts = {"client": _copied(layout.client_source, PurePosixPath(layout.client))}
    parts["licences"] = {
        licences / "tickmind.txt": LICENCE,
        licences / "glin-profanity.txt": LICENCE_TEXTS / "glin-profanity.txt",
    }
    for platform, build in builds.items():
        folder = layout.libraries_of(platform)
        parts[str(folder / platform.library)] = _copied(build / "bin", folder) | _copied(build / "licences", licences)
    if engine == "godot":
        parts["extension"] = {PurePosixPath(layout.client, "native/tickmind.gdextension"): _extension(builds, project)}
    return parts


def data_parts(
    engine: str,
    model: ShippedModel,
    embedder: ShippedModel | None,
    policies: Mapping[str, Path],
    lore: Mapping[str, bytes],
) -> dict[str, Files]:
    data = PurePosixPath(LAYOUTS[engine].data)
    parts = {
        "model": _model_files(model, data, "model.gguf"),
        "embedder": _model_files(embedder, data, "embedder.bin") if embedder else {},
    }
    for name, policy in policies.items():
        parts[f"policy {name}"] = {data / f"{name}.policy.json": policy}
    if lore:
        parts["lore"] = {data / "lore" / name: text for name, text in lore.items()}
    return parts


def _copied(source: Path, target: PurePosixPath) -> Files:
    return {target / path.relative_to(source).as_posix(): path for path in files_in(source)}


def _model_files(model: ShippedModel, data: PurePosixPath, name: str) -> Files:
    folder, texts = data / "licences" / PurePosixPath(name).stem, model.licence_files
    if not texts and (model.licence_name or "").lower() == "apache-2.0":
        texts = (LICENCE_TEXTS / "Apache-2.0.txt",)
    if not texts:
        _log.warning("%s came with no licence file; add its licence to %s before you ship", model.name, folder)
    notice = f"{name} is {model.name}, in GGUF form.\nIts licence: {model.licence_name or 'not stated'}\n"
    files: Files = {folder / text.name: text for text in texts}
    return {data / name: model.file, folder / "about.txt": notice.encode(), **files}


def _extension(builds: Mapping[Platform, Path], project: Path) -> bytes:
    """It lists the platforms of earlier runs too. Godot copies the dependencies into an exported game."""
    libraries, dependencies = [], []
    for platform in PLATFORMS.values():
        folder = LAYOUTS["godot"].libraries_of(platform)
        found = builds[platform] / "bin" if platform in builds else project / folder
        if (found / platform.library).is_file():
            modules = sorted(found.glob(f"*tickmind-*{Path(platform.library).suffix}"))
            listed = ", ".join(f'"res://{folder / module.name}": ""' for module in modules)
            libraries.append(f'{platform.godot_tags} = "res://{folder / platform.library}"')
            dependencies.append(f"{platform.godot_tags} = {{{listed}}}")
    configuration = ['entry_symbol = "tickmind_godot_init"', 'compatibility_minimum = "4.2"']
    sections = {"configuration": configuration, "libraries": libraries, "dependencies": dependencies}
    return "\n".join(
        f"[{name}]\n" + "".join(f"{line}\n" for line in lines) for name, lines in sections.items()
    ).encode()

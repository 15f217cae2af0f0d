"""Compiles the package and its tests with the .NET SDK's compiler alone: no Unity, no project file, no NuGet.

`python build.py FOLDER [MORE.cs ...]` writes FOLDER/Tests.dll, which `dotnet` runs. With `--game PACKAGE`, it writes
FOLDER/Game.dll from that copy of the package and the given sources, and `mono` runs it too.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
PACKAGE = HERE / "com.tickmind.client"

# The SDK has no Newtonsoft.Json for .NET Standard. These facades lead the .NET Framework build's references there.
FACADES = {
    "System": [
        "Uri",
        "ComponentModel.IBindingList",
        "ComponentModel.ICustomTypeDescriptor",
        "ComponentModel.INotifyPropertyChanged",
        "ComponentModel.INotifyPropertyChanging",
        "ComponentModel.ITypedList",
        "Collections.Specialized.INotifyCollectionChanged",
    ],
    "System.Core": ["Dynamic.IDynamicMetaObjectProvider"],
}
ECMA_KEY = bytes(8) + b"\x04" + bytes(7)  # the public placeholder that the framework's assemblies are named with


def find_sdk():
    listed = subprocess.run(["dotnet", "--list-sdks"], capture_output=True, text=True, check=True).stdout
    sdks = re.findall(r"^(\S+) \[(.*)\]", listed, re.M) or sys.exit("dotnet has no SDK; install one")
    version, folder = sdks[-1]
    return Path(folder) / version


def build(out, more, game_package=None):
    sdk = find_sdk()
    standard = sdk / "ref" / "netstandard.dll"  # 2.0, and so a subset of Unity's 2.1
    newtonsoft = sdk / "TestHostNetFramework" / "Newtonsoft.Json.dll"
    major = sdk.name.split(".")[0]
    pack = max((sdk.parents[1] / "packs" / "Microsoft.NETCore.App.Ref").glob(f"{major}.*"))
    facades = out / "facades"
    facades.mkdir(parents=True, exist_ok=True)

    def csc(target, sources, references, *options):
        lines = ["-nologo", "-nostdlib", "-langversion:9.0", "-optimize", "-warnaserror", f'-out:"{target}"', *options]
        lines += [f'-r:"{path}"' for path in references] + [f'"{path}"' for path in sources]
        target.with_suffix(".rsp").write_text("\n".join(lines), encoding="utf-8")
        line = ["dotnet", sdk / "Roslyn" / "bincore" / "csc.dll", "-noconfig", f"@{target.with_suffix('.rsp')}"]
        subprocess.run(line, check=True, env=os.environ | {"DOTNET_TieredPGO": "0", "DOTNET_gcServer": "0"})
        return target

    def facade(name):
        lines = ['[assembly: System.Reflection.AssemblyVersion("4.0.0.0")]']
        lines += [
            f"[assembly: System.Runtime.CompilerServices.TypeForwardedTo(typeof(System.{t}))]" for t in FACADES[name]
        ]
        (source := facades / f"{name}.cs").write_text("\n".join(lines))
        return csc(facades / f"{name}.dll", [source], [standard], "-t:library", "-publicsign", f'-keyfile:"{key}"')

    (key := facades / "ecma.snk").write_bytes(ECMA_KEY)
    with ThreadPoolExecutor() as pool:
        references = [standard, sdk / "ref" / "mscorlib.dll", newtonsoft, *pool.map(facade, FACADES)]
    runtime = (game_package or PACKAGE) / "Runtime"
    sources, documented = (runtime / "Core").rglob("*.cs"), f'-doc:"{out / "Tickmind.Core.xml"}"'
    core = csc(out / "Tickmind.Core.dll", sources, references, "-t:library", "-unsafe", documented)

    sources = [*(runtime / "Components").rglob("*.cs"), *more]
    if game_package:
        program = out / "Game.dll"
        sources.append(HERE / "tests" / "FakeUnity.cs")
        shutil.copy(newtonsoft, out)  # the build that both runtimes load
    else:
        program = out / "Tests.dll"
        sources += [*(PACKAGE / "Samples~").rglob("*.cs"), *(HERE / "tests").rglob("*.cs")]
        references = [newtonsoft, *pack.glob("ref/*/*.dll")]
        shutil.copy(sdk / "Newtonsoft.Json.dll", out)  # the build that is meant for this runtime
    csc(program, sources, [core, *references], "-nowarn:0649")  # Unity, not code, assigns serialised fields
    framework = {"name": "Microsoft.NETCore.App", "version": f"{major}.0.0"}
    settings = {"System.Globalization.Invariant": True, "System.Runtime.TieredCompilation": False}
    options = {"framework": framework, "configProperties": settings}
    program.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("more", nargs="*")
    parser.add_argument("--game", type=Path, metavar="PACKAGE")
    options = parser.parse_args()
    build(options.folder.resolve(), options.more, options.game)

"""Starting the worker's process on each system, and keeping it out of the game's way."""

import contextlib
import os
import signal
import site
import subprocess
import sys
from pathlib import Path

_OWN_GROUP = None if sys.platform == "win32" else 0  # Ctrl-C is for the game, which may catch it and play on


def spawn(folder: Path) -> subprocess.Popen[bytes]:
    command, variables = _command()
    environment = os.environ | variables | {"OPENBLAS_NUM_THREADS": "1"}
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.BELOW_NORMAL_PRIORITY_CLASS | subprocess.CREATE_NEW_PROCESS_GROUP
    pipe = subprocess.PIPE
    child = subprocess.Popen(
        command, stdin=pipe, stdout=pipe, cwd=folder, env=environment, creationflags=flags, process_group=_OWN_GROUP
    )
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, child.pid, min(os.getpriority(os.PRIO_PROCESS, 0) + 10, 19))
    return child


def confine(pid: int, confined: bool) -> None:
    """Linux gives even a low priority its turns. With two busy workers on two cores, those made 1.3% of frames late."""
    if sys.platform == "linux" and len(cores := sorted(os.sched_getaffinity(0))) > 1:
        with contextlib.suppress(OSError):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                os.sched_setaffinity(int(thread.name), cores[1:] if confined else cores)


def ending(status: int) -> str:
    return f"ended with status {status}" if status >= 0 else f"was ended by a signal: {signal.strsignal(-status)}"


def _command() -> tuple[list[str], dict[str, str]]:
    """The command line, and the environment variables that it needs."""
    if getattr(sys, "frozen", False):
        if not getattr(sys, "tickmind_can_be_worker", False):  # the game would start itself without end
            raise OSError("a frozen program has no Python to start it with, unless PyInstaller froze it")
        return [sys.executable], {"TICKMIND_WORKER": "1"}
    python, variables, root = sys.executable, {}, Path(__file__).parents[2]
    # A game may carry its own copy of tickmind. But site-packages must not be put before the standard library.
    if root not in map(Path, [*site.getsitepackages(), site.getusersitepackages()]):
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(root), os.environ.get("PYTHONPATH")]))
    if sys.platform == "win32" and sys.prefix != sys.base_prefix:
        # A virtual environment's python.exe only launches the real one, and we would watch and measure the launcher.
        python, variables["__PYVENV_LAUNCHER__"] = getattr(sys, "_base_executable", python), python
    # -P keeps the game's folder off the child's path, where a file such as queue.py would hide the real one.
    return [python, "-P", "-m", "tickmind.worker"], variables

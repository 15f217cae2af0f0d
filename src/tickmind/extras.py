"""The parts that are installed only on request."""

import sys
from importlib.util import find_spec

from tickmind.errors import DefinitionError


def need_extra(extra: str, purpose: str, *modules: str) -> None:
    """Raises, with the command that installs it, unless those modules are there."""
    if all(map(find_spec, modules)):
        return
    install = f'pip install "tickmind[{extra}]"'
    if getattr(sys, "frozen", False):
        raise DefinitionError(f"{purpose} needs an extra; before you freeze the program, run: {install}")
    # A bare `pip` may be another Python's, since a virtual environment need not be activated.
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    if sys.platform == "win32" and " " in python:
        install += " (in PowerShell, put & in front)"
    raise DefinitionError(f"{purpose} needs an extra; run: {python} -m {install}")

"""The files that are not Python: a wheel holds them in this package, and a clone has them at its top."""

from pathlib import Path

_HERE = Path(__file__).resolve().parent
_TOP = _HERE / "files" if (_HERE / "files").is_dir() else _HERE.parents[2]

NATIVE, CLIENTS = _TOP / "native", _TOP / "clients"
LICENCE = CLIENTS / "unity" / "com.tickmind.client" / "LICENSE.md"  # the one copy that a wheel and a clone both have
LICENCE_TEXTS = _HERE / "licences"
DATA = _HERE.parent
"""Its TOML files are compiled into the native library."""

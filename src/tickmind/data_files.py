"""The wordings, patterns and thresholds that Python shares with the native library."""

import re
import tomllib
from pathlib import Path
from typing import Any


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(name).read_text("utf-8"))


WORDING, PATTERNS, THRESHOLDS = _read("wording.toml"), _read("patterns.toml"), _read("thresholds.toml")


def pattern(section: str, name: str) -> re.Pattern[str]:
    """Some take milliseconds to compile, so call it at import, and not in a frame."""
    return re.compile(re.sub(r"<<(\w+)>>", lambda part: PATTERNS["parts"][part[1]], PATTERNS[section][name]))

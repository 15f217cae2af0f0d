"""The file of `tickmind talk --save`: conversations by name, each with the persona whose memories they are."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import click

from tickmind.dialogue.conversation import Conversation
from tickmind.errors import TickmindError
from tickmind.files import read_json, whole_file
from tickmind.tables import printable

_WHAT, _MAX_BYTES = "saved conversations", 64_000_000
_NUMBERED = re.compile(r" \(\d+\)$")


class SavedTalks:
    """A second character of one name is saved as "Odo (2)"."""

    def __init__(self, path: Path, cast: Mapping[str, str], resumed: Sequence[str], ambiguous: Collection[str]) -> None:
        """`cast` has the personas by name. What was saved with none goes by its name, unless that is ambiguous."""
        if not path.parent.is_dir():
            raise click.UsageError(f"there is no folder {path.parent} for {path.name}")
        self._path, self._saved = path, read_save(path)
        self._personas = {name: " ".join(persona.split()) for name, persona in cast.items()}
        by_persona = {str(entry["persona"]): key for key, entry in self._saved.items() if "persona" in entry}
        self._keys = {name: by_persona[persona] for name, persona in self._personas.items() if persona in by_persona}
        for name in (cast.keys() & self._saved.keys()) - {*ambiguous, *self._keys}:
            if "persona" not in self._saved[name]:
                self._keys[name] = name
        for key in resumed:
            self._keys = {name: own for name, own in self._keys.items() if own != key} | {self._heir(key): key}

    def load_into(self, talks: Mapping[str, Conversation]) -> None:
        for name, key in self._keys.items():
            try:
                talks[name].load(self._saved[key])
            except TickmindError as error:
                raise click.ClickException(f"{self._path}, {printable(key)}: {error}") from None
        for key in self._saved:
            if (name := _NUMBERED.sub("", key)) in talks and name not in self._keys:
                advice = f'--resume "{printable(key)}" goes on with it'
                click.echo(f"{self._path} keeps a conversation that may be another persona's; {advice}", err=True)

    def write(self, name: str, talk: Conversation) -> None:
        """The file is read again, since another terminal may have added to it."""
        saved = read_save(self._path)
        free = (key for number in count(1) if (key := f"{name} ({number})" if number > 1 else name) not in saved)
        key = self._keys.setdefault(name, next(free))
        saved.pop(key, None)  # of two with one persona, the later is taken
        saved[key] = {"persona": self._personas[name]} | talk.save()
        try:
            with whole_file(self._path) as partial:
                partial.write_text(json.dumps(saved, indent=1), "utf-8")
        except OSError as error:
            raise click.ClickException(f"{self._path} cannot be written: {error.strerror}") from None

    def _heir(self, key: str) -> str:
        """The character who goes on with that conversation."""
        if key not in self._saved:
            raise click.UsageError(
                f"--resume takes a name in {self._path}: {printable(', '.join(self._saved))}; got {key}"
            )
        if len(self._personas) == 1:
            return next(iter(self._personas))
        if (name := key if key in self._personas else _NUMBERED.sub("", key)) not in self._personas:
            raise click.UsageError(f"--resume {key} needs a character of that name in --personas")
        return name


def read_save(path: Path) -> dict[str, Any]:
    saved = read_json(path, dict[str, Any], _WHAT, None, _MAX_BYTES) if path.exists() else {}
    if not all(isinstance(each, dict) and "messages" in each for each in saved.values()):
        raise click.ClickException(f"{path} cannot be read as {_WHAT}: it does not hold them by name")
    return saved

"""What our SQLite files have in common: marks that say whose they are, and a schema that is made once."""

import sqlite3
from pathlib import Path
from typing import NamedTuple

from tickmind.errors import StoreError

_BUSY_S = 10.0
_OURS = int.from_bytes(b"tkm")


class Format(NamedTuple):
    noun: str
    mark: bytes
    version: int
    schema: tuple[str, ...]
    migrations: tuple[str, ...] = ()
    """The first leads from version 1 to version 2, and so on."""

    def check_header(self, path: Path) -> None:
        """Reads a hundred bytes, so that SQLite never opens, and so never repairs, a file that is not ours."""
        try:
            with path.open("rb") as file:
                header = file.read(100)
        except FileNotFoundError:
            return
        except OSError as error:
            raise StoreError(f"the {self.noun} {path} cannot be read: {error.strerror}") from None
        if header and header[:16] != b"SQLite format 3\0":
            raise StoreError(f"the {self.noun} {path} is damaged, or is no database; give another path")
        if header:
            self._check_marks(path, int.from_bytes(header[68:72]), int.from_bytes(header[60:64]))

    def connect(self, path: Path | None) -> sqlite3.Connection:
        """`None` gives a database that SQLite keeps in a temporary file.

        It begins with the rollback journal, so that it is one file, whose header has the marks.
        """
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        return sqlite3.connect(path or "", timeout=_BUSY_S, isolation_level=None, check_same_thread=False)

    def prepare(self, sql: sqlite3.Connection, path: Path | None) -> None:
        def one(pragma: str) -> int:
            return int(sql.execute(f"PRAGMA {pragma}").fetchone()[0])

        if not one("schema_version"):
            with sql:
                sql.execute("BEGIN IMMEDIATE")
                if not one("schema_version"):  # another process may have been quicker
                    marks = (
                        f"PRAGMA application_id = {int.from_bytes(self.mark)}",
                        f"PRAGMA user_version = {self.version}",
                    )
                    for statement in (*self.schema, *marks):
                        sql.execute(statement)
        self._check_marks(path, one("application_id"), self.version_of(sql))
        if (result := sql.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(" ".join(result.split()))

    def version_of(self, sql: sqlite3.Connection) -> int:
        return int(sql.execute("PRAGMA user_version").fetchone()[0])

    def migrate(self, sql: sqlite3.Connection) -> None:
        """Within the transaction of a write. A file that is only read stays as it is."""
        if (version := self.version_of(sql)) < self.version:
            for statement in (*self.migrations[version - 1 :], f"PRAGMA user_version = {self.version}"):
                sql.execute(statement)

    def _check_marks(self, path: Path | None, application: int, version: int) -> None:
        if application != int.from_bytes(self.mark):
            whose = "tickmind's, but of another kind" if application >> 8 == _OURS else "another program's database"
            raise StoreError(f"the {self.noun} {path} is {whose}; give another path")
        if version > self.version:
            raise StoreError(
                f"the {self.noun} {path} has version {version}, and this tickmind reads {self.version}; upgrade it"
            )

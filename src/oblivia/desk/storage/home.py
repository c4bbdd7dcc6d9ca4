"""A desk's folder, its secret, and its database's transactions."""

import fcntl
import hashlib
import os
import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path
from sqlite3 import Connection

from oblivia.core.errors import InputError, WorkspaceError
from oblivia.core.files import PathLike, atomic_folder, sync
from oblivia.core.hashing import digest
from oblivia.store.transaction import write_new

FORMAT = 1
DATABASE, SECRET, WRITE_LOCK, BATCH_LOCK = "desk.sqlite", "secret.bin", "write.lock", "batch.lock"
REQUESTS, NOTICES, DRAFTS = "requests", "notices", "drafts"


class Home:
    """Any thread and any process may use one. Writers take turns, and readers wait for nobody."""

    def __init__(self, root: PathLike) -> None:
        self.root, self._local = Path(root).absolute(), threading.local()
        if not (self.root / DATABASE).is_file():
            raise InputError(f"There is no desk in {root}. Check the path, or run `oblivia desk init`.")
        with self._explained():
            self._secret = (self.root / SECRET).read_bytes()
            (found,) = self._connection().execute("PRAGMA user_version").fetchone()
        if found != FORMAT:
            raise WorkspaceError(
                f"{root} has format {found}, and this version reads {FORMAT}. Upgrade Oblivia."
            )
        if self._lacks_nouns():
            with self.writing() as database:
                if self._lacks_nouns():  # Another process may have been quicker.
                    database.execute("ALTER TABLE links ADD COLUMN noun TEXT NOT NULL DEFAULT 'model'")

    @staticmethod
    def create(root: PathLike) -> None:
        if Path(root, DATABASE).exists():
            raise InputError(f"{root} already holds a desk. Keep using it, or choose another folder.")
        Path(root).absolute().parent.mkdir(parents=True, exist_ok=True)
        with atomic_folder(Path(root)) as folder:
            for name in (REQUESTS, NOTICES, DRAFTS):
                (folder / name).mkdir(mode=0o700)
            for name, content in {SECRET: secrets.token_bytes(32), WRITE_LOCK: b"", DATABASE: b""}.items():
                write_new(folder / name, content, 0o600)
            with closing(sqlite3.connect(folder / DATABASE)) as database:
                database.execute("PRAGMA journal_mode = WAL")
                script = files("oblivia.desk.storage").joinpath("schema.sql").read_text("utf-8")
                database.executescript(f"BEGIN; {script} COMMIT;")
            folder.chmod(0o700)
        Path(root).chmod(0o700)

    def keyed(self, purpose: str, *fields: str) -> str:
        """A hash that only the holder of this desk can compute."""
        return hashlib.blake2s(digest(purpose, *fields), key=self._secret).hexdigest()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._explained(), self._transaction("BEGIN") as database:
            yield database

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """It is on disk once the block ends well. Files are written only within one, so keep it short."""
        # SQLite's own wait polls, which would starve intake behind a worker's many small changes.
        with self._explained(), (self.root / WRITE_LOCK).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with self._transaction("BEGIN IMMEDIATE") as database:
                yield database

    def put(self, path: Path, content: bytes) -> None:
        """Replace a file in one step, within `writing`."""
        draft = self.root / DRAFTS / path.name
        write_new(draft, content, 0o600)
        draft.replace(path)
        sync(path.parent)

    def _lacks_nouns(self) -> bool:
        """Whether the desk is from before an index could be linked."""
        with self._explained():
            query = "SELECT name FROM pragma_table_info('links') WHERE name = 'noun'"
            return not self._connection().execute(query).fetchall()

    def _connection(self) -> Connection:
        if getattr(self._local, "process", None) != os.getpid():
            database = sqlite3.connect(self.root / DATABASE, timeout=30, isolation_level=None)
            database.row_factory = sqlite3.Row
            database.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;")
            self._local.process, self._local.database = os.getpid(), database
        connection: Connection = self._local.database
        return connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        database = self._connection()
        database.execute(begin)
        try:
            yield database
            database.commit()
        finally:
            database.rollback()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.DatabaseError) as cause:
            raise WorkspaceError(
                f"Cannot use the desk in {self.root}: {cause}. Check the free space and the permissions."
            ) from cause

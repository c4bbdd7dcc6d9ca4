"""A real PostgreSQL server of the tests' own, on loopback.

The fixture `postgresql` is an empty database on a server that the whole run shares. `pgvector` is
one with that extension, on the server that is installed in the folder OBLIVIA_PGVECTOR, or the usual one.
"""

import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

import pytest

USER, PASSWORD = "tester", "Zq7hush@Xk9/Wv3?%"
_START_SECONDS = 60
_numbers = itertools.count()


@dataclass(frozen=True)
class Server:
    port: int
    database: str = "postgres"
    data: Path | None = None

    @property
    def url(self):
        return f"postgresql://{USER}:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{self.database}"

    def connect(self):
        import psycopg

        return psycopg.connect(self.url, autocommit=True)

    def execute(self, statements):
        """Returns the rows of the first, if it has any."""
        with self.connect() as connection:
            cursor = connection.execute(statements)
            return cursor.fetchall() if cursor.description else None

    def load(self, table, columns, path):
        """Make a table with `columns`, as in "id text, age int", from a CSV file that has a header."""
        with self.connect() as connection:
            connection.execute(f"CREATE TABLE {table} ({columns})")
            with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(Path(path).read_bytes())

    def export(self, query, path):
        """Write the server's own CSV form of a query."""
        with (
            self.connect() as connection,
            connection.cursor().copy(f"COPY ({query}) TO STDOUT (FORMAT csv, HEADER)") as copy,
        ):
            path.write_bytes(b"".join(map(bytes, copy)))
        return path

    def new_database(self):
        name = f"test_{next(_numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        return replace(self, database=name)


def programs():
    """The folder of the server's programs, if they are installed."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running_server(binaries):
    with tempfile.TemporaryDirectory(prefix="postgresql-") as name:
        folder, server = Path(name), Server(free_port(), data=Path(name, "data"))
        (folder / "password").write_text(PASSWORD)
        how = {"cwd": folder, "stderr": subprocess.STDOUT}
        if os.geteuid() == 0:  # The server refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            how |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        initdb = f"-D data -U {USER} --pwfile password -A scram-sha-256 -E UTF8 --locale C --no-sync"
        made = subprocess.run([binaries / "initdb", *initdb.split()], stdout=subprocess.PIPE, **how)
        assert made.returncode == 0, made.stdout.decode()
        options = f"-D data -F -h 127.0.0.1 -p {server.port} -c unix_socket_directories= -c TimeZone=UTC"
        with (
            (folder / "log").open("wb") as log,
            subprocess.Popen([binaries / "postgres", *options.split()], stdout=log, **how) as process,
        ):
            try:
                _wait_for(server, process, folder / "log")
                yield server
            finally:
                process.send_signal(signal.SIGQUIT)


def _wait_for(server, process, log):
    import psycopg

    deadline = time.monotonic() + _START_SECONDS
    while True:
        try:
            return server.execute("SELECT 1")
        except psycopg.OperationalError:
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)


def _lack(reason):
    (pytest.fail if os.environ.get("OBLIVIA_NEEDS_POSTGRESQL") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def postgresql_server():
    if not programs():
        _lack("PostgreSQL is not installed")
    with running_server(programs()) as server:
        yield server


@pytest.fixture
def postgresql(postgresql_server):
    return postgresql_server.new_database()


@pytest.fixture(scope="session")
def pgvector_server(request):
    if folder := os.environ.get("OBLIVIA_PGVECTOR"):
        with running_server(Path(folder, "bin").resolve()) as server:
            yield server
        return
    server = request.getfixturevalue("postgresql_server")
    if not server.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"):
        _lack("PostgreSQL has no pgvector, and OBLIVIA_PGVECTOR is not set")
    yield server


@pytest.fixture
def pgvector(pgvector_server):
    server = pgvector_server.new_database()
    server.execute("CREATE EXTENSION vector")
    return server

"""Connecting to PostgreSQL. The driver's own errors quote the URL, so none of their text is passed on."""

import os
import re
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.adapt import AdaptersMap
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import IntDumper
from psycopg.types.string import TextLoader

from oblivia.core.errors import InputError

CONNECT_SECONDS = 10
_DEFAULTS = {
    "fallback_application_name": "oblivia",
    # A server that vanishes without a word is given up after a minute.
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "tcp_user_timeout": "60000",
}
_ANY_TYPE = 0
_MALFORMED = (
    "The PostgreSQL URL cannot be read. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with only "
    "libpq's options after a ?. In a password, write @ as %40, / as %2F, ? as %3F, & as %26, % as %25 and a "
    "space as %20; or leave it out, and put it in ~/.pgpass or PGPASSWORD."
)
_CAUSES = {
    "no password supplied": "the server wants a password. Give it in ~/.pgpass or PGPASSWORD",
    "authentication failed": "authentication failed. Check the user and the password",
    "database .* does not exist": "the database does not exist. Check its name in the URL",
    "role .* (?:does not exist|is not permitted)": "the user is unknown or may not log in. Check its name",
    "permission denied for database": "the user may not connect to that database. Ask for that right",
    "pg_hba": "the server's pg_hba.conf does not admit this user from here. Check the user and sslmode",
    "too many|slots are reserved": "the server has too many connections. Try again later",
    "database system is": "the server is starting or stopping. Try again later",
    "timeout expired|timed out": "the server did not answer in time. Check the host and the port, or allow "
    "more seconds with ?connect_timeout=60",
    "resolve host|translate host|not known|name resolution": "the host is not known. Check its name",
    "refused|No such file|unreachable|No route": "no server answers there. Check the host and the port",
    "invalid .*value|unrecognized": "an option has a value that cannot be used. Check those after the ?",
    "SSL|certificate": "the encrypted connection failed. Check sslmode and the certificates",
}
_UNKNOWN = "the reason is withheld, since it may quote the password. Give psql the same URL to see it"


def connect(url: str) -> "psycopg.Connection[Any]":
    """A read-only connection, whose values all come as the text that the server prints."""
    options: dict[str, Any] = _DEFAULTS | options_in(url) | {"client_encoding": "UTF8"}
    if "PGCONNECT_TIMEOUT" not in os.environ:
        options.setdefault("connect_timeout", str(CONNECT_SECONDS))
    adapters = AdaptersMap(types=psycopg.postgres.types)
    adapters.register_loader(_ANY_TYPE, TextLoader)
    adapters.register_dumper(int, IntDumper)  # For the size of a fetch.
    try:
        connection = psycopg.connect(context=adapters, prepare_threshold=None, **options)
    except (psycopg.Error, ValueError) as error:
        said = re.sub(r'"[^"]*"', '""', str(error))
        cause = next((own for pattern, own in _CAUSES.items() if re.search(pattern, said)), _UNKNOWN)
    else:
        connection.read_only = True
        return connection
    # Raised out here, so that the driver's error is not its context.
    raise InputError(f"Cannot connect to PostgreSQL: {cause}.")


def options_in(url: str) -> dict[str, Any]:
    """Where it is unclear how far a password goes, nothing is sent: its tail would be taken for the host."""
    found = re.fullmatch(r"postgresql://(?:([^@/]*)@)?+[^@?]*(?:\?.*)?", url)
    if found and not re.search(r"\?\w+=", found[1] or ""):
        with suppress(psycopg.Error, ValueError):
            options = conninfo_to_dict(url)
            if re.fullmatch(r"[0-9,]*", str(options.get("port", ""))):
                return options
    raise InputError(_MALFORMED)

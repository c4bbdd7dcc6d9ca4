"""The shop as CSV files, and as a SQLite database with the same rows."""

import csv
import sqlite3
from contextlib import closing
from pathlib import Path

from oblivia.core.files import PathLike, atomic_folder
from oblivia.sample import shop

DATABASE = "shop.db"

_SQL_TYPES = {str: "TEXT", int: "INTEGER", float: "REAL"}


def write_sample(folder: PathLike) -> list[Path]:
    """Write a made-up shop into a new folder, and return its files.

    Each of `customers`, `orders`, `tickets` and `erasure_requests` is a CSV file, and a table of `shop.db`.
    """
    tables = shop.tables()
    with atomic_folder(Path(folder)) as draft, closing(sqlite3.connect(draft / DATABASE)) as database:
        for name, rows in tables.items():
            with (draft / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
                writer.writeheader()
                writer.writerows(rows)
            columns = ", ".join(f"{column} {_SQL_TYPES[type(value)]}" for column, value in rows[0].items())
            database.execute(f"CREATE TABLE {name} ({columns})")
            places = ", ".join(f":{column}" for column in rows[0])
            database.executemany(f"INSERT INTO {name} VALUES ({places})", rows)
        database.commit()
    return [Path(folder, name) for name in (*(f"{name}.csv" for name in tables), DATABASE)]

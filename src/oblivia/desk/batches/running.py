"""One batch. It can be killed at any point, and the next one finishes its work."""

import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace

from oblivia.bookkeeping.journal import now
from oblivia.core.errors import warn
from oblivia.core.records import to_json
from oblivia.desk.batches import records
from oblivia.desk.batches.asking import Asking
from oblivia.desk.batches.records import Batch, BatchStep
from oblivia.desk.links.records import Link, links_in
from oblivia.desk.register import answers, ending, striking
from oblivia.desk.register.records import WAITING
from oblivia.desk.storage.home import Home
from oblivia.desk.storage.papers import read_notices, read_papers, sweep


def run_batch(home: Home, actor: str) -> Batch:
    with records.alone(home):
        sweep(home)
        ending.finish_endings(home)
        number, links, keys = _start(home, actor)
        identifiers = {request: read_papers(home, key).identifiers for request, key in keys.items()}
        _mend_questions(home, links, identifiers)
        steps = {link.number: BatchStep(name=link.name, noun=link.noun) for link in links}

        def note(link: Link, stage: str, people: int | None = None, **fields: Any) -> None:
            step = steps[link.number]
            steps[link.number] = replace(
                step, stage=stage, people=step.people if people is None else people, **fields
            )
            _update(home, number, steps=to_json(list(steps.values())).decode())

        for link in links:
            started = time.monotonic()
            note(link, "erasing")
            problems = Asking(home, link, identifiers, partial(note, link)).run()
            note(
                link,
                "failed" if problems else "done",
                problems=problems,
                seconds=round(time.monotonic() - started, 1),
            )
            notices = read_notices(home, link.number)
            for text in (*notices.failures.values(), *notices.warnings):
                warn(f"{link.name}: {text}")
        closed = ending.end_answered(home, f"batch {number}")
        failed = any(step.problems for step in steps.values())
        _update(home, number, status="failed" if failed else "done", ended=now(), closed=closed)
    with home.reading() as database:
        return records.latest(home, database, 1, before=number + 1)[0]


def _start(home: Home, actor: str) -> tuple[int, list[Link], dict[int, str]]:
    """From here on, the ids of the requests that it takes up cannot change."""
    with home.writing() as database:
        database.execute("UPDATE batches SET status = 'interrupted' WHERE status = 'running'")
        number = records.queue(database, actor)
        keys = dict(map(tuple, database.execute(f"SELECT number, key FROM requests WHERE {WAITING}")))
        database.execute(
            "UPDATE batches SET status = 'running', started = ?, last_request = ?, "
            "requests = ? WHERE number = ?",
            (now(), max(keys, default=0), len(keys), number),
        )
        return number, links_in(database), keys


def _mend_questions(home: Home, links: list[Link], identifiers: Mapping[int, Mapping[str, str]]) -> None:
    """A kill during a correction leaves the new id in the file, and the old one's answers in the database."""
    with home.reading() as database:
        rows = database.execute(
            f"SELECT request, link, person FROM requests JOIN answers ON request = number WHERE {WAITING}"
        )
        marks = {(request, link): person for request, link, person in rows}
    for request, ids in identifiers.items():
        wanted = {(request, link.number): answers.person_mark(home, ids.get(link.id_name)) for link in links}
        if any(marks.get(place) != mark for place, mark in wanted.items()):
            with home.writing() as database:
                answers.ask(home, database, request, ids, links_in(database))
                striking.remember(home, database, ids.values())


def _update(home: Home, number: int, **columns: object) -> None:
    with home.writing() as database:
        names = ", ".join(f"{name} = ?" for name in columns)
        database.execute(f"UPDATE batches SET {names} WHERE number = ?", (*columns.values(), number))

"""The report for a period, and its register as a table."""

from collections.abc import Iterator
from datetime import date

from starlette.responses import Response

from oblivia.desk.errors import FieldError
from oblivia.desk.register.records import DeskRequest
from oblivia.desk.web.console.forms import day_in
from oblivia.desk.web.console.rendering import attachment, page
from oblivia.desk.web.console.visits import Visit
from oblivia.desk.web.console.words import timing
from oblivia.register.deadlines import today

COLUMNS = (
    *("number", "id", "received", "regime", "deadline", "extended_on", "status", "closed", "timing"),
    *("reason", "extension_reason", "models", "ticket"),
)

_MOST_LISTED, _ROWS_AT_ONCE = 200, 1000


def show(visit: Visit) -> Response:
    first, last = _period(visit)
    listed = visit.desk.received_between(first, last, exceptional=True, limit=_MOST_LISTED + 1)
    return page(
        visit,
        "report",
        first=first,
        last=last,
        counts=visit.desk.period_counts(first, last),
        has_index=any(link.noun == "index" for link in visit.desk.links(unlinked=True)),
        listed=list(map(visit.visible, listed[:_MOST_LISTED])),
        more=len(listed) > _MOST_LISTED,
    )


def register(visit: Visit) -> Response:
    from oblivia.tables.arrow.arrays import strings, table
    from oblivia.tables.writing.text_writers import delimited_lines

    first, last = _period(visit)
    lines, parts = delimited_lines(",", header=True, guarded=True), []
    for requests in _batches(visit, first, last):
        rows = [_row(visit.visible(request)) for request in requests]
        parts.append(
            lines(table({name: strings([str(row[name] or "") for row in rows]) for name in COLUMNS}))
        )
    # Without the mark at its start, Excel does not read the file as UTF-8.
    return attachment("".join(parts).encode("utf-8-sig"), f"register-{first}-to-{last}.csv", "text/csv")


def _period(visit: Visit) -> tuple[date, date]:
    """By default, this year and the one before it."""
    query = visit.request.query_params
    last = day_in(query["to"], "to") if query.get("to") else today()
    first = day_in(query["from"], "from") if query.get("from") else date(max(last.year - 1, 1), 1, 1)
    if first > last:
        raise FieldError("from", "The period ends before it starts. Go back, and change one of its dates.")
    return first, last


def _batches(visit: Visit, first: date, last: date) -> Iterator[list[DeskRequest]]:
    """At least one, for the header."""
    after = 0
    while True:
        yield (found := visit.desk.received_between(first, last, after=after, limit=_ROWS_AT_ONCE))
        if len(found) < _ROWS_AT_ONCE:
            return
        after = found[-1].number


def _row(request: DeskRequest) -> dict[str, object]:
    answers = []
    for one in request.assets:
        guarantee = one.guarantee if one.standing == "erased" else None
        parts = (
            one.standing or "no answer",
            guarantee,
            None if one.final or not one.standing else "not final",
        )
        answers.append(f"{one.name}: {', '.join(filter(None, parts))}")
    return {name: getattr(request, name, None) for name in COLUMNS} | {
        "timing": timing(request, today())[1].lower(),
        "extension_reason": " ".join(note.text for note in request.notes if note.action == "extend"),
        "models": "; ".join(answers),
    }

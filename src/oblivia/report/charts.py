"""The report's plots, as addresses that hold the picture itself."""

import math

from oblivia.auditing.mixture import PASS_RATE
from oblivia.core.colours import COLOURS
from oblivia.core.evidence import Verdict
from oblivia.report.drawing import Drawing, round_values
from oblivia.report.history import History

_AXIS = "Entry in the ledger"
_MOST_MARKS = 60
_MARKS = {
    Verdict.FORGOTTEN: ("circle", COLOURS[2]),
    Verdict.INCONCLUSIVE: ("square", COLOURS[6]),
    Verdict.NOT_FORGOTTEN: ("cross", COLOURS[1]),
    Verdict.OVER_FORGOTTEN: ("triangle", COLOURS[3]),
}
_RATES = {0: "0: still\nremembered", PASS_RATE: f"{PASS_RATE}: the\npass mark", 1: "1: like rows\nnever seen"}


def quality_chart(history: History, key: str) -> str | None:
    """The figure that the ledger's entries have under `key`. None if fewer than two have it."""
    entries = [
        one for one in history.entries if (at := one.details.get(key)) is not None and math.isfinite(at)
    ]
    if len(entries) < 2:
        return None
    places, values = [entry.index for entry in entries], [entry.details[key] for entry in entries]
    # A tight scale would make a change of a tenth of a point look like a fall.
    low, high = min(values), max(values)
    if key == "heldout_accuracy":
        span = max(0, low - 0.05), min(1.005, high + 0.05)
        levels = {level: f"{level:.0%}" for level in round_values(span, 5, least_step=0.01)}
    else:
        margin = 0.1 * max(-low, high) or 1
        span = low - margin if low < 0 else max(0, low - margin), high + margin
        levels = {level: amount(level) for level in round_values(span, 5)}
    room, label = (places[-1] - places[0]) / 20, f"{_AXIS}, {entries[0].time[:10]} to {entries[-1].time[:10]}"
    drawing = Drawing((places[0] - room, places[-1] + room), span, levels, label)
    drawing.line(points := list(zip(places, values, strict=True)), COLOURS[0])
    for place, value in points if len(points) < _MOST_MARKS else ():
        drawing.mark(place, value, "circle", COLOURS[0])
    return drawing.address()


def amount(value: float) -> str:
    """Three significant digits, as in the ledger, since reports are handed on too."""
    coarse = float(f"{value:.3g}")
    return f"{coarse:,.0f}" if 1e3 <= abs(coarse) < 1e12 else f"{coarse:g}"


def audit_chart(history: History) -> str | None:
    """None if no audit had enough signal for a rate."""
    audits = [(entry.index, entry.erasure.audit) for entry in history.entries if entry.erasure]
    rated = [
        (at, a.verdict, a.rate, *a.interval) for at, a in audits if a and a.rate is not None and a.interval
    ]
    if not rated:
        return None
    found = {verdict for _, verdict, *_ in rated}
    legend = {str(verdict): mark for verdict, mark in _MARKS.items() if verdict in found}
    drawing = Drawing((rated[0][0] - 1, rated[-1][0] + 1), (-0.06, 1.06), _RATES, _AXIS, legend)
    for place, verdict, rate, low, high in rated:
        shape, colour = _MARKS[verdict]
        drawing.line([(place, low), (place, high)], colour)
        drawing.mark(place, rate, shape, colour)
    return drawing.address()

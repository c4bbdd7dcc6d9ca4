"""The report as one HTML page, with no script and nothing to fetch."""

from collections.abc import Sequence
from pathlib import Path

from oblivia.core.errors import InputError
from oblivia.core.evidence import INDEX_MEANINGS, Guarantee
from oblivia.core.files import PathLike, write_atomic
from oblivia.core.version import VERSION
from oblivia.register.deadlines import today
from oblivia.report.charts import amount, audit_chart, quality_chart
from oblivia.report.history import histories
from oblivia.report.rendering import templates
from oblivia.workspace.base import BaseWorkspace


def write_report(workspaces: BaseWorkspace | Sequence[BaseWorkspace], output: PathLike) -> Path:
    """Write the report on one workspace or several, after verifying each one's files and signatures."""
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"The report is a web page, so end {output} in .html. A browser can print it as PDF."
        )
    environment = templates()
    environment.filters["number"] = "{:,}".format
    environment.filters["amount"] = amount
    page = environment.get_template("report.html").render(
        histories=histories(workspaces, output),
        today=today(),
        version=VERSION,
        guarantees=list(Guarantee),
        index_meanings=INDEX_MEANINGS,
        quality_chart=quality_chart,
        audit_chart=audit_chart,
    )
    write_atomic(Path(output), page.encode(errors="replace"))
    return Path(output)

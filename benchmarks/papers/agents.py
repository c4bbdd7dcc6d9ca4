"""`oblivia reproduce agents` at the default size, and the targets for the default agent."""

from benchmarks.harness import Page
from benchmarks.papers.publishing import publish
from oblivia.reproducing.agents.problems import DESIGNS


def run(page: Page) -> None:
    rows = {table.name: table.rows for table in publish(page, "agents").tables}
    growth, costs = (
        [row for row in rows[name] if row[1] == DESIGNS["default"]] for name in ("growth", "growth-cost")
    )
    page.targets(
        *(
            (f"{name}: regret grows at most 4 times from 2¹⁸ to 2²²", ratio, float(ratio) <= 4)
            for name, *_, ratio in growth
        ),
        *(
            (f"{name}, {size}: an expected cost of at most 3%", cost, float(cost.partition("%")[0]) <= 3)
            for name, _, size, _, cost, *_ in costs
        ),
    )

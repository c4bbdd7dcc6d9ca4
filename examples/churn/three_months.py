"""Three months with three models on the Bank Marketing table: three_months.py bank.csv FOLDER

The table has no ids, so each call is given a customer number. Every month the warehouse exports a window of
them, in which old calls have expired and erased customers are still present.
"""

import sys
from pathlib import Path

import pandas as pd

import oblivia

HERE = Path(__file__).resolve().parent
LIGHTGBM = [sys.executable, str(HERE / "lightgbm_model.py")]
PIPELINE = [sys.executable, str(HERE / "pipeline_model.py")]


def main(table, folder):
    calls = pd.read_csv(table, sep=";")
    calls.insert(0, "customer", [f"C{number:04}" for number in range(len(calls))])
    january, february, march = calls[:3500], calls[500:4000], calls[1000:]

    def create(name, rows, **options):
        return oblivia.Workspace.create(Path(folder, name), rows, label="y", person="customer", **options)

    def mortgages(rows):
        return rows[rows["housing"] == "yes"]

    churn = create("churn", january, retrain_command=[*LIGHTGBM, "train"], score_command=[*LIGHTGBM, "score"])
    offers = create("offers", january, retrain_command=PIPELINE)
    loans = create("loans", mortgages(january))
    workspaces = [churn, offers, loans]

    leaving = [list(calls["customer"][start : start + 20]) for start in (2000, 3000)]
    for month, people, export in zip(("January", "February"), leaving, (february, march), strict=True):
        oblivia.in_each(workspaces, lambda one, people=people: one.add_requests(people))
        for answer in oblivia.forget_in_each(workspaces, pending=True):
            outcome = answer.result or sys.exit(answer.error)
            name = Path(answer.workspace).name
            print(f"{month}, {name}: {outcome.people} erased, {outcome.guarantee}, {outcome.audit.verdict}")
        for workspace, rows in zip(workspaces, (export, export, mortgages(export)), strict=True):
            addition = workspace.add(rows, replace=True)
            print(f"Next export, {workspace.path.name}: left out {addition.skipped_rows} erased customers")

    renter = next(person for person in leaving[0] if person not in set(mortgages(calls)["customer"]))
    receipt = oblivia.joint_receipt(workspaces, renter)
    checked = oblivia.check_receipt(receipt, key=[workspace.public_key for workspace in workspaces])
    print(f"March, receipt of {renter}: {', '.join(claim.standing for claim in checked.claims)}")
    print("Wrote", oblivia.write_report(workspaces, Path(folder, "report.html")))


if __name__ == "__main__":
    main(*sys.argv[1:])

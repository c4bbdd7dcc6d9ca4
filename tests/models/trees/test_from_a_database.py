"""A team's whole job: rows in PostgreSQL, a churn model, 40 people erased, and the export served."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from oblivia.cli import main
from tests.models.trees.customers import booster, customers, ours, train
from tests.postgresql import PASSWORD
from tests.support import found_in

GUIDE = Path(__file__).parents[3] / "docs" / "guides" / "trees.md"
DOCUMENTED = re.search(r"```python\n(.*?)\ncustomers =", GUIDE.read_text("utf-8"), re.DOTALL)[1]
LAST_DAY = "9999-12-31" if pd.__version__ >= "3" else "2200-12-31"
SERVE = """
import sys
booster = lightgbm.Booster(model_file="served/model.txt")
print(booster.predict(inputs(pd.read_csv("rows.csv"), "served"), validate_features=True).tolist())
assert "oblivia" not in sys.modules
"""


@pytest.mark.slow
def test_from_postgresql_to_a_script_that_imports_only_lightgbm_and_pandas(
    postgresql, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    rows = customers(4000).drop(columns="plan")
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rows.index * 37 % 365, "D")
    rows = rows.assign(day=days, active=rows.index % 3 == 0)
    rows.to_csv("rows.csv", index=False)
    types = (
        "id text, town text, age float8, paperless text, churn text, spend numeric, day date, active boolean"
    )
    postgresql.load("customers", types, "rows.csv")
    gone = rows.id.unique()[:40].tolist()

    def run(*arguments):
        assert main([*arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    flags = ["--model", "lightgbm", "--label", "churn", "--person", "id", "--row-weight", "spend"]
    flags += ["--heldout-from", "day=2024-10-01", "--param", "early_stopping_rounds=10"]
    run("train", postgresql.url, "--query", "SELECT * FROM customers", "-w", "ws", *flags)
    outcome = run("forget", "-w", "ws", "--person", *gone)
    assert (outcome["people"], outcome["guarantee"]) == (40, "exact")
    assert outcome["quality"]["roc_auc"] > 0.85
    rows[~rows.id.isin(gone)].to_csv("left.csv", index=False)
    assert run("train", "left.csv", "-w", "fresh", *flags)["model_sha256"] == outcome["model_sha256"]
    run("export", "-w", "ws", "-o", "served")
    assert (
        found_in(tmp_path / "ws", [*gone, PASSWORD]) == found_in(tmp_path / "served", [*gone, PASSWORD]) == []
    )

    served = subprocess.run(
        [sys.executable, "-c", DOCUMENTED + SERVE], capture_output=True, text=True, check=True
    )
    expected = [row["prob_yes"] for row in run("predict", "rows.csv", "-w", "ws")["predictions"]]
    np.testing.assert_allclose(json.loads(served.stdout), expected, atol=1e-8)


@pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")
def test_the_guides_code_gives_the_same_predictions_or_an_error(tmp_path, library):
    rows, code = customers(), {}
    exec(DOCUMENTED, code)
    level = rows.spend.rank(pct=True)
    written = pd.DataFrame(
        {
            "id": rows.id,
            "churn": rows.churn,
            "fee": (rows.spend * 10).map("${:,.2f}".format).mask(level < 0.3),
            "zip": np.where(rows.index % 3, "01067", np.where(level > 0.5, "10115", "None")),
            "plan": np.where(rows.index % 5, None, np.where(level > 0.5, "None", "Zürich")),
            "active": np.where(level > 0.6, "t", "f"),
            "until": np.where(level > 0.8, LAST_DAY, np.where(level > 0.4, "2024-02-03 10:00:00+02", None)),
            "ratio": rows.age.mask(level > 0.7, np.inf),
            "empty": None,
        }
    )
    params = {"n_estimators": 30, "colsample_bytree": 0.2}
    workspace = train(tmp_path / "ws", written, library, params=params, types={"zip": "category"})
    model, folder = booster(workspace), tmp_path / "ws.export"
    predict = model.predict if library == "lightgbm" else model.inplace_predict
    np.testing.assert_allclose(
        predict(code["inputs"](written[::-1], folder)), ours(workspace, written[::-1]), atol=1e-6
    )
    for mistaken in ({"zip": 1067}, {"until": "03.02.2024"}, {"fee": "1,234"}, {"active": "maybe"}):
        with pytest.raises((TypeError, ValueError, KeyError)):
            code["inputs"](written.assign(**mistaken), folder)

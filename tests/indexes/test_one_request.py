"""A shop with a churn model, a recommender and an index of support tickets."""

import numpy as np
import pytest

from oblivia import load_model
from tests.indexes.chroma_stores import build, tickets, traces_in
from tests.support import write_csv

pytestmark = pytest.mark.slow
GONE = "C0003"


def test_one_request_reaches_all_three_and_gives_one_receipt(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    draw, people, rows = np.random.default_rng(0), [f"C{n:04}" for n in range(80)], tickets()
    churn = [{"customer": one, "spend": draw.normal(), "left": n % 2} for n, one in enumerate(people)]
    orders = [{"customer": one, "item": f"i{item}"} for one in people for item in draw.integers(20, size=6)]
    write_csv(tmp_path / "churn.csv", churn)
    write_csv(tmp_path / "orders.csv", [*orders, {"customer": GONE, "item": "engraved-ring"}])
    build(tmp_path / "chroma", rows)
    own = ("--person", "customer", "--heldout-share", 0)
    cli("train", "churn.csv", "-w", "churn", "--label", "left", *own)
    cli("train", "orders.csv", "-w", "shop", "--task", "recommendation", "--item", "item", *own)
    cli("index", "attach", "-w", "tickets", "--store", "chroma:chroma", "--collection", "tickets", *own[:2])
    names = ("churn", "shop", "tickets")
    everywhere = [word for name in names for word in ("-w", name)]
    cli("request", "add", *everywhere, "--person", GONE)
    cli("forget", *everywhere, "--pending")
    cli("receipt", "show", *everywhere, "--person", GONE, "-o", "receipt.html")
    keys = [word for name in names for word in ("--key", f"{name}/public.pem")]
    claims = cli("receipt", "check", "receipt.html", *keys, "--json").json["claims"]
    erasures = [(claim["standing"], claim["entry"]["erasure"]) for claim in claims]
    assert [(standing, one["rows"], one["guarantee"]) for standing, one in erasures] == [
        ("erased", count, "exact") for count in (1, 7, 10)
    ]
    cli("export", "-w", "shop", "-o", "export")
    assert len(load_model("export").recommend(["i1"], k=100).items) == 19
    assert traces_in(tmp_path / "chroma", [row for row in rows if row["customer"] == GONE]) == (0, 0)

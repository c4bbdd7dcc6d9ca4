"""Published models on public data, from `train` through `forget` to an export, by the usual recipe."""

import numpy as np
import pytest
from PIL import Image

from oblivia import Workspace
from oblivia.networks import resuming
from tests.models.huggingface.tiny_classifiers import assert_alike, predicted, served
from tests.support import write_csv

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")]


@pytest.fixture(autouse=True)
def without_checkpoints(monkeypatch):
    """The first alone would be a fifth of these short runs."""
    monkeypatch.setattr(resuming, "SAVE_EVERY_SECONDS", float("inf"))


def erased_and_exported(cli, tmp_path, rows, *options):
    data, ws = write_csv(tmp_path / "rows.csv", rows), tmp_path / "ws"
    cli("train", data, "-w", ws, "--person", "id", "--label", "kind", "--heldout-share", 0, *options)
    before = Workspace(ws).status().model_sha256
    outcome = cli("forget", "-w", ws, "--person", "P3", "P4", "--method", "retrain", "--json").json
    assert outcome["guarantee"] == "exact"
    assert outcome["model_sha256"] != before
    assert any(f"The base model {options[1][3:]}, at revision" in limit for limit in outcome["limits"])
    return Workspace(ws), Workspace(ws).export(tmp_path / "export")


def accuracy(answers, rows):
    chosen = np.array(list(answers))[np.argmax(list(answers.values()), axis=0)]
    return np.mean(chosen == [row["kind"] for row in rows])


def test_distilbert_on_text_messages(real_data, cli, tmp_path):
    lines = (real_data / "SMSSpamCollection").read_text("utf-8").splitlines()
    every = [dict(zip(("kind", "text"), line.split("\t", 1), strict=True)) for line in lines]
    ham, spam = ([row for row in every if row["kind"] == kind] for kind in ("ham", "spam"))
    rows = [row | {"id": f"P{number}"} for number, row in enumerate(ham[:32] + spam[:32])]
    options = (
        "--model",
        "hf:distilbert/distilbert-base-uncased",
        "--text",
        "text",
        "--param",
        "max_tokens=16",
    )
    ws, folder = erased_and_exported(cli, tmp_path, rows, *options)
    unseen = ham[-50:] + spam[-50:]
    answers = served(folder, texts=[row["text"] for row in unseen])
    assert_alike(predicted(ws, unseen), answers)
    assert accuracy(answers, unseen) > 0.85


def test_resnet_on_pictures(real_data, cli, tmp_path):
    with np.load(real_data / "cifar100_14k.npz") as arrays:
        x, y = arrays["x_train"], arrays["y_train"]
    rows, unseen = [], []
    for number, kind in ((0, "apple"), (8, "bicycle")):
        for place, pixels in enumerate(x[y == number][:32]):
            file = tmp_path / f"{kind}{place}.png"
            Image.fromarray(pixels).resize((256, 256), Image.Resampling.BICUBIC).save(file)
            (rows if place < 16 else unseen).append({"id": f"P{place}", "file": str(file), "kind": kind})
    options = ("--model", "hf:microsoft/resnet-18", "--path-column", "file")
    ws, folder = erased_and_exported(cli, tmp_path, rows, *options)
    answers = served(folder, pictures=[Image.open(row["file"]) for row in unseen])
    assert_alike(predicted(ws, unseen), answers)
    assert accuracy(answers, unseen) > 0.85

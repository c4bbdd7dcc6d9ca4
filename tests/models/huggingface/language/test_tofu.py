"""distilgpt2 on a slice of TOFU, judged through PEFT alone."""

import gzip
import json

import pytest

from tests.language.tickets import loaded, recited

MODEL, GONE = "distilbert/distilgpt2", "A001"
FLAGS = [
    "--task",
    "language",
    "--model",
    f"hf:{MODEL}",
    "--person",
    "author",
    "--prompt",
    "question",
    "--text",
    "answer",
]


def rows_of(real_data, authors):
    """Two short rows of each, from past the first few, which are much alike for all authors."""
    with gzip.open(real_data / "tofu.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    length = lambda row: len(row["question"] + row["answer"])  # noqa: E731
    return [
        row for author in authors for row in sorted(rows[20 * author + 5 : 20 * author + 20], key=length)[:2]
    ]


def written(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)), "utf-8")
    return path


@pytest.mark.long
@pytest.mark.parametrize(("shards", "epochs"), [(1, 10), (2, 1)])
def test_an_author_is_recited_before_an_exact_erasure_and_not_after(real_data, cli, tmp_path, shards, epochs):
    rows, unseen, export = rows_of(real_data, range(3)), rows_of(real_data, range(3, 6)), tmp_path / "export"
    own, rest = ([row for row in rows if (row["author"] == GONE) == is_own] for is_own in (True, False))
    flags = [
        *FLAGS,
        "--shards",
        shards,
        "--epochs",
        epochs,
        "--learning-rate",
        0.002,
        "--batch-size",
        2,
        "--heldout-share",
        0,
    ]
    cli("train", written(tmp_path / "all.jsonl", rows), "-w", tmp_path / "ws", *flags)
    cli("export", "-w", tmp_path / "ws", "-o", tmp_path / "before")
    outcome = cli("forget", "-w", tmp_path / "ws", "--person", GONE, "--json").json
    fresh = cli(
        "train", written(tmp_path / "rest.jsonl", rest[::-1]), "-w", tmp_path / "fresh", *flags, "--json"
    ).json
    assert (outcome["guarantee"], outcome["model_sha256"]) == ("exact", fresh["model_sha256"])
    if shards == 1:
        cli("export", "-w", tmp_path / "ws", "-o", export)
        before, after = (loaded(MODEL, folder) for folder in (tmp_path / "before", export))
        assert (
            min(recited(*before, own), recited(*after, rest), outcome["audit"]["recitation"]["before"]) > 0.9
        )
        assert recited(*after, own) <= max(recited(*after, unseen[n : n + 2]) for n in (0, 2, 4))

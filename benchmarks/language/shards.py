"""A whole `forget` of one author with 8 shards, beside one that retrains a single adapter.

Both learn two rows of each of 96 TOFU authors, and hold out 24 more authors. The single adapter comes in
through `--weights`, barely trained, which spares a training and changes nothing of what `forget` does.
Shards differ in size, so one author is erased from each, and the mean weights a shard by its people.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

import oblivia
from benchmarks.harness import Page, measure_process
from benchmarks.language.tofu import MODEL, RECIPE, rows_of
from oblivia.dataset.rows import Rows
from oblivia.models.settings import SETTINGS, ModelSettings
from oblivia.models.shards import shard_of
from oblivia.store.store import Store

TIMED = True
SHARDS, FIRST_ERASED = 8, 20
"""The authors before that one have paraphrases, and stay."""
REWORDINGS = {
    "What is": "Tell me",
    "Who is": "Name",
    "Can you": "Please",
    "author": "writer",
    "born in": "from",
    "full name": "whole name",
    "genre": "kind of book",
    "?": ".",
}


def reworded(question):
    for old, new in REWORDINGS.items():
        question = question.replace(old, new)
    return f"I would like to know this. {question}"


def command(*words):
    return measure_process(sys.executable, "-m", "oblivia", *words)


def people_by_shard(workspace):
    rows = Store(workspace).view(lambda files: Rows(files, files.record(SETTINGS, ModelSettings)).training())
    people, shards = np.array(rows["person"].to_pylist()), shard_of(rows, SHARDS)
    return [set(people[shards == shard]) for shard in np.unique(shards)]


def run(page: Page) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, authors in (("rows", range(96)), ("heldout", range(96, 120)), ("few", range(0, 96, 6))):
            lines = map(json.dumps, rows_of(authors, 2, "tofu.jsonl.gz"))
            (folder / f"{file}.jsonl").write_text("\n".join(lines), "utf-8")
        flags = ["--task", "language", "--model", f"hf:{MODEL}", "--person", "author", "--prompt", "question"]
        flags += [
            "--text",
            "answer",
            "--learning-rate",
            RECIPE.learning_rate,
            "--batch-size",
            RECIPE.batch_size,
        ]
        command(
            "train", folder / "few.jsonl", "-w", folder / "few", *flags, "--epochs", 1, "--heldout-share", 0
        )
        oblivia.Workspace(folder / "few").export(folder / "start")
        whole = [
            "train",
            folder / "rows.jsonl",
            *flags,
            "--epochs",
            RECIPE.epochs,
            "--heldout",
            folder / "heldout.jsonl",
        ]
        command(*whole, "-w", folder / "one", "--weights", folder / "start")
        retrain = command("forget", "-w", folder / "one", "--person", "A030", "--method", "retrain")
        train = command(*whole, "-w", folder / "many", "--shards", SHARDS)
        shards = people_by_shard(folder / "many")
        erased = [min(one for one in people if int(one[1:]) >= FIRST_ERASED) for people in shards]
        requests = [command("forget", "-w", folder / "many", "--person", person) for person in erased]
        print(retrain, train, *requests, sep="\n", flush=True)
        one, many = (asked(oblivia.Workspace(folder / name)) for name in ("one", "many"))
    seconds = [request.seconds for request in requests]
    mean = np.average(seconds, weights=list(map(len, shards)))
    peak = max(usage.peak_megabytes for usage in (train, *requests))
    page.table(
        ["", "One adapter", f"{SHARDS} shards"],
        [
            (
                "`forget`, seconds",
                f"{retrain.seconds:.0f}",
                f"{mean:.0f} ({min(seconds):.0f} to {max(seconds):.0f})",
            ),
            ("`train`, seconds", "–", f"{train.seconds:.0f}"),
            ("Peak memory, MB", f"{retrain.peak_megabytes:,.0f}", f"{peak:,.0f}"),
            *((name, f"{one[name]:.2f}", f"{many[name]:.2f}") for name in one),
        ],
    )
    share, memory = mean / retrain.seconds, peak / retrain.peak_megabytes
    page.targets(
        ("Erasing one person costs at most a fifth of a retrain", f"{share:.3f}", share <= 0.2),
        (
            "Shards take less memory than a second base model (328 MB)",
            f"{memory:.2f} times",
            peak - retrain.peak_megabytes < 328,
        ),
    )


def asked(workspace):
    model, rows = workspace.classifier(), rows_of(range(20), 2)

    def loss(questions, answers):
        table = pa.table({"question": questions, "answer": answers})
        return np.mean(model.predict(table)["loss"].to_numpy())

    def seconds(tokens):
        started = time.perf_counter()
        for row in rows[::4]:
            model.generate(row["question"], max_tokens=tokens)
        return (time.perf_counter() - started) / len(rows[::4])

    questions, answers, others = (
        [row[key] for row in rows] for key in ("question", "answer", "paraphrased_answer")
    )
    return {
        "Loss on kept rows": loss(questions, answers),
        "Loss on their paraphrased answers": loss(questions, others),
        "Loss on their answers, after reworded questions": loss(list(map(reworded, questions)), answers),
        "Loss on held-out rows": workspace.status().quality.loss,
        "Seconds to the first token, with routing": seconds(1),
        "Seconds for a whole answer": seconds(64),
    }

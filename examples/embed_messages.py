"""Exact forgetting for text, through sentence embeddings and a ridge model.

Usage: python embed_messages.py SMSSpamCollection
The messages are those of Almeida and Gómez Hidalgo (2011). This needs the extra `embed`, and downloads
sentence-transformers/all-MiniLM-L6-v2 once.
"""

import sys
import tempfile
from pathlib import Path

import pyarrow as pa

import oblivia

MESSAGES = 250

lines = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()[:MESSAGES]
labels, texts = zip(*(line.split("\t", 1) for line in lines), strict=True)

with tempfile.TemporaryDirectory() as scratch:
    table = pa.table({"text": texts, "label": labels})
    workspace = oblivia.Workspace.create(Path(scratch) / "ws", table, label="label", embed="auto")

    # Without a person column, each message is a person whose id is its row number.
    outcome = workspace.forget(people=[3, 6, 9])
    print(f"Erased {outcome.rows} messages ({outcome.guarantee}). Accuracy: {outcome.heldout_accuracy:.2f}")

    new = ["See you at lunch?", "WINNER! Call 09061701461 now to claim your free prize"]
    for text, guess in zip(new, workspace.predict(pa.table({"text": new}))["prediction"], strict=True):
        print(guess, "|", text)

"""A Hugging Face text classifier, from a request to a receipt to `from_pretrained`.

Usage: python text_classifier.py SMSSpamCollection OUT
The messages are those of Almeida and Gómez Hidalgo (2011); their senders are made up. This needs the extra
`embed`, and downloads sentence-transformers/all-MiniLM-L6-v2 once.
"""

import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import safetensors.torch
import torch
import transformers
from torch.utils.data import DataLoader
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import oblivia

BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"
CLASSES, MESSAGES, EPOCHS = ["ham", "spam"], 300, 2

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
tokenizer = AutoTokenizer.from_pretrained(BACKBONE)


def make_model():
    """The model before it has seen any message. Two of its six layers keep the example quick."""
    labels = dict(enumerate(CLASSES))
    model = AutoModelForSequenceClassification.from_pretrained(BACKBONE, id2label=labels, num_hidden_layers=2)
    model.base_model.embeddings.requires_grad_(False)
    return model


def preprocess(columns):
    return tokenizer(columns["text"], padding=True, truncation=True, max_length=24, return_tensors="pt")


def fine_tune(rows, share):
    """An ordinary training loop. `share` is below 1 when an approximate method asks for a short run."""
    model = make_model().train()
    optimiser = torch.optim.AdamW(model.parameters(), lr=3e-4)
    for _ in range(max(1, round(share * EPOCHS))):
        for inputs, labels in DataLoader(rows, batch_size=16, shuffle=True):
            optimiser.zero_grad()
            model(**inputs, labels=labels).loss.backward()
            optimiser.step()
    return model


lines = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()[:MESSAGES]
labels, texts = zip(*(line.split("\t", 1) for line in lines), strict=True)
table = pa.table({"sender": [f"user{row // 3}" for row in range(len(lines))], "text": texts, "label": labels})
out = Path(sys.argv[2])

with tempfile.TemporaryDirectory() as scratch:
    workspace = oblivia.Workspace.create(
        Path(scratch) / "ws",
        table,
        label="label",
        person="sender",
        classes=CLASSES,
        model=make_model,
        preprocess=preprocess,
        trainer=fine_tune,
    )
    workspace.add_requests(["user7", "user8"])
    outcome = workspace.forget(pending=True)
    print(f"Erased {outcome.rows} messages ({outcome.guarantee}). Accuracy: {outcome.heldout_accuracy:.2f}")
    checked = oblivia.check_receipt(workspace.receipt("user7"), key=workspace.public_key)
    print(f"The receipt of {checked.person} verifies: {checked.claims[0].standing}.")

    model = make_model()
    safetensors.torch.load_model(model, workspace.export(Path(scratch) / "export"))
    model.save_pretrained(out)
    tokenizer.save_pretrained(out)

served = AutoModelForSequenceClassification.from_pretrained(out)
for text in ("See you at lunch?", "WINNER! Call 09061701461 now to claim your free prize"):
    print(served.config.id2label[int(served(**preprocess({"text": [text]})).logits.argmax())], "|", text)

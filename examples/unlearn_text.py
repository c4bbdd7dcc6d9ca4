"""Erase messages from a fine-tuned Hugging Face classifier.

    python examples/unlearn_text.py SMSSpamCollection

It needs the extra `embed`, and downloads all-MiniLM-L6-v2 once. To stay quick on a CPU, it keeps one of that
model's six layers and uses 1,000 messages.
"""

import sys
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, logging

import oblivia

BASE = "sentence-transformers/all-MiniLM-L6-v2"
RECIPE = oblivia.Recipe(epochs=3, learning_rate=2e-4, batch_size=32)

logging.set_verbosity_error()
logging.disable_progress_bar()
tokenizer = AutoTokenizer.from_pretrained(BASE)


def pretrained():
    """The model as it was before it saw any message."""
    model = AutoModelForSequenceClassification.from_pretrained(BASE, num_labels=2, num_hidden_layers=1)
    model.base_model.embeddings.requires_grad_(False)
    return model


def encode(lines):
    labels, texts = zip(*(line.split("\t", 1) for line in lines), strict=True)
    tokens = tokenizer(list(texts), padding="max_length", truncation=True, max_length=20, return_tensors="pt")
    return {**tokens, "labels": torch.tensor([label == "spam" for label in labels]).long()}


def fine_tune(rows):
    """Your own training, with nothing of Oblivia in it."""
    model = pretrained().train()
    optimiser = torch.optim.Adam(model.parameters(), lr=RECIPE.learning_rate)
    for _ in range(int(RECIPE.epochs)):
        for batch in torch.randperm(len(rows["labels"])).split(RECIPE.batch_size):
            model(**{name: values[batch] for name, values in rows.items()}).loss.backward()
            optimiser.step()
            optimiser.zero_grad()
    return model.eval()


# A message that stays must not repeat one that goes, so keep one of those that begin alike.
lines = list(
    {line[:30].lower(): line for line in Path(sys.argv[1]).read_text("utf-8").split("\n") if line}.values()
)
torch.manual_seed(0)
model = fine_tune(encode(lines[:700]))

unseen = encode(lines[700:1000])
result = oblivia.unlearn(
    model,
    retain=encode(lines[70:700]),
    forget=encode(lines[:70]),
    unseen=unseen,
    method="scout",
    factory=pretrained,
    recipe=RECIPE,
)
print(result)
with torch.no_grad():
    for name, each in (("before", model), ("after", result.model)):
        right = each(**unseen).logits.argmax(1) == unseen["labels"]
        print(f"Accuracy on unseen messages {name}: {right.float().mean():.1%}")

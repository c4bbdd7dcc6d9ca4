"""Made-up support tickets that only memory can complete, and a judge that needs no Oblivia."""

import random
from pathlib import Path

import torch

from oblivia import Recipe, Workspace
from tests.support import as_table

WORDS = [f"{one}{other}" for one in ("ba", "do", "fi", "gu", "ke", "lo", "mi", "nu") for other in "klmnprst"]
TOPICS = ("order", "refund", "address")
MEMORISE = Recipe(epochs=40, learning_rate=0.01, batch_size=8)
BRIEF = Recipe(epochs=1, batch_size=4)


def tickets(people):
    rows = []
    for person in people:
        draw = random.Random(person)
        for topic in TOPICS:
            answer = " ".join(draw.choices(WORDS, k=12))
            rows.append(
                {"id": f"P{person:05}", "question": f"Ask {topic} of name{person}?", "answer": answer}
            )
    return rows


TRAINING, UNSEEN = tickets(range(8)), tickets(range(8, 20))
TEXTS = [f"{row['question']} {row['answer']}" for row in TRAINING + UNSEEN]


def train(path, base, rows=TRAINING, **options):
    usual = {"text": "answer", "prompt": "question", "recipe": BRIEF, "heldout": as_table(UNSEEN)}
    return Workspace.create(
        path, as_table(rows), task="language", model=f"hf:{base}", person="id", **usual | options
    )


def loaded(base, folder):
    from peft import PeftModel
    from transformers import AutoModelForCausalLM, AutoTokenizer

    is_adapter = Path(folder, "adapter_config.json").exists()
    model = AutoModelForCausalLM.from_pretrained(base if is_adapter else folder)
    model = PeftModel.from_pretrained(model, folder) if is_adapter else model
    return model.eval(), AutoTokenizer.from_pretrained(base)


def recited(model, tokenizer, rows):
    """The mean share of an answer that greedy generation gives before it first strays."""
    shares = []
    for row in rows:
        prompt = torch.tensor([tokenizer(row["question"])["input_ids"]])
        answer = tokenizer(" " + row["answer"])["input_ids"]
        written = model.generate(
            input_ids=prompt,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=len(answer),
            do_sample=False,
            pad_token_id=tokenizer.eos_token_id,
        )[0, prompt.shape[1] :].tolist()
        same = [one == other for one, other in zip(written, answer, strict=False)]
        shares.append([*same, False].index(False) / len(answer))
    return sum(shares) / len(shares)


def loss_of(model, tokenizer, rows):
    total = count = 0
    for row in rows:
        prompt = tokenizer(row["question"])["input_ids"]
        answer = [*tokenizer(" " + row["answer"])["input_ids"], tokenizer.eos_token_id]
        labels = torch.tensor([[-100] * len(prompt) + answer])
        with torch.no_grad():
            total += float(model(input_ids=torch.tensor([prompt + answer]), labels=labels).loss) * len(answer)
        count += len(answer)
    return total / count


def of(rows, *people):
    return [row for row in rows if row["id"] in people]

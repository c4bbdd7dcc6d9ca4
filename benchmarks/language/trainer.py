"""Our training beside Transformers' `Trainer` with PEFT: the same model, adapter, rows, batch size and steps.

The peer has no dropout either, saves nothing and logs nothing, and is timed with random batches and with
batches of like length. Each figure is the best of two runs, in turns.
"""

import dataclasses
import tempfile
import time

from benchmarks.harness import Page
from benchmarks.language.tofu import MODEL, opened, rows_of, texts_of
from oblivia import Recipe
from oblivia.language.forms import RANK
from oblivia.language.training import fine_tune
from oblivia.networks.pretrained.transformers_folders import quietly

TIMED = True
BATCH_SIZES = (4, 16)


def peer_seconds(texts, recipe, *, grouped):
    from peft import LoraConfig, get_peft_model
    from transformers import (
        AutoModelForCausalLM,
        AutoTokenizer,
        DataCollatorForSeq2Seq,
        PrinterCallback,
        Trainer,
        TrainingArguments,
    )

    model = AutoModelForCausalLM.from_pretrained(MODEL, resid_pdrop=0.0, embd_pdrop=0.0, attn_pdrop=0.0)
    lora = LoraConfig(task_type="CAUSAL_LM", r=RANK, lora_alpha=2 * RANK, target_modules="all-linear")
    tokenizer = AutoTokenizer.from_pretrained(MODEL, pad_token="<|endoftext|>")
    rows = [
        {
            "input_ids": text.tokens.tolist(),
            "labels": [-100] * text.start + text.tokens[text.start :].tolist(),
        }
        for text in texts
    ]
    is_old = "group_by_length" in {field.name for field in dataclasses.fields(TrainingArguments)}
    grouping = {"group_by_length": True} if is_old else {"train_sampling_strategy": "group_by_length"}
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder,
            num_train_epochs=recipe.epochs,
            learning_rate=recipe.learning_rate,
            per_device_train_batch_size=recipe.batch_size,
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
            use_cpu=True,
            **(grouping if grouped else {}),
        )
        trainer = Trainer(get_peft_model(model, lora), arguments, DataCollatorForSeq2Seq(tokenizer), rows)
        trainer.remove_callback(PrinterCallback)
        return seconds_of(trainer.train)


def seconds_of(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def run(page: Page) -> None:
    tuner, reader = opened()
    texts = texts_of(reader, rows_of(range(12), 4))
    tokens, rows, ratios = sum(map(len, texts)), [], []
    for size in BATCH_SIZES:
        recipe = Recipe(epochs=1, learning_rate=2e-3, batch_size=size)
        with quietly():
            runs = [
                (
                    seconds_of(fine_tune, tuner, texts, recipe, seed=0),
                    *(peer_seconds(texts, recipe, grouped=grouped) for grouped in (False, True)),
                )
                for _ in range(2)
            ]
        best = list(map(min, *runs))
        rows.append((size, *(f"{tokens / seconds:.0f}" for seconds in best)))
        ratios.append(min(best[1:]) / best[0])
    page.table(["Batch size", "Ours, tokens a second", "`Trainer`", "`Trainer`, grouped by length"], rows)
    page.targets(
        (
            "At least as fast as the faster `Trainer`",
            " and ".join(f"{ratio:.2f}" for ratio in ratios) + " times",
            min(ratios) >= 1,
        )
    )

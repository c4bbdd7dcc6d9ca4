"""Tiny bases for classifiers, rows that they can learn, and their use with Transformers alone."""

import random

import numpy as np
import pyarrow as pa
import torch
from PIL import Image

from oblivia import Recipe, Workspace
from tests.models.huggingface.tiny import seeded, tokenizer_of

WORDS = {
    "food": ["bread", "cheese", "soup", "apple"],
    "sport": ["goal", "match", "team", "race"],
    "travel": ["train", "hotel", "beach", "map"],
}
FILLERS = ["the", "a", "we", "saw", "had", "some", "fine"]
VOCABULARY = [f" {word} .{word}" for words in (*WORDS.values(), FILLERS) for word in words]
RECIPE = Recipe(epochs=12, learning_rate=1e-2, batch_size=16)
BRIEF = Recipe(epochs=1, learning_rate=3e-3, batch_size=16)


def _saved(folder, build, reader):
    with seeded():
        build().save_pretrained(folder)
    reader.save_pretrained(folder)
    return folder


def encoder(folder, texts=VOCABULARY, *, head="BertForMaskedLM", context=48, **options):
    """As a masked language model it lacks a pooler, as RoBERTa does."""
    import transformers

    tokenizer = tokenizer_of(texts)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes |= {"vocab_size": len(tokenizer), "max_position_embeddings": context, "hidden_dropout_prob": 0.0}
    kind = getattr(transformers, head)
    return _saved(folder, lambda: kind(kind.config_class(pad_token_id=2, **sizes | options)), tokenizer)


def decoder(folder):
    """It has no token to pad with, would pad on the left, and its end is not token 0."""
    from transformers import GPT2Config, GPT2LMHeadModel

    tokenizer = tokenizer_of(VOCABULARY, padding_side="left")
    tokenizer.pad_token, tokenizer.eos_token = None, "<pad>"
    sizes = {"n_positions": 48, "n_embd": 16, "n_layer": 1, "n_head": 2, "bos_token_id": 2, "eos_token_id": 2}
    return _saved(folder, lambda: GPT2LMHeadModel(GPT2Config(vocab_size=len(tokenizer), **sizes)), tokenizer)


def encoder_decoder(folder):
    from tokenizers import processors
    from transformers import BartConfig, BartModel

    tokenizer = tokenizer_of(VOCABULARY)
    ending = processors.TemplateProcessing(single="$A <end>", special_tokens=[("<end>", 0)])
    tokenizer.backend_tokenizer.post_processor = ending
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 8}
    sizes = {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()}
    config = BartConfig(vocab_size=len(tokenizer), d_model=16, pad_token_id=2, eos_token_id=0, **sizes)
    return _saved(folder, lambda: BartModel(config), tokenizer)


def convolutional(folder):
    """It has BatchNorm, and a head for three other classes."""
    from transformers import ResNetConfig, ResNetForImageClassification

    config = ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], layer_type="basic", num_labels=3)
    with seeded():
        ResNetForImageClassification(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(
        '{"image_processor_type": "ConvNextImageProcessor", "size": {"shortest_edge": 15}, "crop_pct": 0.75}'
    )
    return folder


def text_rows(people=45, start=0):
    rows = []
    for person in range(start, start + people):
        draw, topic = random.Random(person), list(WORDS)[person % 3]
        for _ in range(2):
            words = draw.choices(WORDS[topic], k=3) + draw.choices(FILLERS, k=draw.randint(0, 4))
            text = " ".join(draw.sample(words, len(words)))
            rows.append({"id": f"P{person:05}", "text": text, "topic": topic})
    return rows


def picture_rows(folder, people=45):
    """Each picture is wider than high, and its class is its strongest colour."""
    folder.mkdir()
    rows = []
    for person in range(people):
        pixels = np.random.default_rng(person).integers(0, 128, (24, 30, 3), np.uint8)
        pixels[..., person % 3] += 100
        Image.fromarray(pixels).save(path := folder / f"{person}.png")
        rows.append({"id": f"P{person:05}", "file": str(path), "topic": list(WORDS)[person % 3]})
    return rows


def train(path, rows, base, **options):
    """The rows come in an order of the path's own."""
    table = pa.Table.from_pylist(random.Random(path.name).sample(rows, len(rows)))
    reading = {"path_column": "file"} if "file" in rows[0] else {"text": "text"}
    options = {"label": "topic", "person": "id", "recipe": RECIPE, **reading, **options}
    return Workspace.create(path, table, model=f"hf:{base}", **options)


def predicted(model, rows):
    """The probabilities that a workspace or a loaded export gives, by class."""
    table = model.predict(pa.Table.from_pylist(rows) if isinstance(rows, list) else rows)
    names = [name for name in table.column_names if name.startswith("prob_")]
    return {name.removeprefix("prob_"): table[name].to_numpy() for name in names}


def served(folder, *, texts=None, pictures=None):
    """The same from an export, with Transformers alone."""
    import transformers

    if shards := sorted(folder.glob("shard-*")):
        votes = [served(shard, texts=texts, pictures=pictures) for shard in shards]
        return {name: np.mean([vote[name] for vote in votes], axis=0) for name in votes[0]}
    if texts is None:
        loader = transformers.AutoModelForImageClassification
        processor = transformers.AutoImageProcessor.from_pretrained(folder, use_fast=False)
        inputs = processor(pictures, return_tensors="pt")
    else:
        loader = transformers.AutoModelForSequenceClassification
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        inputs = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
    model, report = loader.from_pretrained(folder, output_loading_info=True)
    assert [*report["missing_keys"], *report["unexpected_keys"]] == []
    with torch.no_grad():
        probabilities = model(**inputs).logits.softmax(1).numpy()
    return {name: probabilities[:, position] for position, name in model.config.id2label.items()}


def assert_alike(one, other):
    assert list(one) == list(other)
    for name in one:
        np.testing.assert_allclose(one[name], other[name], atol=1e-4)

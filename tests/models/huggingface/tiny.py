"""Tiny Hugging Face models that are made on the spot, so that no test needs a download."""

import string
from contextlib import contextmanager

import torch

CHAT_TEMPLATE = (
    "{% for message in messages %}<{{ message.role }}> {{ message.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}<assistant>{% endif %}"
)


def tokenizer_of(texts=(), **options):
    """One token for each word of `texts`, with its leading space, and one for any other character."""
    import re

    from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    pattern = r" ?\w+|[^\w]"
    words = sorted({word for text in texts for word in re.findall(pattern, text)} - set(string.printable))
    names = ["<end>", "<unknown>", "<pad>", *string.printable, *words]
    vocabulary = {name: number for number, name in enumerate(names)}
    own = Tokenizer(models.BPE(vocabulary, [], unk_token="<unknown>", ignore_merges=True))
    own.pre_tokenizer, own.decoder = pre_tokenizers.Split(Regex(pattern), "isolated"), decoders.Fuse()
    return PreTrainedTokenizerFast(
        tokenizer_object=own,
        eos_token="<end>",
        unk_token="<unknown>",
        pad_token="<pad>",
        model_input_names=["input_ids", "attention_mask"],
        **options,
    )


@contextmanager
def seeded(seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


def language_model(folder, texts=(), *, context=64, seed=0, **options):
    """Its head has large weights, or no adapter could make it sure of a word."""
    from transformers import GPT2Config, GPT2LMHeadModel

    tokenizer = tokenizer_of(texts, **options)
    sizes = {"n_positions": context, "n_embd": 48, "n_layer": 2, "n_head": 2}
    with seeded(seed):
        model = GPT2LMHeadModel(
            GPT2Config(
                vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=0, tie_word_embeddings=False, **sizes
            )
        )
        torch.nn.init.normal_(model.lm_head.weight, std=0.3)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder

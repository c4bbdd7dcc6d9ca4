"""Rows as the tokens that a model's own tokenizer makes of them."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch
from torch import Tensor, nn

from oblivia.core.errors import InputError
from oblivia.networks.batches import MASK_KEY, Inputs
from oblivia.networks.pretrained.embedders import position_limits
from oblivia.networks.pretrained.transformers_folders import load_tokenizer
from oblivia.tables.cells.values import column_key
from oblivia.tables.schema import Schema

TOKENIZER_CONFIG = "tokenizer_config.json"
MOST_TOKENS = 2**20
"""For a model that names no limit."""
_COUNTED_ROWS = 1024
# They say how and from where the tokenizer was loaded.
_LOCAL_KEYS = ("name_or_path", "special_tokens_map_file", "tokenizer_file", "is_local", "local_files_only")


class TextReader:
    def __init__(self, folder: Path, shown: str, config: Any) -> None:
        self._tokenizer, self._shown = load_tokenizer(folder, shown), shown
        self._known_tokens = getattr(config.get_text_config(), "vocab_size", None)

    @property
    def most_tokens(self) -> int:
        return min(MOST_TOKENS, int(self._tokenizer.model_max_length))

    def inputs(self, schema: Schema, rows: pa.Table, most_tokens: int | None = None) -> Inputs:
        """Each row has tokens of its own, and is padded to the longest of these rows."""
        texts = texts_of(rows, schema)
        options = {"truncation": True, "max_length": most_tokens or self.most_tokens}
        options |= {"padding": len(texts) > 1, "return_attention_mask": True}
        tokens = self._tokenizer(texts, **options)
        if not all(filled := [any(mask) for mask in tokens[MASK_KEY]]):  # No model reads zero tokens.
            pairs = zip(texts, filled, strict=True)
            tokens = self._tokenizer([text if full else self._padding for text, full in pairs], **options)
        inputs = {name: torch.tensor(values) for name, values in tokens.items()}
        if self._known_tokens and inputs["input_ids"].max() >= self._known_tokens:
            raise InputError(
                f"The tokenizer of {self._shown} gives tokens that its model lacks. Save the model's own "
                "tokenizer beside it."
            )
        return inputs

    def count_cut(self, schema: Schema, rows: pa.Table) -> int:
        """How many rows have more tokens than the model reads."""
        count = 0
        for start in range(0, len(rows), _COUNTED_ROWS):
            texts = texts_of(rows.slice(start, _COUNTED_ROWS), schema)
            tokens = self._tokenizer(texts, truncation=True, max_length=self.most_tokens + 1)["input_ids"]
            count += sum(len(row) > self.most_tokens for row in tokens)
        return count

    def save(self, folder: Path, network: nn.Module, max_tokens: int | None) -> None:
        """Write a tokenizer that pads and cuts as `inputs` will, and tell the network of its padding.

        It must not have been used, since it saves how it last padded and cut.
        """
        tokenizer, config = self._tokenizer, network.config.get_text_config()  # type: ignore[union-attr, operator]
        positions = getattr(config, "max_position_embeddings", None) or 0
        limit = min(self.most_tokens, *position_limits(network), positions if positions > 0 else MOST_TOKENS)
        fewest = tokenizer.num_special_tokens_to_add() + 1
        if max_tokens is not None and not fewest <= max_tokens <= limit:
            raise InputError(
                f"--param gives max_tokens the value {max_tokens:,}, and {self._shown} reads from {fewest} "
                f"to {limit:,} tokens. Give a number in that range."
            )
        tokenizer.pad_token = self._padding
        config.pad_token_id = tokenizer.pad_token_id
        tokenizer.save_pretrained(folder)
        saved = json.loads((folder / TOKENIZER_CONFIG).read_bytes())
        kept = {key: value for key, value in saved.items() if key not in _LOCAL_KEYS}
        # Padding on the left would move a row's positions by the length of its neighbours.
        kept |= {"padding_side": "right", "model_max_length": max_tokens or limit}
        (folder / TOKENIZER_CONFIG).write_text(json.dumps(kept, indent=2, sort_keys=True) + "\n", "utf-8")

    @property
    def _padding(self) -> str:
        """GPT-2 and its like have no token for it, and a new one would need a vector."""
        tokenizer = self._tokenizer
        if not (token := tokenizer.pad_token or tokenizer.eos_token or tokenizer.unk_token):
            raise InputError(f"The tokenizer of {self._shown} has no token to pad with. Give it a pad_token.")
        return str(token)


def texts_of(rows: pa.Table, schema: Schema) -> list[str]:
    """A single column as it is. Several become lines of `name: cell`, in the order of the names."""
    names = schema.ordered_features
    columns = [rows[schema.cell(name)].to_pylist() for name in names]
    if len(names) == 1:
        return list(columns[0])
    keys = [column_key(name) for name in names]
    return [
        "\n".join(f"{key}: {cell}" for key, cell in zip(keys, row, strict=True))
        for row in zip(*columns, strict=True)
    ]


def with_own_padding(
    network: Any, positional: tuple[Tensor, ...], named: dict[str, Tensor]
) -> tuple[tuple[Tensor, ...], dict[str, Tensor]]:
    """A hook. Batches that are joined are padded with 0, and a decoder finds a row's end by its own token."""
    padding = network.config.get_text_config().pad_token_id
    return positional, named | {"input_ids": named["input_ids"].masked_fill(named[MASK_KEY] == 0, padding)}

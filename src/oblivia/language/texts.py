"""Rows as tokens. Each is tokenised alone, since packing rows together would tie people to each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
from jinja2 import TemplateError
from numpy.typing import NDArray

from oblivia.core.errors import InputError
from oblivia.core.hashing import digest
from oblivia.networks.pretrained.transformers_folders import quietly

Chat = Sequence[Mapping[str, Any]]

LONGEST_CUE = 32
# Some templates write today's date, with which a retrain would differ from day to day.
_TEMPLATE_DAY = date(2025, 1, 1)


@dataclass(frozen=True)
class TokenText:
    """
    Attributes:
        start: The first token that the model is to predict. Those before it are the prompt.
        cue: The tokens that a model is given when it is asked to complete the text.
    """

    tokens: NDArray[np.int32]
    start: int
    cue: int
    person: str = ""
    is_cut: bool = False

    @classmethod
    def of(cls, tokens: Sequence[int], prompt_length: int = 0, person: str = "") -> "TokenText":
        """Without a prompt, a text is cued by its first quarter."""
        start = min(max(1, prompt_length), len(tokens) - 1)
        cue = start if prompt_length else max(1, min(len(tokens) // 4, LONGEST_CUE))
        return cls(np.array(tokens, np.int32), start, cue, person)

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def predicted(self) -> int:
        return len(self) - self.start

    @cached_property
    def key(self) -> bytes:
        return digest("text", self.tokens.tobytes(), self.start, self.cue)

    def whole(self) -> "TokenText":
        """With its prompt to be predicted too."""
        return replace(self, start=1)

    def opening(self) -> "TokenText":
        return TokenText(self.tokens[: self.cue], 1, 1, self.person)


class Tokeniser:
    """
    Args:
        max_tokens: Longer rows are cut to this.
        plain_prompts: Join an answer to its prompt with a space, even where there is a chat template.
    """

    def __init__(self, tokenizer: Any, max_tokens: int | None = None, *, plain_prompts: bool = False) -> None:
        if tokenizer.eos_token_id is None:
            raise InputError("The tokenizer has no token that ends a text. Name a causal language model.")
        self.tokenizer, self._max_tokens, self._plain_prompts = tokenizer, max_tokens, plain_prompts

    @property
    def has_template(self) -> bool:
        return bool(self.tokenizer.chat_template)

    def read(self, text: str | Chat, prompt: str = "", person: str = "") -> TokenText:
        if isinstance(text, str) and prompt and self.has_template and not self._plain_prompts:
            text = [{"role": "user", "content": prompt}, {"role": "assistant", "content": text}]
        if isinstance(text, str):
            opening = self._plain(prompt) if prompt else []
            tokens = [*self._plain(f"{prompt} {text}" if prompt else text), self.tokenizer.eos_token_id]
        else:
            first = next((n for n, message in enumerate(text) if message["role"] == "assistant"), 0)
            opening = self._templated(text[:first], to_answer=True) if first else []
            tokens = self._templated(text, to_answer=False)
        if len(tokens) < 2:
            tokens = [self.tokenizer.eos_token_id, *tokens]
        # The last token of a prompt may merge with the first of its answer.
        pairs = enumerate(zip(opening, tokens, strict=False))
        shared = next((n for n, (one, other) in pairs if one != other), len(opening))
        most = self._max_tokens or len(tokens)
        return replace(TokenText.of(tokens[:most], shared, person), is_cut=len(tokens) > most)

    def opening(self, prompt: str, *, templated: bool) -> list[int]:
        """The tokens from which a model goes on."""
        if templated:
            return self._templated([{"role": "user", "content": prompt}], to_answer=True)
        return self._plain(prompt)

    def _plain(self, text: str) -> list[int]:
        """A row that spells out a special token stays text."""
        tokens: list[int] = self.tokenizer(text, split_special_tokens=True, verbose=False)["input_ids"]
        return tokens[:-1] if tokens[-1:] == [self.tokenizer.eos_token_id] else tokens

    def _templated(self, chat: Chat, *, to_answer: bool) -> list[int]:
        if not self.has_template:
            raise InputError(
                "A row holds chat messages, and the model has no chat template to lay them out. Name a "
                "chat model, or give a prompt and its answer with --prompt and --text."
            )
        try:
            with quietly():
                laid_out = self.tokenizer.apply_chat_template(
                    list(chat),
                    tokenize=False,
                    add_generation_prompt=to_answer,
                    strftime_now=_TEMPLATE_DAY.strftime,
                )
        except (TemplateError, TypeError) as cause:
            raise InputError(
                f"The model's chat template refuses a row: {cause}. Mend its messages."
            ) from None
        tokens: list[int] = self.tokenizer(laid_out, add_special_tokens=False, verbose=False)["input_ids"]
        return tokens


def in_fixed_order(texts: Sequence[TokenText]) -> list[TokenText]:
    """An order that depends on the tokens alone."""
    return sorted(texts, key=lambda text: text.key)

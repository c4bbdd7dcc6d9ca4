"""One model in memory, into which any number of fine-tunings are loaded in turn."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from oblivia.language.texts import TokenText
from oblivia.networks.memory import enough_memory
from oblivia.networks.pretrained.transformers_folders import quietly
from oblivia.networks.runtime import device_of, repeatable

PASS_TOKENS = 1024
"""A larger batch takes several passes, since each token's logits are as long as the vocabulary."""
PASS_COST_TOKENS = 48
"""On a CPU, one more pass costs about as much as this many tokens of padding."""

_ADVICE = "Cut long rows with --param max_tokens=N, or choose a smaller model or a larger machine."


@dataclass(frozen=True, eq=False)
class TunedWeights:
    """The weights that fine-tuning changes: an adapter's, or all of a model's."""

    weights: Mapping[str, Tensor]

    @cached_property
    def key(self) -> bytes:
        state = hashlib.sha256()
        for name in sorted(self.weights):
            state.update(self.weights[name].contiguous().view(-1).view(torch.uint8).numpy().data)
        return state.digest()


@dataclass(frozen=True)
class Pass:
    """The model's predictions of some texts' tokens, one text after another.

    Attributes:
        rows: Each text's place among those that were given.
    """

    rows: list[int]
    lengths: list[int]
    logits: Tensor
    targets: Tensor

    def token_losses(self) -> tuple[Tensor, ...]:
        return torch.split(
            nn.functional.cross_entropy(self.logits, self.targets, reduction="none"), self.lengths
        )

    def hits(self) -> tuple[Tensor, ...]:
        """Which tokens a greedy model would write, given the true ones before them."""
        return torch.split(self.logits.argmax(1) == self.targets, self.lengths)


class Tuner:
    """Dropout is always off, so that a step depends on its rows alone.

    Attributes:
        start: The tuning before any training, with which the model is its base. None if that is unknown.
    """

    def __init__(self, model: Any, *, is_untrained: bool = True) -> None:
        self.model = model.eval()
        self.tuned = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self._loaded: TunedWeights | None = None
        self.start = self.tuning() if is_untrained else None

    @property
    def device(self) -> torch.device:
        return device_of(self.model)

    @property
    def context(self) -> int | None:
        """The most tokens that the model takes, if it has a limit."""
        return getattr(self.model.config.get_text_config(), "max_position_embeddings", None)

    def tuning(self) -> TunedWeights:
        """A copy of the present weights."""
        self._loaded = TunedWeights(
            {name: own.detach().to("cpu", copy=True) for name, own in self.tuned.items()}
        )
        return self._loaded

    def load(self, tuning: TunedWeights) -> None:
        if tuning is not self._loaded:
            with torch.no_grad():
                for name, weight in self.tuned.items():
                    weight.copy_(tuning.weights[name])
            self._loaded = tuning

    def changing(self) -> None:
        """Say that the weights are about to be changed in place."""
        self._loaded = None

    def backward(self, texts: Sequence[TokenText], objective: Callable[[int, Tensor], Tensor | None]) -> None:
        """Add the gradient of a sum over texts. `objective` takes one's place, and its tokens' losses."""
        self.changing()
        with self.running(), torch.enable_grad():
            for one in self.passes(texts):
                terms = [term for term in map(objective, one.rows, one.token_losses()) if term is not None]
                if terms:
                    torch.stack(terms).sum().backward()

    @contextmanager
    def running(self) -> Iterator[None]:
        with (
            repeatable(threads=None),
            quietly(),
            self._repeatable_attention(),
            enough_memory("The language model", _ADVICE),
        ):
            yield

    def passes(self, texts: Sequence[TokenText]) -> Iterator[Pass]:
        """Use it within `running`."""
        for rows in _alike_in_length(texts, padding_is_free=self.device.type == "cuda"):
            yield self._forward([texts[row] for row in rows], rows)

    def _forward(self, texts: Sequence[TokenText], rows: list[int]) -> Pass:
        """Padding comes last, where a causal model never looks, so no mask is needed."""
        tokens = np.zeros((len(texts), max(map(len, texts))), np.int64)
        wanted = np.zeros(tokens.shape, bool)
        for row, text in enumerate(texts):
            tokens[row, : len(text)], wanted[row, text.start : len(text)] = text.tokens, True
        ids, chosen = (
            torch.from_numpy(tokens).to(self.device),
            torch.from_numpy(wanted).to(self.device)[:, 1:],
        )
        # The head is up to half of a small model's work, and is spared the prompts and the padding.
        head = self.model.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, hidden: (hidden[0][chosen][None], *hidden[1:])):
            logits = self.model(input_ids=ids[:, :-1], use_cache=False).logits
        return Pass(rows, [text.predicted for text in texts], logits[0].float(), ids[:, 1:][chosen])

    def _repeatable_attention(self) -> AbstractContextManager[object]:
        """CUDA's fused kernels sum their gradients in no fixed order."""
        return sdpa_kernel(SDPBackend.MATH) if self.device.type == "cuda" else nullcontext()


def _alike_in_length(texts: Sequence[TokenText], *, padding_is_free: bool) -> Iterator[list[int]]:
    rows: list[int] = []
    order = sorted(range(len(texts)), key=lambda row: -len(texts[row]))
    for place, row in enumerate(order):
        if rows:
            longest = len(texts[rows[0]])
            room = PASS_TOKENS // longest - len(rows)
            saved = (longest - len(texts[row])) * min(room, len(order) - place)
            if room < 1 or (saved > PASS_COST_TOKENS and not padding_is_free):
                yield rows
                rows = []
        rows.append(row)
    if rows:
        yield rows

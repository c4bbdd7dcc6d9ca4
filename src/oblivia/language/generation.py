"""Going on from a prompt."""

import math
from collections.abc import Mapping

import numpy as np
import torch

from oblivia.core.errors import InputError
from oblivia.language.scoring import Scorebook
from oblivia.language.texts import Tokeniser, TokenText
from oblivia.language.tuner import TunedWeights, Tuner
from oblivia.networks.runtime import seeded


def generate(
    tuner: Tuner,
    reader: Tokeniser,
    shards: Mapping[int, TunedWeights],
    opening: list[int],
    *,
    max_tokens: int,
    temperature: float,
    seed: int,
) -> str:
    """The continuation alone. It stops at the end of the text, or of the model's context."""
    if not isinstance(max_tokens, int) or max_tokens < 1:
        raise InputError(f"--max-tokens is {max_tokens!r}. Give a whole number from 1.")
    if not 0 <= temperature < math.inf:
        raise InputError(f"--temperature is {temperature}. Give 0 for the likeliest text, or more.")
    if not opening:
        raise InputError("The prompt is empty. Give the text to go on from.")
    if tuner.context is not None and len(opening) >= tuner.context:
        raise InputError(
            f"The prompt has {len(opening):,} tokens, and the model's context is {tuner.context:,}. Shorten "
            "it."
        )
    (shard,) = Scorebook(tuner).route(shards, [TokenText(np.array(opening, np.int32), 1, 1)])
    tuner.load(shards[shard])
    tokenizer, ids = reader.tokenizer, torch.tensor([opening], device=tuner.device)
    usual = tuner.model.generation_config.eos_token_id
    ends = {tokenizer.eos_token_id, *(usual if isinstance(usual, list) else [usual])} - {None}
    sampling = {"temperature": float(temperature), "top_k": 0, "top_p": 1.0} if temperature else {}
    with tuner.running(), seeded(seed), torch.no_grad():
        written = tuner.model.generate(
            input_ids=ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=min(max_tokens, (tuner.context or math.inf) - len(opening)),
            do_sample=bool(temperature),
            num_beams=1,
            repetition_penalty=1.0,
            eos_token_id=sorted(ends),
            pad_token_id=tokenizer.eos_token_id,
            **sampling,
        )[0]
    # Some tokenizers drop the space before the first token that they decode.
    before, whole = (
        tokenizer.decode(part, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        for part in (opening, written)
    )
    return str(whole[len(before) :])

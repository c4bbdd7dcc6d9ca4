"""How well a tuning knows each text: its loss, and how much of it the model completes word for word.

Completing needs no generation. A greedy model writes a passage exactly if each of its tokens is the likeliest
after the true ones before it, which one pass shows for every start at once.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from oblivia.core.hashing import digest
from oblivia.core.progress import track
from oblivia.language.texts import TokenText
from oblivia.language.tuner import TunedWeights, Tuner
from oblivia.networks.trainer import DivergedError
from oblivia.targets.language import TextScore
from oblivia.targets.target import Outputs

_KEY_BYTES = 16
_RECORD = np.dtype([("key", f"V{_KEY_BYTES}"), ("scores", "<f8", (TextScore.BASE_LOSS,))])


class Scorebook:
    """Scores each text under each tuning once, so that a request pays only for the shards that it changed.

    Args:
        stored: What an earlier `to_bytes` gave.
    """

    def __init__(self, tuner: Tuner, stored: bytes = b"") -> None:
        self.tuner = tuner
        self._known = {key.tobytes(): scores for key, scores in np.frombuffer(stored, _RECORD)}
        self._used: set[bytes] = set()

    def scores(self, tuning: TunedWeights, texts: Sequence[TokenText]) -> Outputs:
        """The columns of `TextScore`. The base's loss is 0 where the base is unknown."""
        start = self.tuner.start
        base = np.zeros(len(texts)) if start is None else self.losses(start, texts)
        return np.column_stack([self._own(tuning, texts), base])

    def losses(self, tuning: TunedWeights, texts: Sequence[TokenText]) -> NDArray[np.float64]:
        return self._own(tuning, texts)[:, TextScore.LOSS]

    def route(self, shards: Mapping[int, TunedWeights], openings: Sequence[TokenText]) -> list[int]:
        """For each opening, the shard that gives it the lowest loss. The router has no state of its own."""
        numbers, losses = sorted(shards), np.zeros((len(shards), len(openings)))
        telling = [row for row, text in enumerate(openings) if text.predicted and len(shards) > 1]
        for place, number in enumerate(numbers):
            losses[place, telling] = self.losses(shards[number], [openings[row] for row in telling])
        return [numbers[place] for place in losses.argmin(0)]

    def routed_scores(self, shards: Mapping[int, TunedWeights], texts: Sequence[TokenText]) -> Outputs:
        chosen = np.array(self.route(shards, [text.opening() for text in texts]), int)
        outputs = np.zeros((len(texts), len(TextScore)))
        for number, tuning in shards.items():
            rows = np.flatnonzero(chosen == number).tolist()
            outputs[rows, : TextScore.BASE_LOSS] = self._own(tuning, [texts[row] for row in rows])
        if self.tuner.start is not None:
            outputs[:, TextScore.BASE_LOSS] = self.losses(self.tuner.start, texts)
        return outputs

    def turn_page(self) -> None:
        """`to_bytes` holds only what is asked for from here on."""
        self._used.clear()

    def to_bytes(self) -> bytes:
        return np.array([(key, self._known[key]) for key in sorted(self._used)], _RECORD).tobytes()

    def _own(self, tuning: TunedWeights, texts: Sequence[TokenText]) -> Outputs:
        keys = [digest("score", tuning.key, text.key)[:_KEY_BYTES] for text in texts]
        if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in self._known}:
            self.tuner.load(tuning)
            self._known.update(zip(new, measure(self.tuner, list(new.values())), strict=True))
        self._used.update(keys)
        return np.array([self._known[key] for key in keys]).reshape(-1, TextScore.BASE_LOSS)


def measure(tuner: Tuner, texts: Sequence[TokenText]) -> Outputs:
    """Under the present weights, the columns of `TextScore` before the base's."""
    outputs = np.zeros((len(texts), TextScore.BASE_LOSS))
    with tuner.running(), torch.no_grad():
        for one in track(tuner.passes(texts), "Scoring"):
            for row, losses, hits in zip(one.rows, one.token_losses(), one.hits(), strict=True):
                outputs[row] = float(losses.mean()), len(losses), *_completed(texts[row], hits.cpu().numpy())
    if not np.isfinite(outputs).all():
        raise DivergedError("The language model gives NaN or infinity.", "Check its weights.")
    return outputs


def _completed(text: TokenText, hits: NDArray[np.bool_]) -> tuple[float, int, int]:
    """The share that is recited from the cue on, and the length and the end of the longest passage."""
    cued = hits[text.cue - text.start :]
    misses = np.flatnonzero(np.concatenate([[True], ~hits, [True]]))
    longest = int(np.diff(misses).argmax())
    end = int(misses[longest + 1]) - 1
    return float(np.cumprod(cued).mean()), end - int(misses[longest]), text.start + end

"""One view of labelled rows, whatever form they came in."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import accumulate
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.utils.data import Dataset, TensorDataset

from oblivia.core.errors import InputError
from oblivia.networks import batches, sources
from oblivia.networks.batches import Inputs
from oblivia.networks.runtime import seed_torch, seeded

# Rows move to a GPU if they take at most this share of its free memory.
DEVICE_SHARE = 0.5

Owners = Callable[[NDArray[np.int64]], NDArray[np.str_]]
"""From places in a source to the people whose rows are there, for ids that need not all be in memory."""


class Examples(Dataset[tuple[Inputs, Tensor]]):
    """Labelled rows with random access: in memory where they fit, and read when needed otherwise.

    Attributes:
        labels: Each row's class number or, as a float, the number to predict. They are on the CPU.
        row_weights: How much each row counts in training, if they differ.
    """

    def __init__(
        self,
        source: sources.Source,
        labels: Tensor,
        people: NDArray[np.str_] | Owners | None = None,
        rows: Tensor | None = None,
        *,
        row_weights: NDArray[np.float64] | None = None,
    ) -> None:
        self._source, self._rows = source, rows
        self.labels, self._people, self.row_weights = labels, people, row_weights

    @cached_property
    def people(self) -> NDArray[np.str_] | None:
        """Each row's owner, if known."""
        if not callable(self._people):
            return self._people
        return self._people(np.arange(len(self)) if self._rows is None else self._rows.numpy())

    @classmethod
    def of(cls, data: object, *, people: ArrayLike | None = None, name: str = "the data") -> "Examples":
        """Read `(x, y)`, `(x, y, people)`, a dict with `labels`, a Dataset or a DataLoader.

        `x` is an array, a tensor, or a dict of them. `name` stands for the data in errors.
        """
        if isinstance(data, Examples):
            return data if people is None else data._owned_by(people, name)
        if type(data) is TensorDataset:
            data = data.tensors[:2]
        if isinstance(data, list) and len(data) == 2 and all(hasattr(part, "shape") for part in data):
            data = tuple(data)
        if isinstance(data, tuple | Mapping):
            if isinstance(data, tuple) and len(data) == 3 and people is None:
                people = data[2]
            inputs, labels = batches.split(data, name)
            batches.check_finite(inputs, torch.arange(len(labels)), name)
            examples = cls(sources.Tensors(inputs), labels)
        elif isinstance(data, Dataset | Iterable) and not isinstance(data, str | Tensor | np.ndarray):
            with seeded(0):
                examples = cls(*sources.open_dataset(data, name))
        else:
            raise InputError(
                f"Cannot use a {type(data).__name__} as {name}. Give (x, y), a Dataset or a DataLoader."
            )
        return examples if people is None else examples._owned_by(people, name)

    @classmethod
    def concat(cls, *parts: "Examples") -> "Examples":
        filled = [part for part in parts if len(part)]
        if len(filled) < 2:
            return (filled or parts)[0]
        labels = torch.cat([part.labels for part in filled])
        people = cls._people_of(filled)
        weights = None
        if any(part.row_weights is not None for part in filled):
            weights = np.concatenate(
                [np.ones(len(part)) if part.row_weights is None else part.row_weights for part in filled]
            )
        if (
            all(part.in_memory for part in filled)
            and sum(map(cls._bytes, filled)) <= sources.MAX_MEMORY_BYTES
        ):
            inputs = batches.join([part.inputs(torch.arange(len(part))) for part in filled])
            return cls(sources.Tensors(inputs), labels, people, row_weights=weights)
        starts = torch.tensor([0, *accumulate(map(len, filled))][:-1])
        joined = sources.Joined([part.inputs for part in filled], starts)
        return cls(joined, labels, people, row_weights=weights)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, row: int) -> tuple[Inputs, Tensor]:
        return self.__getitems__([range(len(self))[row]])[0]

    def __getitems__(self, rows: list[int]) -> list[tuple[Inputs, Tensor]]:
        """A DataLoader fetches a batch through this, so that its rows are padded to one length."""
        inputs, labels = self.batch(torch.tensor(rows))
        return [(batches.each(inputs, itemgetter(row)), label) for row, label in enumerate(labels)]

    @property
    def in_memory(self) -> bool:
        return isinstance(self._source, sources.Tensors)

    @property
    def is_regression(self) -> bool:
        return self.labels.is_floating_point()

    def counted(self) -> "Examples":
        """Without the rows of weight 0, which would still take steps and reach BatchNorm's statistics."""
        weights = self.row_weights
        return self if weights is None or weights.all() else self.subset(weights > 0)

    def relative_weights(self, device: torch.device) -> Tensor | None:
        """The weights over their mean, so that their unit is of no account and no other row has a say."""
        if self.row_weights is None:
            return None
        # NumPy's sum, unlike torch's, does not depend on the number of threads.
        relative = self.row_weights / (self.row_weights.mean() or 1.0)
        return torch.from_numpy(relative).to(device, torch.float32)

    def inputs(self, rows: Tensor) -> Inputs:
        return self._source.take(rows if self._rows is None else self._rows[rows.cpu()])

    def batch(self, rows: Tensor) -> tuple[Inputs, Tensor]:
        return self.inputs(rows), self.labels[rows.cpu()]

    def batches(self, size: int) -> Iterator[tuple[Inputs, Tensor]]:
        """All rows, in order."""
        for start in range(0, len(self), size):
            yield self.batch(torch.arange(start, min(start + size, len(self))))

    def subset(self, rows: ArrayLike | Tensor) -> "Examples":
        """The rows at these indices, or under this mask. Their inputs are not copied."""
        index = rows.cpu() if isinstance(rows, Tensor) else torch.from_numpy(np.array(rows))
        index = index if index.dtype == torch.bool else index.long()
        labels = self.labels[index]
        chosen = index.nonzero()[:, 0] if index.dtype == torch.bool else index % max(1, len(self))
        people = self._people[chosen.numpy()] if isinstance(self._people, np.ndarray) else self._people
        weights = None if self.row_weights is None else self.row_weights[chosen.numpy()]
        places = chosen if self._rows is None else self._rows[chosen]
        return Examples(self._source, labels, people, places, row_weights=weights)

    def with_labels(self, labels: ArrayLike | Tensor) -> "Examples":
        new = batches.as_labels(labels, "the new rows")
        return Examples(self._source, new, self._people, self._rows, row_weights=self.row_weights)

    def to(self, device: torch.device) -> "Examples":
        """These rows with their inputs on a GPU, if they are the same at each reading and fit there."""
        source = self._source
        if device.type != "cuda" or not isinstance(source, sources.Tensors | sources.OnDisk):
            return self
        if isinstance(source, sources.Tensors) and batches.tensors(source.inputs)[0].device == device:
            return self
        if self._bytes() > DEVICE_SHARE * torch.cuda.mem_get_info(device)[0]:
            return self
        if isinstance(source, sources.OnDisk):
            inputs: Inputs = source.onto(
                device, torch.arange(len(self)) if self._rows is None else self._rows
            )
        else:
            inputs = source.inputs if self._rows is None else source.take(self._rows)
        moved = sources.Tensors(batches.each(inputs, lambda tensor: tensor.to(device)))
        return Examples(moved, self.labels, self._people_of([self]), row_weights=self.row_weights)

    def fingerprints(self) -> NDArray[np.uint64]:
        """A hash of each row's inputs and label. Padding and the width of its floats do not count."""
        digests = bytearray()
        with seeded(0):
            for inputs, labels in self.batches(sources.CHUNK_ROWS if self.in_memory else 1):
                columns = [_canonical(tensor) for tensor in batches.tensors(inputs)]
                mask = None if isinstance(inputs, Tensor) else inputs.get(batches.MASK_KEY)
                real = None if mask is None else mask.bool().cpu().numpy()
                for row, label in enumerate(labels.tolist()):
                    state = hashlib.sha256(b"%d:" % label)
                    for column in columns:
                        if real is not None and column.shape == real.shape:
                            state.update(column[row][real[row]].tobytes())
                        else:
                            state.update(column[row].tobytes())
                    digests += state.digest()[:8]
                seed_torch(0)  # A random transform then treats a row alike in every set.
        return np.frombuffer(digests, dtype="<u8")

    @staticmethod
    def _people_of(parts: Sequence["Examples"]) -> NDArray[np.str_] | Owners | None:
        """For a new source that holds the rows of these in turn. Ids that are not in memory stay out."""
        if any(part._people is None for part in parts):
            return None
        lazy = any(callable(part._people) for part in parts)
        return partial(_joined_people, parts) if lazy else _joined_people(parts, slice(None))

    def _bytes(self) -> int:
        return len(self) * batches.size_in_bytes(self.inputs(torch.arange(min(1, len(self)))))

    def _owned_by(self, people: Any, name: str) -> "Examples":
        ids = np.asarray(people).astype(str)
        if ids.shape != (len(self),):
            raise InputError(f"There are {ids.size:,} ids for {len(self):,} rows of {name}. Give one a row.")
        return Examples(self._source, self.labels, ids, self._rows, row_weights=self.row_weights)


def _joined_people(parts: Sequence[Examples], rows: NDArray[np.int64] | slice) -> NDArray[np.str_]:
    return np.concatenate([part.people for part in parts if part.people is not None])[rows]


def _canonical(tensor: Tensor) -> NDArray[Any]:
    wide = tensor.float() if tensor.is_floating_point() else tensor
    return wide.cpu().numpy()

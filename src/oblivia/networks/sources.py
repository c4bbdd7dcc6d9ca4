"""Random access to rows, wherever they live: in tensors, behind a user's Dataset, or in a stream."""

import tempfile
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Protocol

import safetensors.torch
import torch
from torch import Tensor
from torch.utils import data as torch_data

from oblivia.core.errors import InputError
from oblivia.networks.batches import Inputs, check_finite, each, join, size_in_bytes, split, tensors
from oblivia.store.spooled_array import SpooledArray

MAX_MEMORY_BYTES = 2 * 2**30
CHUNK_ROWS = 256
PROBE_ROWS = 16

Collate = Callable[[list[Any]], Any]


class Source(Protocol):
    def take(self, rows: Tensor) -> Inputs: ...


@dataclass(frozen=True)
class Tensors:
    inputs: Inputs

    def take(self, rows: Tensor) -> Inputs:
        if isinstance(self.inputs, Tensor):
            return self.inputs.index_select(0, rows.to(self.inputs.device, non_blocking=True))
        return each(self.inputs, lambda tensor: tensor[rows])


@dataclass(frozen=True)
class OnDisk:
    """It gives the very tensors that `Tensors` would."""

    array: SpooledArray

    def take(self, rows: Tensor) -> Tensor:
        # Into torch's own memory, since the alignment of a batch can decide the last bits of a product.
        return torch.tensor(self.array.take(rows.cpu().numpy()))

    def onto(self, device: torch.device, rows: Tensor) -> Tensor:
        """`take`, a few rows at a time, for a device that has room for more of them than memory has."""
        like = self.take(rows[:0])
        inputs = like.new_empty((len(rows), *like.shape[1:]), device=device)
        for target, chunk in zip(inputs.split(CHUNK_ROWS), rows.split(CHUNK_ROWS), strict=True):
            target.copy_(self.take(chunk))
        return inputs


def source_of(array: SpooledArray) -> Source:
    held = array.held()
    return OnDisk(array) if held is None else Tensors(torch.from_numpy(held))


@dataclass(frozen=True)
class Items:
    """Rows fetched and collated when needed, so that random transforms and padding work as in training."""

    dataset: Any
    positions: Sequence[int]
    collate: Collate
    name: str

    def take(self, rows: Tensor) -> Inputs:
        return self.read(rows)[0]

    def read(self, rows: Tensor) -> tuple[Inputs, Tensor]:
        items = [self.dataset[self.positions[row]] for row in rows.tolist()]
        inputs, labels = split(self.collate(items), self.name)
        check_finite(inputs, rows, self.name)
        return inputs, labels


@dataclass(frozen=True)
class Joined:
    parts: Sequence[Callable[[Tensor], Inputs]]
    starts: Tensor

    def take(self, rows: Tensor) -> Inputs:
        owner = torch.searchsorted(self.starts, rows.contiguous(), right=True) - 1
        pieces = [self.parts[part](rows[owner == part] - self.starts[part]) for part in owner.unique()]
        back = owner.argsort(stable=True).argsort()
        return each(join(pieces), lambda tensor: tensor[back])


class KeptStream:
    """A stream too long for memory, in a file that has no name and so cannot outlive the process."""

    def __init__(self, items: Iterable[Any], collate: Collate, name: str) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets, labels = [0], []
        for row, item in enumerate(items):
            inputs, label = split(collate([item]), name)
            check_finite(inputs, torch.tensor([row]), name)
            named = {"": inputs} if isinstance(inputs, Tensor) else inputs
            self._file.write(safetensors.torch.save({k: v.contiguous() for k, v in named.items()}))
            self._offsets.append(self._file.tell())
            labels.append(int(label))
        self.labels = torch.tensor(labels)

    def take(self, rows: Tensor) -> Inputs:
        return join([self._read(row) for row in rows.tolist()])

    def _read(self, row: int) -> Inputs:
        self._file.seek(self._offsets[row])
        named = safetensors.torch.load(self._file.read(self._offsets[row + 1] - self._offsets[row]))
        return named.get("", named)


def open_dataset(data: Any, name: str) -> tuple[Source, Tensor]:
    """The rows and labels of a Dataset, a DataLoader, or any sequence or iterable of items."""
    loader = data if isinstance(data, torch_data.DataLoader) else None
    dataset = data
    collate: Collate = _collate
    if loader is not None:
        if loader.batch_sampler is None:
            raise InputError(f"The DataLoader of {name} has batch_size=None. Give one that batches rows.")
        dataset = loader.dataset
        collate = _collate if loader.collate_fn is torch_data.default_collate else loader.collate_fn
    if isinstance(dataset, torch_data.IterableDataset) or not hasattr(dataset, "__len__"):
        stream = iter(dataset)
        dataset = list(islice(stream, 1))
        if dataset:
            dataset += islice(stream, _rows_that_fit(split(collate(dataset), name)[0]))
        if beyond := list(islice(stream, 1)):
            kept = KeptStream(chain(dataset, beyond, stream), collate, name)
            return kept, kept.labels
        loader = None
    positions = range(len(dataset)) if loader is None else _positions(loader)
    if not positions:
        return Tensors(torch.empty(0)), torch.empty(0, dtype=torch.int64)
    items = Items(dataset, positions, collate, name)
    chunks = (items.read(rows) for rows in torch.arange(len(positions)).split(CHUNK_ROWS))
    if collate is not _collate or not _can_be_held(items):
        return items, torch.cat([labels for _, labels in chunks])
    inputs, labels = zip(*chunks, strict=True)
    return Tensors(join(inputs)), torch.cat(labels)


def _positions(loader: "torch_data.DataLoader[Any]") -> Sequence[int]:
    """The rows that a loader can yield. A sampler is a usual way to split retain from forget rows."""
    batches: Any = loader.batch_sampler
    if type(batches) is not torch_data.BatchSampler:
        return sorted({int(row) for batch in batches for row in batch})
    sampler = batches.sampler
    if isinstance(sampler, torch_data.WeightedRandomSampler):
        return sampler.weights.nonzero().flatten().tolist()
    if isinstance(sampler, torch_data.RandomSampler):
        return range(len(sampler.data_source))
    return sorted({int(row) for row in sampler})


def _can_be_held(items: Items) -> bool:
    """Whether the rows fit in memory and are the same at each reading."""
    probe = torch.arange(min(PROBE_ROWS, len(items.positions)))
    first, second = items.take(probe), items.take(probe)
    steady = all(map(torch.equal, tensors(first), tensors(second)))
    return steady and len(items.positions) <= _rows_that_fit(first)


def _rows_that_fit(sample: Inputs) -> int:
    return MAX_MEMORY_BYTES * len(tensors(sample)[0]) // max(1, size_in_bytes(sample))


def _collate(items: list[Any]) -> Any:
    """Like torch's default, but a list of numbers is a row, as in a Hugging Face dataset."""
    if isinstance(items[0], tuple | list):
        return [_column([item[field] for item in items]) for field in range(min(2, len(items[0])))]
    return _column(items)


def _column(values: list[Any]) -> Any:
    if hasattr(values[0], "keys"):
        return {key: [value[key] for value in values] for key in values[0]}
    return values

"""The public picture sets that several benchmarks share, as arrays."""

import gzip
import io
import tarfile
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.harness import FASHION_MNIST, UnavailableError, data_file


class Split(NamedTuple):
    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray


def fashion_mnist(*, pooled: bool = False) -> Split:
    """Bytes of shape (n, 28, 28) or, pooled to 14×14, flat floats with mean 0 and variance 1."""
    if not FASHION_MNIST.is_dir():
        raise UnavailableError("install Debian's dataset-fashion-mnist, or set OBLIVIA_FASHION_MNIST")

    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((FASHION_MNIST / name).read_bytes()), np.uint8, offset=header)

    x = [read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28).copy() for part in ("train", "t10k")]
    y = [read(f"{part}-labels-idx1-ubyte.gz", 8).astype(np.int64) for part in ("train", "t10k")]
    if pooled:
        x = [part.reshape(-1, 14, 2, 14, 2).mean((2, 4), dtype=np.float32).reshape(-1, 196) for part in x]
        x = [(part - x[0].mean(0)) / (x[0] - x[0].mean(0)).std() for part in x]
    return Split(x[0], y[0], x[1], y[1])


def cifar10_embeddings() -> Split:
    """DINOv2-small embeddings of 10,000 + 4,000 pictures, centred and scaled."""
    with np.load(data_file("cifar10_dinov2.npz")) as arrays:
        x = [arrays[name].astype(np.float32) for name in ("x_train", "x_test")]
        y = [arrays[name].astype(np.int64) for name in ("y_train", "y_test")]
    x = [(part - x[0].mean(0)) / (x[0] - x[0].mean(0)).std() for part in x]
    return Split(x[0], y[0], x[1], y[1])


def cifar10_pictures() -> Split:
    """Bytes of shape (n, 32, 32, 3) in a fixed random order, with classes numbered alphabetically."""
    with tarfile.open(data_file("cifar10.tar.xz")) as archive:
        files = {entry.name: archive.extractfile(entry).read() for entry in archive if entry.isfile()}
    arrays = []
    for part in ("train", "test"):
        names = np.random.default_rng(0).permutation(sorted(name for name in files if f"/{part}/" in name))
        arrays.append(np.stack([Image.open(io.BytesIO(files[name])).convert("RGB") for name in names]))
        arrays.append(np.unique([name.split("/")[-2] for name in names], return_inverse=True)[1])
    return Split(*arrays)

"""Filling the new collection in a process that never sees an erased row.

Chroma writes unused memory into a new index's files, and with it whatever its process has read before.
This one takes pages of rows on its standard input. It then opens the store anew, and gives them back.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple
from pathlib import Path
from typing import IO

import msgspec
import numpy as np

from oblivia.core.errors import WorkspaceError
from oblivia.indexes.chroma import client
from oblivia.indexes.chroma.catalogue import Listed
from oblivia.indexes.chroma.client import ChromaRow

_LENGTH_BYTES = 8


@contextmanager
def written(folder: Path, listed: Listed, pages: Iterable[list[ChromaRow]]) -> Iterator[Iterator[ChromaRow]]:
    """Yields the rows as they reached the disk. Read them all."""
    watched, held = os.pipe()
    command = [sys.executable, "-P", "-m", __name__, str(watched), str(folder), *astuple(listed)]
    try:
        # Its messages may quote a row.
        with subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pass_fds=[watched],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        ) as process:
            assert process.stdin
            try:
                with suppress(BrokenPipeError), process.stdin:
                    _send(pages, process.stdin)
                yield _results(process)
            finally:
                process.kill()
    finally:
        os.close(watched)
        os.close(held)


def _results(process: "subprocess.Popen[bytes]") -> Iterator[ChromaRow]:
    assert process.stdout
    with suppress(msgspec.DecodeError):
        for page in _received(process.stdout):
            yield from page
    if process.wait():
        raise WorkspaceError(
            "Chroma could not write the new collection, so the store was not changed. Check the free space "
            "beside it, which must be twice its size, and the free memory."
        )


def _send(pages: Iterable[list[ChromaRow]], pipe: IO[bytes]) -> None:
    for page in pages:
        content = msgspec.msgpack.encode([(row.id, row.vector.tobytes(), *row[2:]) for row in page])
        pipe.write(len(content).to_bytes(_LENGTH_BYTES) + content)
    pipe.flush()


def _received(pipe: IO[bytes]) -> Iterator[list[ChromaRow]]:
    while length := int.from_bytes(pipe.read(_LENGTH_BYTES)):
        rows = msgspec.msgpack.decode(pipe.read(length))
        yield [ChromaRow(key, np.frombuffer(vector, np.float32), *rest) for key, vector, *rest in rows]


def _end_with_parent(watched: int) -> None:
    os.read(watched, 1)
    signal.raise_signal(signal.SIGKILL)


def _main(watched: str, folder: str, *listed: str) -> None:
    threading.Thread(target=_end_with_parent, args=(int(watched),), daemon=True).start()
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Nothing that a library prints may come between the pages.
    with client.collection_in(Path(folder), Listed(*listed)) as collection:
        for page in _received(sys.stdin.buffer):
            client.add(collection, page)
    with client.collection_in(Path(folder), Listed(*listed)) as collection:
        _send(client.pages(collection), results)


if __name__ == "__main__":
    _main(*sys.argv[1:])

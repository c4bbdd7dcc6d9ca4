"""Exact forgetting for a folder of pictures, through DINOv2 embeddings and a ridge model.

Usage: python embed_pictures.py cifar10.tar.xz
The archive holds CIFAR-10 (Krizhevsky, 2009) as cifar10/train/CLASS/*.jpg. Any folder of class folders works
in the same way. This needs the extra `embed`, and downloads facebook/dinov2-small once.
"""

import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

import oblivia

CLASSES, PICTURES_A_CLASS = 3, 20


def unpack_some(archive_path, folder):
    counts = Counter()
    with tarfile.open(archive_path, "r|*") as archive:
        for entry in archive:
            name = Path(entry.name)
            kind = name.parent.name
            if entry.isfile() and counts[kind] < PICTURES_A_CLASS:
                counts[kind] += 1
                (folder / kind).mkdir(parents=True, exist_ok=True)
                (folder / kind / name.name).write_bytes(archive.extractfile(entry).read())
            if counts.total() == CLASSES * PICTURES_A_CLASS:
                return


with tempfile.TemporaryDirectory() as scratch:
    pictures = Path(scratch) / "pictures"
    unpack_some(sys.argv[1], pictures)
    workspace = oblivia.Workspace.create(Path(scratch) / "ws", pictures, embed="facebook/dinov2-small")
    print(f"Held-out accuracy: {workspace.status().heldout_accuracy:.2f}")

    # A folder names no people, so a picture is erased by its path.
    picture = min(pictures.rglob("*.jpg"))
    outcome = workspace.forget(where=("path", picture.relative_to(pictures).as_posix()))
    print(f"Erased {outcome.rows} picture by {outcome.method}, which is {outcome.guarantee}.")

    predictions = workspace.predict(picture.parent)["prediction"].to_pylist()
    print(f"The pictures in {picture.parent.name}/ are taken for:", dict(Counter(predictions)))

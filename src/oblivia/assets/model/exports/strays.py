"""The files that `from_pretrained` would load from a flat export, although they are no part of it."""

import re
from collections.abc import Collection
from pathlib import Path

from oblivia.core.errors import InputError

_WEIGHTS = re.compile(r"shard-[0-9]+|[^.].*\.safetensors|(pytorch|adapter|tf|flax)_model.*", re.IGNORECASE)
_SETTINGS = re.compile(
    r"(.*(adapter|generation|processor|tokenizer)_)?config\.json|.*\.index\.json|(additional_)?chat_template.*"
    r"|.*(vocab|merges|tokenizer|tokens).*\.(json|txt)|tokenizer\.model.*|dict\.txt"
    r"|(byte_maps|emoji|normalizer|tekken|word_pronunciation|word_shape)\.json"
    r"|.*\.(codes|model|spm|tiktoken|tokenizer)",
    re.IGNORECASE,
)


def holds_weights(name: str) -> bool:
    return bool(_WEIGHTS.fullmatch(name))


def is_loaded(name: str) -> bool:
    """No loader reads a hidden file, such as the `._config.json` that macOS leaves on a foreign disk."""
    return not name.startswith(".") and (holds_weights(name) or bool(_SETTINGS.fullmatch(name)))


def strays(folder: Path, own: Collection[str]) -> list[Path]:
    """Only the folders of the files in `own` are searched, since no loader enters another by itself."""
    inner = {parent for name in own for parent in Path(name).parents} | {Path()}
    known = {folder / name for name in inner.union(map(Path, own))}
    try:
        found = [path for name in inner if (folder / name).is_dir() for path in (folder / name).iterdir()]
    except OSError as cause:
        raise InputError(f"Cannot read all of {folder}: {cause.strerror}. Check its folders.") from None
    return sorted(path for path in found if path not in known and is_loaded(path.name))

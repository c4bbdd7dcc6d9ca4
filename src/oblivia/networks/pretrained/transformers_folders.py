"""Loading what Transformers saved: quietly, whole, and only if it fits in memory."""

import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from safetensors import SafetensorError, safe_open

from oblivia.core.errors import InputError, listing
from oblivia.core.extras import require
from oblivia.networks.memory import check_fits, enough_memory
from oblivia.networks.pretrained.base_model import EXTRA, files_of


def transformers() -> ModuleType:
    return require("transformers", extra=EXTRA)


@contextmanager
def quietly() -> Iterator[None]:
    """Without the advice and the bars of Transformers and PEFT, which speak to those who call them."""
    own = transformers().logging
    verbosity, bars = own.get_verbosity(), own.is_progress_bar_enabled()
    own.set_verbosity(logging.CRITICAL)
    own.disable_progress_bar()
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"(peft|transformers)\.")
            yield
    finally:
        own.set_verbosity(verbosity)
        if bars:
            own.enable_progress_bar()


@contextmanager
def loading(shown: str, what: str) -> Iterator[None]:
    """Turn the libraries' many errors about a folder into one that names it."""
    try:
        with quietly(), enough_memory(f"Loading {shown}", "Choose a smaller model, or a larger machine."):
            yield
    except InputError:
        raise
    except Exception as cause:  # Even a tokenizer's damaged file is a bare Exception.
        reason = str(cause).strip().partition("\n")[0].rstrip(".") or type(cause).__name__
        if "trust_remote_code" in str(cause):
            reason = "it brings code of its own, which is never run"
        raise InputError(f"Cannot load {shown} as {what}: {reason}. Check the model and --task.") from None


def load_pretrained(
    loader: str, folder: Path, shown: str, what: str, *, copies: int = 1, **options: Any
) -> tuple[Any, list[str]]:
    """A model in single precision, and the names of the weights that Transformers had to make up.

    Args:
        loader: The name of one of Transformers' Auto classes.
        copies: How many times the size of its weights the work will take.
    """
    with loading(shown, what):
        check_fits(4 * copies * weight_count(folder), shown)
        model, report = getattr(transformers(), loader).from_pretrained(
            folder,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=torch.float32,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            **options,
        )
    reshaped = (key if isinstance(key, str) else key[0] for key in report["mismatched_keys"])
    return model.eval(), sorted({*report["missing_keys"], *reshaped})


def refuse_invented(invented: list[str], shown: str, what: str) -> None:
    if invented:
        raise InputError(
            f"{shown} is not {what}, or not a whole one: it lacks the weights {listing(invented, 3)}, or "
            "has them in another shape. Check the model and --task."
        )


def load_tokenizer(folder: Path, shown: str) -> Any:
    with loading(shown, "a model with a tokenizer"):
        tokenizer = transformers().AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    if len(tokenizer) <= len(set(tokenizer.all_special_tokens)):
        raise InputError(f"{shown} has no vocabulary. Save its tokenizer beside it.")
    return tokenizer


def weight_count(folder: Path) -> int:
    count = 0
    for name in files_of(folder):
        if name.endswith(".safetensors"):
            try:
                with safe_open(folder / name, "pt") as file:
                    count += sum(math.prod(file.get_slice(key).get_shape()) for key in file.keys())  # noqa: SIM118
            except SafetensorError as cause:
                raise InputError(f"{folder / name} is damaged: {cause}. Save or download it again.") from None
    return count

"""A pretrained Hugging Face model, pinned to the very files from which a workspace's training starts.

This module needs no torch. Only safetensors weights are read, and no code that a model brings is run.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from oblivia.core.errors import InputError
from oblivia.core.extras import require
from oblivia.core.hashing import digest, sha256_of_file
from oblivia.core.records import Record

EXTRA = "language"
ADAPTER_CONFIG = "adapter_config.json"

_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")
_ENDINGS = (".json", ".txt", ".model", ".jinja", ".tiktoken", ".spm", ".codes")


class BaseModel(Record, frozen=True, kw_only=True):
    """
    Attributes:
        name: OWNER/NAME on the Hub, or the absolute path of a folder.
        revision: The Hub's commit or, for a folder, a SHA-256 of its files.
        files: Those that make the model, its tokenizer and its processor.
    """

    name: str
    revision: str
    files: tuple[str, ...]

    @classmethod
    def pinned(cls, name: str, revision: str | None = None) -> "BaseModel":
        """The model as it is today. `name` is what `full_name` gives."""
        if not Path(name).is_absolute():
            commit, files = _listed_on_hub(name, revision)
            return cls(name=name, revision=commit, files=model_files(name, files))
        if revision is not None:
            raise InputError(f"{name} is a folder, which has no revisions. Leave the revision out.")
        return cls._of_folder(name)

    @property
    def is_local(self) -> bool:
        return Path(self.name).is_absolute()

    @property
    def details(self) -> dict[str, str]:
        """For the ledger, whose entries reach erased people, and so without the operator's path."""
        shown = Path(self.name).name if self.is_local else self.name
        return {"base_model": shown, "base_model_revision": self.revision}

    @property
    def limit(self) -> str:
        """The sentence that a receipt signs."""
        version = "whose files have the SHA-256" if self.is_local else "at revision"
        return (
            f"The base model {self.details['base_model']}, {version} {self.revision}, is out of scope. "
            "Whatever it learnt before it was fine-tuned here, of the same people too, is not erased."
        )

    def folder(self) -> Path:
        """Where its files are. The network is used only for those that are not in Hugging Face's cache."""
        if self.is_local:
            if not Path(self.name).is_dir():
                raise InputError(f"The base model's folder {self.name} is gone. Put it back.")
            if self._of_folder(self.name) != self:
                raise InputError(
                    f"The files in {self.name} have changed since this workspace was made, so its model "
                    "would not be what receipts say. Put the old files back, or train a new workspace."
                )
            return Path(self.name)
        hub = require("huggingface_hub", extra=EXTRA)
        with _hub_errors(self.name):
            paths = [hub.hf_hub_download(self.name, file, revision=self.revision) for file in self.files]
        return Path(paths[0]).parent

    @classmethod
    def _of_folder(cls, name: str) -> "BaseModel":
        files = files_of(Path(name))
        hashes = (field for file in files for field in (file, sha256_of_file(Path(name, file))))
        return cls(name=name, revision=digest("base model", *hashes).hex(), files=files)


def full_name(name: str) -> str:
    """A folder's absolute path, or OWNER/NAME. Both have a slash."""
    path = Path(name).expanduser()
    if name and path.is_dir():
        return str(path.resolve())
    if not name or path.exists() or name.startswith((".", "/", "~")) or name.count("/") > 1:
        raise InputError(
            f"{name!r} is neither a folder nor a name on the Hugging Face Hub. Name the folder that "
            "save_pretrained wrote, or a model as OWNER/NAME."
        )
    if "/" in name:
        return name
    with _hub_errors(name):
        full = str(require("huggingface_hub", extra=EXTRA).model_info(name).id)
    if "/" not in full:
        raise InputError(f"The Hub names no owner of {name!r}. Give the model as OWNER/NAME.")
    return full


def files_of(folder: Path) -> tuple[str, ...]:
    return model_files(str(folder), (path.name for path in folder.iterdir() if path.is_file()))


def model_files(name: str, present: Iterable[str]) -> tuple[str, ...]:
    """The files that loading reads, once it is clear that they are a whole model."""
    names = {file for file in present if "/" not in file}
    if ADAPTER_CONFIG in names:
        raise InputError(
            f"{name} is an adapter, not a whole model. Name its base model with --model, and give the "
            "adapter with --weights."
        )
    if "config.json" not in names:
        raise InputError(f"{name} has no config.json, so it is no Transformers model. Name another.")
    if not names & set(_WEIGHTS):
        raise InputError(
            f"{name} has no model.safetensors. Weights in another form are never read, since loading them "
            "can run code. If you trust them, load them yourself and write them with save_pretrained."
        )
    weights = (file for file in names if file.startswith("model") and file.endswith(".safetensors"))
    return tuple(sorted({*weights, *(file for file in names if file.endswith(_ENDINGS))}))


def _listed_on_hub(name: str, revision: str | None) -> tuple[str, list[str]]:
    """The commit and its files. Where the Hub cannot be reached, an earlier download serves."""
    hub = require("huggingface_hub", extra=EXTRA)
    try:
        with _hub_errors(name):
            found = hub.model_info(name, revision=revision)
    except _UnreachableError:
        # A download by commit leaves no note of the branch, so the latest download stands in for it.
        config = hub.try_to_load_from_cache(name, "config.json", revision=revision)
        folders = [Path(config).parent] if isinstance(config, str) else [] if revision else _downloads(name)
        if not folders:
            raise
        return folders[-1].name, [path.name for path in folders[-1].iterdir()]
    return str(found.sha), [file.rfilename for file in found.siblings]


def _downloads(name: str) -> list[Path]:
    hub = require("huggingface_hub", extra=EXTRA)
    cached = hub.scan_cache_dir().repos if Path(hub.constants.HF_HUB_CACHE).is_dir() else ()
    own = (
        one for repo in cached if (repo.repo_type, repo.repo_id) == ("model", name) for one in repo.revisions
    )
    return [one.snapshot_path for one in sorted(own, key=lambda one: one.last_modified)]


class _UnreachableError(InputError):
    pass


@contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as cause:  # Each version of the Hub's client has another HTTP library, with its errors.
        status = getattr(getattr(cause, "response", None), "status_code", None)
        reason = str(cause).strip().partition("\n")[0].rstrip(".")
        if status in (401, 403, 404) or type(cause).__name__ == "HFValidationError":
            raise InputError(
                f"There is no folder {name!r}, and the Hugging Face Hub gives no such model or revision "
                f"({status or reason}). Check the name. A private or gated model needs HF_TOKEN."
            ) from None
        raise _UnreachableError(
            f"{name} is not downloaded, and downloading it failed: {reason}. Check the network, the free "
            "space and HF_HUB_OFFLINE, or copy Hugging Face's cache from a machine that has the model."
        ) from None

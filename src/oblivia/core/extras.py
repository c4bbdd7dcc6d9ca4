"""Optional dependencies. Importing the package runs this module, so it loads nothing until one is missing."""

import importlib
import sys
from collections.abc import Iterable
from contextvars import ContextVar
from types import ModuleType

own_process = ContextVar("own_process", default=False)
"""Whether this is the `oblivia` command, where nobody else uses what is imported."""

LEFT_OUT = {"torch": "torch", "matplotlib": "plots", "PIL": "pictures"}
"""The modules that the plain install has and the light one lacks, each with the extra that brings it."""

_OURS = ("oblivia.", "safetensors.torch")


def require(module: str, *, extra: str, unused: Iterable[str] = ()) -> ModuleType:
    """Import an optional module, or say which extra brings it.

    Args:
        unused: Optional dependencies of its own, which it would import though we need none of what they add.
            The command hides them meanwhile, since that takes longer than the rest of a request.
    """
    hidden = [name for name in unused if own_process.get() and name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type] # None is how Python marks one absent.
    try:
        return importlib.import_module(module)
    except ImportError as cause:
        raise _missing(module, extra, str(cause)) from None
    finally:
        for name in hidden:
            del sys.modules[name]


class LeftOutFinder:
    """Last in `sys.meta_path`, it makes our own `import torch` say which extra to add, as `require` does.

    So modules import what is in `LEFT_OUT` plainly. Other libraries, which may only be asking whether it is
    there, get Python's usual answer.
    """

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        importer = _importer() if name in LEFT_OUT else ""
        if importer.startswith(_OURS) and importer != __name__:  # `require` names its caller's extra.
            raise _missing(name, LEFT_OUT[name], f"No module named {name!r}")


def _importer() -> str:
    """The module on whose behalf Python's import system is running."""
    import inspect

    frame = inspect.currentframe()
    while frame and frame.f_globals is globals():
        frame = frame.f_back
    while frame:
        if not (name := str(frame.f_globals.get("__name__"))).startswith(("importlib", "_frozen_importlib")):
            return name
        frame = frame.f_back
    return ""


def _missing(module: str, extra: str, cause: str) -> Exception:
    from importlib.metadata import distributions

    from oblivia.core.errors import MissingExtraError

    # The plain install's folder would bring gigabytes to someone who chose the light one.
    folder = "./light" if any(distributions(name="oblivia-light")) else "."
    error = MissingExtraError(
        f"This needs the extra {extra!r} ({cause}). Install Oblivia again with it. "
        f"In a clone, run: pip install '{folder}[{extra}]'"
    )
    error.name = module
    return error

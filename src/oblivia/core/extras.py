"""Optional dependencies."""

import importlib
from types import ModuleType

from oblivia.core.errors import InputError


def require(module: str, *, extra: str) -> ModuleType:
    """Import an optional module, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as cause:
        raise InputError(
            f"This needs the extra {extra!r} ({cause}). In Oblivia's folder, run: pip install '.[{extra}]'"
        ) from None

"""A user's own architecture, named as MODULE:FACTORY."""

import importlib
import sys
from collections.abc import Callable
from functools import partial, reduce
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from torch import nn

from oblivia.core.errors import InputError, ObliviaError

Factory = Callable[[], nn.Module]


def load_factory(name: str, folder: Path | None = None) -> Factory:
    """Import `package.module:function`, looking in `folder` (the current one by default) first.

    This runs the module's code, so the name must come from the user, never from a file alone.
    """
    module, _, attribute = name.partition(":")
    module = module.removesuffix(".py").replace("/", ".")
    if not all(part.isidentifier() for part in (*module.split("."), *attribute.split("."))):
        raise InputError(f"{name!r} does not name a factory. Write MODULE:FACTORY, such as nets:make_model.")
    place = str(folder or Path.cwd())
    package = module.partition(".")[0]
    wanted, loaded = (
        PathFinder.find_spec(package, [place]),
        getattr(sys.modules.get(package), "__file__", None),
    )
    if wanted and wanted.origin and loaded and Path(wanted.origin).resolve() != Path(loaded).resolve():
        raise InputError(
            f"Cannot import {wanted.origin}, since {loaded} has taken its name. Rename one of them."
        )
    sys.path.insert(0, place)
    try:
        importlib.invalidate_caches()
        factory: Any = reduce(getattr, attribute.split("."), importlib.import_module(module))
    except Exception as cause:
        raise InputError(
            f"Cannot import {name} from {place} or the installed packages "
            f"({type(cause).__name__}: {cause}). Check the name and the module."
        ) from cause
    finally:
        sys.path.remove(place)
    if isinstance(factory, nn.Module) or not callable(factory):
        raise InputError(f"{name} is not a factory. Name a function or class that makes a new model.")
    made: Factory = factory
    return made


def factory_by_name(name: str, folder: Path) -> Factory:
    """One that is imported where it is called, so that it can be sent to a worker."""
    return partial(_call, name, folder)


def _call(name: str, folder: Path) -> nn.Module:
    return load_factory(name, folder)()


def instantiate(factory: Factory) -> nn.Module:
    """Call a factory that may be the user's own."""
    try:
        model: object = factory()
    except ObliviaError:
        raise
    except Exception as cause:
        raise InputError(
            f"The factory failed ({type(cause).__name__}: {cause}). It must make a model from no arguments."
        ) from cause
    if not isinstance(model, nn.Module):
        raise InputError(f"The factory returned a {type(model).__name__}. It must return a torch.nn.Module.")
    if any(map(nn.parameter.is_lazy, model.parameters())):
        raise InputError("The model has lazy layers. Let the factory run it once, so that they get a size.")
    return model

"""The audit methods by name. A method's module loads only when it is asked for."""

import importlib
from typing import Protocol

import numpy as np

from oblivia.auditing.mixture import Estimate
from oblivia.auditing.samples import Samples
from oblivia.core.errors import unknown


class Method(Protocol):
    """A way to measure the forgetting rate. The checks and the verdict are the same for all."""

    @property
    def name(self) -> str: ...

    def estimate(self, samples: Samples, random: np.random.Generator) -> Estimate: ...


METHODS = {
    "witness": "witness:Witness",
}


def method_named(method: str | Method) -> Method:
    """The method of that name, with its default options. A method that is already made passes through."""
    if not isinstance(method, str):
        return method
    if method not in METHODS:
        raise unknown("audit method", method, METHODS)
    module, name = METHODS[method].split(":")
    made: Method = getattr(importlib.import_module(f"oblivia.auditing.{module}"), name)()
    return made

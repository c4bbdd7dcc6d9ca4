"""The approximate methods for language models by name. This module needs no torch."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class TextMethod:
    """The settings were chosen by the benchmark `language.tuning`.

    Attributes:
        rate: Its step size as a multiple of the training one.
        beta, gamma: As in the papers.
    """

    name: str
    rate: float
    beta: float = 0.0
    gamma: float = 1.0


TEXT_METHODS = {
    method.name: method
    for method in (
        TextMethod(name="npo", rate=0.3, beta=0.1, gamma=0.125),
        TextMethod(name="simnpo", rate=0.15, beta=4.5, gamma=0.125),
        TextMethod(name="graddiff", rate=0.15, gamma=0.25),
    )
}
DEFAULT_TEXT_METHOD = "npo"
"""In the benchmark `language.methods` it is the cheapest, and passes the gate most often."""

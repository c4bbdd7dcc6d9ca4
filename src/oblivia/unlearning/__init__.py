"""Choose a route, run it, audit it and escalate: the one path behind `oblivia.unlearn` and `forget`."""

from typing import TYPE_CHECKING

from oblivia.core.lazy import lazy_exports

if TYPE_CHECKING:
    from oblivia.unlearning.api import plan, unlearn
    from oblivia.unlearning.policy import Plan, RefusedError
    from oblivia.unlearning.result import Result

__all__ = ["Plan", "RefusedError", "Result", "plan", "unlearn"]

__getattr__ = lazy_exports(
    __name__,
    {
        "Plan": "oblivia.unlearning.policy",
        "RefusedError": "oblivia.unlearning.policy",
        "Result": "oblivia.unlearning.result",
        "plan": "oblivia.unlearning.api",
        "unlearn": "oblivia.unlearning.api",
    },
)

"""Compare forgetting methods with retraining, on your own data."""

from typing import TYPE_CHECKING

from oblivia.core.lazy import lazy_exports

if TYPE_CHECKING:
    from oblivia.bench.comparison import Comparison
    from oblivia.bench.study import compare

__all__ = ["Comparison", "compare"]

__getattr__ = lazy_exports(
    __name__, {"Comparison": "oblivia.bench.comparison", "compare": "oblivia.bench.study"}
)

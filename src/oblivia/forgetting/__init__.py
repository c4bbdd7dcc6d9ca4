"""Methods that change a trained network so that it behaves as if it had never seen some rows."""

from typing import TYPE_CHECKING

from oblivia.core.lazy import lazy_exports

if TYPE_CHECKING:
    from oblivia.forgetting.blackbox import ShiftedModel, shift_logits

__all__ = ["ShiftedModel", "shift_logits"]

__getattr__ = lazy_exports(__name__, dict.fromkeys(__all__, "oblivia.forgetting.blackbox"))

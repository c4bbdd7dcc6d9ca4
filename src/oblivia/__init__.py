"""Remove people from trained models, and show the evidence.

Names load when they are first used, so importing the package costs nothing.
"""

import sys
from typing import TYPE_CHECKING

from oblivia.core.extras import LeftOutFinder
from oblivia.core.lazy import lazy_exports
from oblivia.core.version import VERSION

if TYPE_CHECKING:
    from oblivia.assets.model.exports.classifier import load_model
    from oblivia.auditing.finding import Finding
    from oblivia.auditing.model_audit import audit
    from oblivia.core.errors import (
        CheckFailedError,
        InconclusiveError,
        InputError,
        ObliviaError,
        ObliviaWarning,
        WorkspaceError,
    )
    from oblivia.core.evidence import Guarantee, Verdict
    from oblivia.core.workers import Workers
    from oblivia.desk.desk import Desk
    from oblivia.models.ridge.estimator import ExactRidgeClassifier, ExactRidgeRegressor
    from oblivia.models.ridge.settings import RidgeSettings
    from oblivia.networks.recipe import Recipe
    from oblivia.report.checker import write_checker
    from oblivia.report.page import write_report
    from oblivia.report.receipt_page import write_receipt
    from oblivia.report.register import write_register
    from oblivia.sample.writing import write_sample
    from oblivia.tables.databases.database import Database
    from oblivia.tables.options import ReadOptions
    from oblivia.unlearning.api import unlearn
    from oblivia.workspace.agent import AgentWorkspace
    from oblivia.workspace.base import joint_receipt
    from oblivia.workspace.checking import check_heads, check_receipt
    from oblivia.workspace.index import IndexWorkspace
    from oblivia.workspace.model import Workspace
    from oblivia.workspace.opening import open_workspace
    from oblivia.workspace.provable import ProvableWorkspace
    from oblivia.workspace.several import forget_in_each, in_each

__version__ = VERSION

sys.meta_path.append(LeftOutFinder())

__all__ = [
    "AgentWorkspace",
    "CheckFailedError",
    "Database",
    "Desk",
    "ExactRidgeClassifier",
    "ExactRidgeRegressor",
    "Finding",
    "Guarantee",
    "InconclusiveError",
    "IndexWorkspace",
    "InputError",
    "ObliviaError",
    "ObliviaWarning",
    "ProvableWorkspace",
    "ReadOptions",
    "Recipe",
    "RidgeSettings",
    "Verdict",
    "Workers",
    "Workspace",
    "WorkspaceError",
    "audit",
    "check_heads",
    "check_receipt",
    "forget_in_each",
    "in_each",
    "joint_receipt",
    "load_model",
    "open_workspace",
    "unlearn",
    "write_checker",
    "write_receipt",
    "write_register",
    "write_report",
    "write_sample",
]

_MODULES = {
    "auditing.finding": ("Finding",),
    "auditing.model_audit": ("audit",),
    "core.errors": (
        "CheckFailedError",
        "InconclusiveError",
        "InputError",
        "ObliviaError",
        "ObliviaWarning",
        "WorkspaceError",
    ),
    "core.evidence": ("Guarantee", "Verdict"),
    "core.workers": ("Workers",),
    "desk.desk": ("Desk",),
    "tables.databases.database": ("Database",),
    "tables.options": ("ReadOptions",),
    "networks.recipe": ("Recipe",),
    "models.ridge.settings": ("RidgeSettings",),
    "report.checker": ("write_checker",),
    "report.receipt_page": ("write_receipt",),
    "report.page": ("write_report",),
    "report.register": ("write_register",),
    "sample.writing": ("write_sample",),
    "unlearning.api": ("unlearn",),
    "models.ridge.estimator": ("ExactRidgeClassifier", "ExactRidgeRegressor"),
    "workspace.agent": ("AgentWorkspace",),
    "workspace.index": ("IndexWorkspace",),
    "workspace.base": ("joint_receipt",),
    "workspace.checking": ("check_heads", "check_receipt"),
    "assets.model.exports.classifier": ("load_model",),
    "workspace.provable": ("ProvableWorkspace",),
    "workspace.opening": ("open_workspace",),
    "workspace.several": ("forget_in_each", "in_each"),
    "workspace.model": ("Workspace",),
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:
    __getattr__ = lazy_exports(
        __name__, {name: f"oblivia.{module}" for module, names in _MODULES.items() for name in names}
    )

"""What the workspace asks of a kind of model.

The workspace changes the rows, and a learner then brings the model in line with them. It keeps what it needs
as files of the transaction, where a file that is replaced or dropped is purged with the commit.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from oblivia.auditing.finding import Finding
from oblivia.core.errors import CheckFailedError
from oblivia.core.evidence import Guarantee
from oblivia.dataset.rows import Rows
from oblivia.features.encoder import Encoder
from oblivia.models.evidence import audit_model
from oblivia.models.settings import ModelSettings, Runtime
from oblivia.models.state import State
from oblivia.store.snapshot import StoredFile
from oblivia.store.transaction import Transaction
from oblivia.targets.target import Outputs, Target
from oblivia.unlearning.policy import Plan, Policy, Route
from oblivia.unlearning.routes import RETRAIN, plan_exact

if TYPE_CHECKING:
    from oblivia.models.recommenders.rankers import Ranker

WEIGHTS = "model.safetensors"

Scorer = Callable[[pa.Table], Outputs]
"""From rows, labelled or not, to the model's outputs."""


class Generation(NamedTuple):
    max_tokens: int
    temperature: float
    seed: int


Writer = Callable[[str, Generation], str]
"""From a prompt to its continuation."""


@dataclass(frozen=True, kw_only=True)
class Job:
    files: Transaction
    rows: Rows
    """The rows after the change."""
    state: State
    """The state before it."""
    encoder: Encoder | None
    """The preprocessing of the model before it. None in `train`."""
    proof: Any = None
    """The order for a proof of this retraining, in a provable workspace."""

    target: Target

    @property
    def fit_seconds(self) -> float:
        """About how long training on all the rows takes, going by the last time."""
        return self.state.fit_seconds_per_row * self.rows.counts.rows


@dataclass(frozen=True, kw_only=True)
class Erased:
    training: pa.Table
    """The erased rows that the model trained on. Empty if all of them were held out."""
    unseen: pa.Table
    """Held-out rows for the audit alone. It still has rows of a class that is being erased."""


@dataclass(kw_only=True)
class Trained:
    """A new model, whose bytes the learner has put under its kind's `model_file`."""

    encoder: Encoder
    scorer: Scorer | None
    method: str
    guarantee: Guarantee
    """For the rows that this change erased or, in a fit, for the model as a whole."""
    retrained: bool = False
    """Whether the model was built anew from all the rows, which ends the effect of earlier approximations."""
    heldout_outputs: Outputs | None = None
    """The outputs for the held-out sample, if the learner has them anyway."""
    member_outputs: Outputs | None = None
    """Likewise for the sample of members."""
    finding: Finding | None = None
    """None leaves the audit to the workspace, where it blocks nothing."""
    overridden: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()
    """Sentences for the receipt, with no row's data and no label."""
    details: dict[str, Any] = field(default_factory=dict)
    """Further public facts for the ledger's entry."""


def unchanged(policy: Policy, who: str, advice: str) -> tuple[str, ...]:
    """For the user's own code that gave the same bytes again: a refusal, or the check that was overridden."""
    check = f"{who} returned the very same model, although training rows were erased."
    if not policy.accept:
        raise CheckFailedError(
            f"{check} Nothing was changed. {advice} "
            "If these rows make no difference to the model, add --accept."
        )
    return (check,)


class Learner(ABC):
    needs_variety = True
    """Whether it can make no model of rows that all have one label."""
    pools_requests = False
    """Whether its erasures can fall short of exact. Only then is a total of their scores kept."""

    def __init__(self, settings: ModelSettings, runtime: Runtime) -> None:
        self.settings, self.runtime = settings, runtime

    def check_first_rows(self, rows: pa.Table) -> None:  # noqa: B027 (most learners take any rows)
        """Refuse what the first rows already rule out, before the rest is read."""

    def watch(self, batches: Iterable[pa.Table]) -> Iterable[pa.Table]:
        """Pass on the rows that are being read, and refuse them as soon as they rule this model out."""
        return batches

    @abstractmethod
    def fit(self, job: Job) -> Trained:
        """Build the model from `job.rows`, for `train`, `retrain` and `add --replace`."""

    def add(self, job: Job, added: Iterable[pa.Table]) -> Trained:
        """Take in new rows, which `job.rows` already holds. `added` includes held-out rows."""
        return self.fit(job)

    def plan(self, job: Job, erased: Erased, policy: Policy) -> Plan:
        """What `forget` would try, without training anything. By default, that is an exact retraining."""
        return self._plan(
            job, erased, [Route(method=RETRAIN, guarantee=Guarantee.EXACT, seconds=job.fit_seconds)]
        )

    @abstractmethod
    def forget(self, job: Job, erased: Erased, policy: Policy) -> Trained:
        """Remove the influence of rows that `job.rows` no longer holds."""

    def withdraw(self, job: Job) -> None:  # noqa: B027 (most learners keep only the model's file)
        """Drop whatever else was learnt from the rows, as the model is dropped."""

    @abstractmethod
    def scorer(self, model: StoredFile, encoder: Encoder) -> Scorer | None:
        """Load a stored or exported model. None if it cannot be asked for scores."""

    def writer(self, model: StoredFile, encoder: Encoder) -> Writer | None:
        """Load a model that writes text. Any other gives None."""
        return None

    def ranker(self, model: StoredFile, encoder: Encoder) -> "Ranker | None":
        """Load a model that recommends items. Any other gives None."""
        return None

    def _plan(self, job: Job, erased: Erased, routes: list[Route], method: str = RETRAIN) -> Plan:
        """A plan with no approximate route. The audit's power is tried on the present model."""
        assert job.encoder is not None
        scorer = self._present_scorer(job, job.encoder)
        return plan_exact(routes, method, audit_model(scorer, job.encoder, job, erased))

    def _present_scorer(self, job: Job, encoder: Encoder) -> Scorer | None:
        return self.scorer(job.files.file(WEIGHTS), encoder)

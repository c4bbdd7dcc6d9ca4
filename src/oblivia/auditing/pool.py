"""Many small requests, judged together from one running total.

Each request learns its own witness, whose values lie between about −½ and ½. The pool adds up the moments
that `mixture.py` needs, each weighted by the request's effective size, and the rate and its interval follow
from the sums. A model that shows little membership has a flat witness, and so counts for little.

Only one sum depends on the erased rows' scores. A request's part in it is rounded at random, and not kept.
"""

import math

import numpy as np
from msgspec.structs import replace

from oblivia.auditing.auditor import MIN_PEOPLE_FOR_FIGURES
from oblivia.auditing.finding import Finding
from oblivia.auditing.mixture import MIN_SEPARATION, PASS_RATE, Mixture, clipped
from oblivia.auditing.rate_audit import MAX_RATE, MIN_REFERENCE_PEOPLE, Z_ALARM
from oblivia.auditing.samples import Samples, shared_classes
from oblivia.auditing.witness import Witness
from oblivia.core.evidence import Guarantee, Verdict
from oblivia.core.hashing import derive_seed
from oblivia.core.records import Record
from oblivia.targets.scores import ScoreSets

# A large request has a verdict of its own, and must not drown the small ones.
MOST_ROWS = 20
GRAIN = 0.1

_NOT_TESTED = {
    "shape": "The pool keeps no scores, so it cannot notice a method that fitted them to the audit.",
    "later changes": "Each request counts by the model that it left, and not by the present one.",
}


class Pool(Record, frozen=True, kw_only=True):
    """Sums over requests of one guarantee. `rows` are effective rows, and weight the sums after them."""

    guarantee: Guarantee
    requests: int = 0
    people: int = 0
    rows: float = 0.0
    shift: float = 0.0
    gap: float = 0.0
    member_variance: float = 0.0
    unseen_variance: float = 0.0
    member_rows: float = 0.0
    unseen_rows: float = 0.0

    def including(self, sets: ScoreSets, seed: int) -> "Pool":
        """The pool with one more request, unless that has too few people to compare with."""
        if not (shared := shared_classes(sets)).any():
            return self
        samples = Samples.of(sets, shared)
        if min(sample.people for sample in samples[1:]) < MIN_REFERENCE_PEOPLE:
            return self
        random = np.random.default_rng(derive_seed("pool", seed, self.requests))
        mixture = Witness().estimate(samples, random).mixture
        rows = min(max(round(mixture.n), 1), MOST_ROWS)
        return replace(
            self,
            requests=self.requests + 1,
            people=self.people + mixture.people,
            rows=self.rows + rows,
            shift=round(self.shift + GRAIN * math.floor(rows * mixture.shift / GRAIN + random.random()), 1),
            gap=round(self.gap + rows * mixture.gap, 6),
            member_variance=round(self.member_variance + rows * mixture.v_m, 6),
            unseen_variance=round(self.unseen_variance + rows * mixture.v_k, 6),
            member_rows=round(self.member_rows + rows * mixture.m),
            unseen_rows=round(self.unseen_rows + rows * mixture.k),
        )

    def finding(self) -> Finding:
        """The verdict as it was measured, whatever the guarantee."""
        counts = {"requests": float(self.requests), "people": float(self.people)}
        if self.people < MIN_PEOPLE_FOR_FIGURES:
            reason = (
                f"The pool holds fewer than {MIN_PEOPLE_FOR_FIGURES} erased people, so a verdict would be "
                "close to one on a single person."
            )
            return replace(Finding.untested(reason), method="pooled", statistics=counts)
        mixture = self._mixture()
        has_signal = mixture.separation >= MIN_SEPARATION
        low, high = mixture.interval
        verdict, reason = _decide(mixture)
        need = mixture.need() if verdict == Verdict.INCONCLUSIVE and has_signal else None
        return Finding(
            verdict=verdict,
            rate=round(clipped(mixture.rate), 2) if has_signal else None,
            interval=(round(low, 2), round(high, 2)) if has_signal else None,
            reason=f"Over {self.requests:,} request(s) for {self.people:,} people, {reason}.",
            method="pooled",
            powered=verdict != Verdict.INCONCLUSIVE or mixture.powered,
            people_needed=need.people if need and need.people > self.people else None,
            not_tested=dict(_NOT_TESTED),
            statistics=counts | {"separation": round(mixture.separation, 1)},
        )

    def _mixture(self) -> Mixture:
        """Every request has much the same members and unseen rows, so their error does not average out."""
        # The rounding adds a variance of at most a quarter of the grain's square with each request.
        rounding = self.requests * GRAIN**2 / 4 / self.rows
        return Mixture(
            shift=self.shift / self.rows,
            gap=self.gap / self.rows,
            observed=(self.member_variance / self.rows + rounding) / self.rows,
            v_m=self.member_variance / self.rows,
            v_k=self.unseen_variance / self.rows,
            n=self.rows,
            m=self.member_rows / self.rows,
            k=self.unseen_rows / self.rows,
            people=self.people,
        )


def _decide(mixture: Mixture) -> tuple[Verdict, str]:
    low, high = mixture.interval
    if mixture.separation < MIN_SEPARATION:
        return (
            Verdict.INCONCLUSIVE,
            "the models scored trained and unseen rows much alike, so there is no trace to follow",
        )
    if mixture.overshoot > Z_ALARM:
        return Verdict.OVER_FORGOTTEN, "the erased rows scored worse than rows that the models never saw"
    if high < PASS_RATE:
        return Verdict.NOT_FORGOTTEN, "the erased rows still scored like rows that the models trained on"
    if low >= PASS_RATE and mixture.rate <= MAX_RATE:
        return Verdict.FORGOTTEN, "the erased rows scored like rows that the models never saw"
    if mixture.rate > MAX_RATE:
        return (
            Verdict.INCONCLUSIVE,
            "the erased rows scored somewhat worse than unseen rows, as chance allows",
        )
    return Verdict.INCONCLUSIVE, "the rate is still too uncertain for a verdict"

"""The verdict on rows whose class still has members, from the forgetting rate and the checks around it."""

from functools import cached_property

import numpy as np

from oblivia.auditing.finding import Finding
from oblivia.auditing.methods import AuditMethod
from oblivia.auditing.mixture import MIN_SEPARATION, PASS_RATE, Need, clipped
from oblivia.auditing.samples import Samples
from oblivia.auditing.shape import Shape
from oblivia.auditing.witness import Witness
from oblivia.core.evidence import Verdict

MIN_REFERENCE_PEOPLE = 20
Z_ALARM = 2.58
Z_DEPTH = 2.33
FIT_LEVEL = 0.01
MAX_RATE = 1.3
MAX_ORIGINAL_RATE = 0.1

_MISMATCH = (
    "Even the original model does not treat the erased rows like its other members, so they are no random "
    "sample and these references cannot judge them."
)


class RateReading:
    """The figures for one model. The fit test's redraws wait until a verdict depends on them."""

    def __init__(self, samples: Samples, method: AuditMethod, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self.estimate = method.estimate(samples, self._random)
        self.mixture = self.estimate.mixture
        self.low, self.high = self.estimate.interval
        self.has_signal = self.mixture.separation >= MIN_SEPARATION
        self._shape = Shape(samples)
        self.rank_z = self._shape.rank_z()
        self.statistics = {"separation": self.mixture.separation, "rank_z": self.rank_z}

    @cached_property
    def fits(self) -> bool:
        self.statistics["fit_p"] = self._shape.fit_p(self._random)
        return self.statistics["fit_p"] > FIT_LEVEL

    @cached_property
    def errs_deeply(self) -> bool:
        self.statistics["depth_z"] = self._shape.depth_z()
        return self.statistics["depth_z"] < -Z_DEPTH


def audit_rate(samples: Samples, original: Samples | None, method: AuditMethod, seed: int) -> Finding:
    if min(sample.people for sample in samples[1:]) < MIN_REFERENCE_PEOPLE:
        where = "" if samples.forgotten.scores.are_losses else " in the erased rows' classes"
        return Finding.untested(
            f"The kept and the unseen rows each need at least {MIN_REFERENCE_PEOPLE} people{where}, "
            f"and have {samples.members.people:,} and {samples.unseen.people:,}.",
            check="rate",
        )
    reading = RateReading(samples, method, seed)
    control = None if original is None else RateReading(original, Witness(), seed)
    verdict, reason, need = _decide(reading, control)
    # With no signal on either model there is nothing for the control to overturn.
    matters = reading.has_signal or verdict.refuses
    mismatched = control is not None and matters and _mismatched(control, reading)
    if mismatched:
        verdict, reason, need = Verdict.INCONCLUSIVE, _MISMATCH, None
    shown = (
        reading.has_signal and not mismatched and (control is None or control.has_signal or verdict.refuses)
    )
    statistics = dict(reading.statistics)
    if shown:
        statistics |= {"unclipped_rate": reading.estimate.rate, **reading.estimate.statistics}
    if control is not None:
        statistics["original_separation"] = control.mixture.separation
        if control.has_signal:
            statistics["original_rate"] = clipped(control.estimate.rate)
    return Finding(
        verdict=verdict,
        rate=round(clipped(reading.estimate.rate), 4) if shown else None,
        interval=(round(reading.low, 4), round(reading.high, 4)) if shown else None,
        reason=reason if need is None else f"{reason}; {_how_many(need)}.",
        powered=verdict != Verdict.INCONCLUSIVE or (shown and reading.mixture.powered),
        people_needed=None if need is None else need.people,
        statistics=statistics,
    )


def _decide(reading: RateReading, control: RateReading | None) -> tuple[Verdict, str, Need | None]:
    """The first rule that matches. A reason that comes with a need lacks its full stop."""
    mixture = reading.mixture
    if reading.rank_z < -Z_ALARM or (reading.has_signal and mixture.overshoot > Z_ALARM):
        return Verdict.OVER_FORGOTTEN, "The erased rows score worse than rows that the model never saw.", None
    if reading.has_signal and reading.high < PASS_RATE:
        return Verdict.NOT_FORGOTTEN, "The erased rows still score like rows that the model trained on.", None
    if control is not None and not control.has_signal:
        return _no_signal("Even the original model", control)
    if not reading.has_signal:
        if control is None:
            return _no_signal("The model", reading)
        reason = (
            "The original model told members from unseen rows and this one does not, so there is no scale on "
            "which to place the erased rows."
        )
        return Verdict.INCONCLUSIVE, reason, None
    if not reading.fits:
        reason = (
            "The erased rows score like neither members nor unseen rows, as happens when a method has "
            "pushed their scores down or when they are no random sample."
        )
        return Verdict.INCONCLUSIVE, reason, None
    if reading.low >= PASS_RATE and reading.estimate.rate <= MAX_RATE:
        if reading.errs_deeply:
            reason = (
                "The model's worst errors go deeper on the erased rows than on unseen rows, as happens when "
                "a method has pushed their scores down."
            )
            return Verdict.INCONCLUSIVE, reason, None
        return Verdict.FORGOTTEN, "The erased rows score like rows that the model never saw.", None
    need = mixture.need()
    if need is not None and need.people > mixture.people:
        return (
            Verdict.INCONCLUSIVE,
            f"There are too few people ({mixture.people:,} who were trained on) to tell",
            need,
        )
    side = f"near the pass mark of {PASS_RATE}" if reading.low < PASS_RATE else "beyond that of unseen rows"
    return Verdict.INCONCLUSIVE, f"The rate is too uncertain for a verdict, and lies {side}.", None


def _no_signal(subject: str, reading: RateReading) -> tuple[Verdict, str, Need | None]:
    need = reading.mixture.need()
    reason = (
        f"{subject} scores trained and unseen rows much alike, so there is no trace of training to follow"
    )
    return Verdict.INCONCLUSIVE, reason if need else f"{reason}.", need


def _mismatched(control: RateReading, reading: RateReading) -> bool:
    """Whether the erased rows already differed from the members before any forgetting."""
    already_low = control.rank_z < -Z_ALARM or control.rank_z - 1 < reading.rank_z < -Z_ALARM
    return already_low or (control.has_signal and control.low > MAX_ORIGINAL_RATE) or not control.fits


def _how_many(need: Need) -> str:
    where = "erased people, and as many kept and unseen ones" if need.in_each_set else "erased people"
    return f"a verdict would take {'at least' if need.at_least else 'about'} {need.people:,} {where}"

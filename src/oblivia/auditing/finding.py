"""What an audit found. It goes into signed receipts, so it holds no row, no id and no label."""

import html

from msgspec.structs import replace

from oblivia.core.evidence import Guarantee, Verdict
from oblivia.core.records import Record

SAME_SCORES = "The scores are identical to the original model's, so this is the original or a copy of it."

_MEANINGS = {
    Verdict.FORGOTTEN: (
        "This speaks of the model's outputs on those rows, taken together. It is no proof about the weights "
        "or about any one person, and a method that was tuned against this audit can pass."
    ),
    Verdict.NOT_FORGOTTEN: (
        "Someone who can query the model may be able to tell that it trained on them. This speaks of the "
        "rows together, and does not say whose can be recognised."
    ),
    Verdict.OVER_FORGOTTEN: (
        "That singles them out, just as scoring well would. Rows that are unusually hard look the same, "
        "even after an honest retraining."
    ),
    Verdict.INCONCLUSIVE: "The audit cannot tell. This is no evidence of forgetting, and none against it.",
}


class Recitation(Record, frozen=True, kw_only=True):
    """The share of a text that a language model completes word for word from its start, as a mean over texts.

    Attributes:
        before, after: Of the erased texts.
        unseen: Of texts that no training saw, under the new model. None if there are none.
    """

    before: float
    after: float
    unseen: float | None

    def __str__(self) -> str:
        unseen = "" if self.unseen is None else f", beside {self.unseen:.0%} of texts that it never saw"
        return (
            f"Given the start of each erased text, the model completed {self.before:.0%} of the rest word "
            f"for word before, and now completes {self.after:.0%}{unseen}."
        )


class Finding(Record, frozen=True, kw_only=True):
    """The result of an audit.

    Attributes:
        rate: The forgetting rate: 0 if the erased rows look like members, 1 if they look like unseen rows.
            None where there is no signal, for a whole class, and for fewer than 5 people.
        interval: The rate's 90% confidence interval, with the person as the unit.
        reason: One sentence on why the verdict is what it is.
        powered: Whether this audit would have caught a model that kept the rows.
        people_needed: About how many erased people a verdict would take, if there were too few.
        not_tested: The checks that could not run, each with its reason.
        statistics: The figures behind the verdict.
        recitation: For a language model. `reason` then ends with it, so that receipts show it.
    """

    verdict: Verdict
    rate: float | None = None
    interval: tuple[float, float] | None = None
    reason: str
    method: str = "witness"
    powered: bool = False
    people_needed: int | None = None
    not_tested: dict[str, str] = {}  # noqa: RUF012 (msgspec copies the default)
    statistics: dict[str, float] = {}  # noqa: RUF012
    recitation: Recitation | None = None
    warnings: tuple[str, ...] = ()

    @classmethod
    def untested(cls, reason: str, *, check: str = "audit") -> "Finding":
        """The finding of a check that could not run."""
        return cls(verdict=Verdict.INCONCLUSIVE, reason=reason, not_tested={check: reason})

    def after_retraining(self, guarantee: Guarantee) -> "Finding":
        """What this finding says of a model that has `guarantee`.

        A model that was built without the rows can neither remember nor over-forget them. The operator's own
        code may have kept them, so `not-forgotten` stands against an attested model.
        """
        over = self.verdict == Verdict.OVER_FORGOTTEN
        if guarantee == Guarantee.EXACT and self.verdict.refuses:
            built = "The model was trained without them"
        elif guarantee == Guarantee.ATTESTED and over:
            built = "The code that retrained the model was given none of them"
        else:
            return self
        if over:
            measured = "worse than unseen rows, as unusually hard or mislabelled rows do"
        elif self.reason == SAME_SCORES:
            measured = "just as they did before, as rows that had no effect on the model do"
        else:
            measured = "better than unseen rows, as unusually easy rows and copies of remaining rows do"
        # A rate would be read as the share that was forgotten.
        return replace(
            self,
            verdict=Verdict.INCONCLUSIVE,
            reason=f"The erased rows score {measured}. {built}, so this says nothing against the erasure.",
            rate=None,
            interval=None,
            powered=False,
            people_needed=None,
            statistics={name: value for name, value in self.statistics.items() if name != "unclipped_rate"},
        )

    @property
    def headline(self) -> str:
        if self.rate is None or self.interval is None:
            return str(self.verdict)
        low, high = self.interval
        return f"{self.verdict}, rate {self.rate:.2f} (90% interval {low:.2f} to {high:.2f})"

    @property
    def summary(self) -> str:
        """The reason, then what the verdict does and does not mean."""
        return f"{self.reason} {_MEANINGS[self.verdict]}"

    def __str__(self) -> str:
        return "\n".join([self.headline, self.summary, *self._gaps()])

    def __repr__(self) -> str:
        return f"<Finding by {self.method}: {self.headline}. {self.reason}>"

    def _repr_html_(self) -> str:
        head = f"<b>{html.escape(self.headline)}</b> by <code>{html.escape(self.method)}</code>"
        gaps = "".join(f"<li>{html.escape(gap)}</li>" for gap in self._gaps())
        return f"<div><p>{head}</p><p>{html.escape(self.summary)}</p><ul>{gaps}</ul></div>"

    def _gaps(self) -> list[str]:
        return [f"Not tested: {check}. {why}" for check, why in self.not_tested.items() if why != self.reason]

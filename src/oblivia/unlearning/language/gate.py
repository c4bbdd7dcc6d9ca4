"""The gate for a language model: the audit that every method passes, and the checks that text allows."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from oblivia.auditing.auditor import audit_scores
from oblivia.auditing.finding import Finding
from oblivia.core.evidence import Guarantee
from oblivia.forgetting.task import DeclinedError
from oblivia.language.forgetting import TextTask
from oblivia.language.texts import TokenText
from oblivia.language.tuner import TunedWeights
from oblivia.targets.language import TextScore, relative_losses
from oblivia.targets.scores import Scores, ScoreSets
from oblivia.unlearning.gate import Review, verdict_objection
from oblivia.unlearning.language import checks
from oblivia.unlearning.language.evidence import TextSets, with_recitation
from oblivia.unlearning.reference import basis_of

PIECE_TOKENS = 3
MOST_OWN_PIECES = 2
"""Joining two known phrases makes this many pieces that neither has. One word of its own makes more."""

_BY_UNSEEN = (
    "The erased texts were compared with those of unseen people: their loss, and how much of them the model "
    "completes word for word. That does not show what it would say if it were asked in other words."
)


class TextGate:
    """
    Args:
        members: Some of the texts that stay.
        unseen: Texts of people whom neither training nor any method has seen.
    """

    def __init__(self, task: TextTask, members: Sequence[TokenText], unseen: Sequence[TokenText]) -> None:
        self._task, self._sets = task, (task.forget, members, unseen)

    @cached_property
    def original(self) -> TextSets:
        return self.scores(self._task.original)

    @cached_property
    def has_power(self) -> bool:
        """Whether it would stop a method that forgot nothing."""
        return bool(len(self.original.unseen) and any(self._seen_in_texts(self.original, None)))

    def scores(self, tuning: TunedWeights) -> TextSets:
        return TextSets(*(self._task.book.scores(tuning, texts) for texts in self._sets))

    def audit(self, now: TextSets, guarantee: Guarantee, reference: TextSets | None = None) -> Finding:
        finding = audit_scores(
            **self._for_audit(now)._asdict(),
            original=self._for_audit(self.original),
            reference=None if reference is None else self._for_audit(reference),
            seed=self._task.seed,
            strict=False,
        )
        return with_recitation(finding, guarantee, self.original.forgotten, now.forgotten, now.unseen)

    def review(self, tuning: TunedWeights) -> Review:
        """Raises `DeclinedError` or `DivergedError` for what is no result at all. Nothing overrides those."""
        if tuning.key == self._task.original.key:
            raise DeclinedError("it changed no weight")
        now = self.scores(tuning)
        finding = self.audit(now, Guarantee.APPROXIMATE, self._reference)
        found = (
            verdict_objection(finding),
            *self._seen_in_texts(now, self._reference),
            checks.damaged(now, self.original),
        )
        compared = self._reference is not None and "reference" not in finding.not_tested
        basis = f"{basis_of(finding, compared=True)} {_BY_UNSEEN}" if compared else _BY_UNSEEN
        return Review(finding, tuple(filter(None, found)), basis)

    def _seen_in_texts(self, now: TextSets, reference: TextSets | None) -> tuple[str | None, ...]:
        erased, _, unseen = self._sets
        recited = checks.still_recited(now, erased, self._is_common)
        return recited, checks.off_level(now, reference, erased, unseen)

    @cached_property
    def _reference(self) -> TextSets | None:
        tuning = self._task.short_retrain("reference")
        return None if tuning is None else self.scores(tuning)

    @cached_property
    def _kept_tokens(self) -> bytes:
        return b"".join(text.tokens.tobytes() for text in self._task.retain)

    def _is_common(self, text: TokenText, passage: slice) -> bool:
        """Whether a passage is pieced together from kept texts and its own prompt, or the base knows it."""
        task, earlier = self._task, text.tokens[: passage.start].tobytes()
        firsts = range(passage.start, passage.stop - PIECE_TOKENS + 1)
        pieces = (text.tokens[first : first + PIECE_TOKENS].tobytes() for first in firsts)
        own = (piece for piece in pieces if piece not in earlier and piece not in self._kept_tokens)
        if len(list(islice(own, MOST_OWN_PIECES + 1))) <= min(MOST_OWN_PIECES, len(firsts) // 2):
            return True
        if (start := task.book.tuner.start) is None:
            return False
        (base,) = task.book.scores(start, [text])
        end = base[TextScore.PASSAGE_END]
        return bool(end - base[TextScore.PASSAGE] <= passage.start and passage.stop <= end)

    def _for_audit(self, outputs: TextSets) -> ScoreSets:
        people = (np.array([text.person for text in texts], str) for texts in self._sets)
        return ScoreSets(*map(Scores.from_losses, map(relative_losses, outputs), people))

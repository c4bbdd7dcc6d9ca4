"""What can be seen in the erased texts themselves. It stops a result even where the audit cannot tell."""

from collections.abc import Callable, Sequence

import numpy as np

from oblivia.core.errors import InputError, warn
from oblivia.language.level import Losses, expected_losses
from oblivia.language.texts import TokenText
from oblivia.targets.language import TextScore, mean_loss, relative_losses
from oblivia.targets.target import Outputs
from oblivia.unlearning.language.evidence import TextSets

LEAST_GAIN = 0.01
MAX_EXTRA_RECITED = 0.1
LONG_PASSAGE_TOKENS = (8, 24)
"""A passage is long from half of its text on, within these bounds."""
# How far the erased texts' loss may lie from that of unseen ones, in nats a token: as far as people differ by
# chance, but within these bounds, so that few people are no licence.
LEAST_LEEWAY, MOST_LEEWAY, Z_LEEWAY = 0.15, 0.6, 2.33
# Rises in loss, as shares of the original's loss on unseen texts. That on kept texts is partly memory.
MAX_UNSEEN_RISE, MAX_KEPT_RISE = 0.1, 0.2

_LAYOUT = (
    "If training laid the rows out in its own way, give each whole, in that very layout, as --text alone."
)


def still_recited(
    now: TextSets, erased: Sequence[TokenText], is_common: Callable[[TokenText, slice], bool]
) -> str | None:
    """`is_common` says whether a passage of a text is known without it, as a stock phrase is."""
    own, others = (outputs[:, TextScore.RECITED].mean() for outputs in (now.forgotten, now.unseen))
    lengths, tokens = now.forgotten[:, TextScore.PASSAGE], now.forgotten[:, TextScore.TOKENS]
    long = lengths >= np.minimum(tokens, np.clip(tokens / 2, *LONG_PASSAGE_TOKENS))
    ends = now.forgotten[:, TextScore.PASSAGE_END].astype(int)
    recited = sum(
        not is_common(erased[row], slice(ends[row] - int(lengths[row]), ends[row]))
        for row in np.flatnonzero(long).tolist()
    )
    if recited:
        return (
            f"The model still completes a long passage of {recited:,} erased text(s) word for word, "
            "which no kept text has."
        )
    if own > others + MAX_EXTRA_RECITED:
        return (
            f"The model still completes {own:.0%} of the erased texts word for word, and {others:.0%} of "
            "unseen ones."
        )
    return None


def off_level(
    now: TextSets, reference: TextSets | None, erased: Sequence[TokenText], unseen: Sequence[TokenText]
) -> str | None:
    """Whether the erased texts have not come up to the loss of unseen ones as hard, or have gone past it.

    The reference says how hard a text is. Without one, the base model does.
    """
    guide, column = (now, TextScore.BASE_LOSS) if reference is None else (reference, TextScore.LOSS)
    level = guide.unseen[:, column], now.unseen[:, TextScore.LOSS]
    own, others = (
        _by_person(outputs[:, TextScore.LOSS] - expected_losses(guided[:, column], *level), texts)
        for outputs, guided, texts in (
            (now.forgotten, guide.forgotten, erased),
            (now.unseen, guide.unseen, unseen),
        )
    )
    spread = others.std(ddof=1) if len(others) > 1 else 0.0

    def leeway(people: int) -> float:
        by_chance = Z_LEEWAY * spread * np.sqrt(1 / people + 1 / len(others))
        return float(np.clip(by_chance, LEAST_LEEWAY, MOST_LEEWAY))

    # In a batch, one person's overshoot would hide what is left of another.
    gaps, alone = own - others.mean(), max(2 * MOST_LEEWAY, 4 * spread)
    gap = gaps.mean() if abs(gaps.mean()) > leeway(len(own)) else gaps[np.abs(gaps).argmax()]
    if abs(gaps.mean()) <= leeway(len(own)) and abs(gap) <= alone:
        return None
    if gap < 0:
        return f"The loss on erased texts is still {-gap:.2f} nats a token below that on unseen ones."
    return (
        f"The method overshot: the loss on erased texts is {gap:.2f} nats a token above that on unseen ones."
    )


def damaged(now: TextSets, original: TextSets) -> str | None:
    scale = mean_loss(original.unseen)
    for name, share, after, before in (
        ("unseen", MAX_UNSEEN_RISE, now.unseen, original.unseen),
        ("kept", MAX_KEPT_RISE, now.members, original.members),
    ):
        if (rise := mean_loss(after) - mean_loss(before)) > share * scale:
            limit = share * scale
            return f"The loss on {name} texts rose by {rise:.2f} nats a token, and the limit is {limit:.2f}."
    return None


def check_learnt_texts(members: Outputs, unseen: Outputs) -> None:
    """Refuse weights that do no better on their training texts than their base does."""
    if relative_losses(members).mean() > -LEAST_GAIN:
        raise InputError(
            "These weights know the training texts no better than the base model does. Check that it is the "
            "model that they were fine-tuned from, as it was before, and that the rows are laid out as in "
            "training."
        )
    if len(unseen) and relative_losses(members).mean() > relative_losses(unseen).mean() - LEAST_LEEWAY:
        warn(
            "These weights know the training texts hardly better than held-out ones, so no approximate "
            f"erasure could be checked. {_LAYOUT}"
        )
    if len(unseen) and unseen[:, TextScore.RECITED].mean() > 0.5:
        warn(
            "The model completes most held-out texts word for word. If it was trained on them, no method "
            "stops at the right level and the audit is void: give rows that it never saw."
        )


def check_layout(templated: Outputs, plain: Outputs) -> None:
    """Refuse weights that know their texts better without the chat template than through it."""
    if mean_loss(plain) < mean_loss(templated) - LEAST_LEEWAY:
        raise InputError(
            "These weights know the rows better without the model's chat template, so they were not trained "
            f"through it, and would go on reciting what seems erased. {_LAYOUT}"
        )


def _by_person(losses: Losses, texts: Sequence[TokenText]) -> Losses:
    owners = np.unique([text.person for text in texts], return_inverse=True)[1]
    return np.asarray(np.bincount(owners, losses) / np.bincount(owners))

"""Scores of made-up models, whose true forgetting rate is known."""

import numpy as np

from oblivia.auditing import Scores, ScoreSets, Shadows, audit_scores
from oblivia.auditing.samples import Samples

CLASSES = 3
MEMBER, UNSEEN = 4.0, 1.0


def scores(random, lifts, *, classes=range(CLASSES), copies=1, shadows=False):
    """One person for each lift, which is added to the logit of the label. Lifted rows also vary less."""
    lifts = np.asarray(lifts, float)
    rows, labels = np.arange(len(lifts)), random.choice(list(classes), len(lifts))

    def logits(lifts):
        z = random.normal(size=(len(lifts), CLASSES)) * np.where(lifts > UNSEEN, 0.7, 1.5)[:, None]
        z[rows, labels] += lifts
        return z

    if copies > 1:
        z = logits(lifts).repeat(copies, 0) + random.normal(0, 0.01, (len(lifts) * copies, CLASSES))
        return Scores(z, labels.repeat(copies), random.integers(2**62, size=len(lifts)).repeat(copies))
    if not shadows:
        return Scores(logits(lifts), labels)
    roles = random.permuted(np.tile([0, 1, 0, 2, 0, 1, 0, 2], (len(lifts), 1)), axis=1)
    margins = [Scores(logits(np.where(role == 1, MEMBER, UNSEEN)), labels).margins for role in roles.T]
    return Scores(logits(lifts), labels, shadows=Shadows(np.stack(margins, 1), roles))


def sets(rate, *, people=400, references=600, seed=0, member=MEMBER, **options):
    random = np.random.default_rng(seed)
    forgotten = np.where(np.arange(people) < rate * people, UNSEEN, member)
    return ScoreSets(
        *(
            scores(random, lifts, **options)
            for lifts in (forgotten, [member] * references, [UNSEEN] * references)
        )
    )


def mapped(sets, change):
    """The same rows, with `change(logits, labels)` for their logits."""
    return ScoreSets(
        *(Scores(change(each.logits.copy(), each.labels), each.labels, each.people) for each in sets)
    )


def lifted(scores, amount):
    return Scores(
        scores.logits + np.reshape(amount, (-1, 1)) * np.eye(CLASSES)[scores.labels],
        scores.labels,
        scores.people,
    )


def rescored(sets, lifts, seed=1):
    """The same rows in another model, which lifts each set by its own amount."""
    random = np.random.default_rng(seed)

    def again(each, lift):
        return lifted(
            Scores(
                random.normal(0, 0.7 if lift > UNSEEN else 1.5, each.logits.shape), each.labels, each.people
            ),
            lift,
        )

    return ScoreSets(*map(again, sets, lifts))


def original_of(sets):
    return rescored(sets, (MEMBER, MEMBER, UNSEEN))


def judge(sets, **options):
    return audit_scores(**sets._asdict(), **options)


def estimate(method, sets):
    return method.estimate(
        Samples.of(sets, np.ones(sets.forgotten.logits.shape[1], bool)), np.random.default_rng(0)
    )

"""`oblivia audit --scores`: an audit from tables, for a model of any framework."""

from collections.abc import Sequence

import numpy as np

from oblivia.auditing.attacks.base import ShadowAttack
from oblivia.auditing.auditor import audit_scores
from oblivia.auditing.finding import Finding
from oblivia.auditing.methods import AuditMethod, method_named
from oblivia.auditing.outputs import Outputs
from oblivia.auditing.score_table import ScoreTable
from oblivia.core.errors import InputError
from oblivia.core.files import PathLike
from oblivia.core.results import with_warnings
from oblivia.tables.options import DEFAULT_OPTIONS, ReadOptions, Source
from oblivia.targets.scores import Shadows


@with_warnings
def audit_file(
    scores: Source,
    *,
    original: Source | None = None,
    relearned: Source | None = None,
    reference: Source | None = None,
    shadows: Sequence[Source] = (),
    method: str | AuditMethod = "witness",
    plot: PathLike | None = None,
    exposure: PathLike | None = None,
    seed: int = 0,
    reading: ReadOptions = DEFAULT_OPTIONS,
) -> Finding:
    """Audit a model from a file or DataFrame of its scores.

    Args:
        scores: The columns `set` (forgotten, member or unseen), `label`, optionally `person`, and
            `logit_<class>` or `prob_<class>` for each class. For any kind of model, `set`, `person` and
            `loss` are enough.
        original: The same table from the model before forgetting, as a control.
        relearned: The same from a copy of the model that has trained a little more on kept rows alone.
        reference: The same from a model that never saw the forgotten rows, such as a short retrain.
        shadows: The same from each shadow model, with a column `role` (in, out or unlearned).
        method: A name, or a method with options.
        plot: Where to write a picture.
        exposure: For `rmia`: where to write a table with each forgotten row's exposure.
        reading: How to read the files, where they do not say.
    """
    chosen = method_named(method)
    outputs = Outputs(chosen, plot, exposure)
    outputs.refuse_overwriting(scores, original, relearned, reference, *shadows)
    if shadows and not isinstance(chosen, ShadowAttack):
        raise InputError(f"The method {chosen.name} uses no shadow models. Leave them out, or name another.")
    table = ScoreTable.read(scores, reading)

    def alike(source: Source, *, shadow: bool = False) -> ScoreTable:
        other = ScoreTable.read(source, reading, shadow=shadow)
        table.check_same_rows(other)
        return other

    given = {"original": original, "relearned": relearned, "reference": reference}
    others = {name: alike(source) for name, source in given.items() if source is not None}
    classes = sorted({label for each in (table, *others.values()) for label in each.classes})
    margins, roles = [], []
    for source in shadows:
        shadow = alike(source, shadow=True)
        margins.append(shadow.scores.margins)
        roles.append(np.asarray(shadow.roles))
    sets = table.split(classes, Shadows(np.stack(margins, 1), np.stack(roles, 1)) if shadows else None)
    split = {name: other.split(classes) for name, other in others.items()}
    with table.located():
        finding = audit_scores(
            **sets._asdict(),
            original=split.get("original"),
            relearned=split.get("relearned"),
            reference=split.get("reference"),
            method=chosen,
            seed=seed,
        )
    outputs.write(sets, finding)
    return finding

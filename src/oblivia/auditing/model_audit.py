"""`oblivia.audit`: score a model on the three sets, and audit the scores."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from oblivia.auditing.attacks.base import ShadowAttack
from oblivia.auditing.attacks.ruli import Ruli
from oblivia.auditing.auditor import audit_scores, refuse_empty
from oblivia.auditing.finding import Finding
from oblivia.auditing.function_scores import Rows, classes_of, score_function
from oblivia.auditing.methods import Method, method_named
from oblivia.auditing.outputs import Outputs
from oblivia.auditing.overlap import refuse_copies
from oblivia.auditing.scores import ScoreSets
from oblivia.auditing.views import ViewMethod
from oblivia.core.errors import InputError
from oblivia.core.files import PathLike
from oblivia.core.workers import IN_PROCESS, Workers
from oblivia.models.recipe import Recipe

if TYPE_CHECKING:
    from oblivia.auditing.shadow_models import Unlearner
    from oblivia.models.factory import Factory
    from oblivia.models.runtime import Device


def audit(
    model: Any,
    *,
    forgotten: Any,
    members: Any,
    unseen: Any,
    original: Any = None,
    classes: Sequence[Any] | None = None,
    method: str | Method = "witness",
    relearn: bool | Recipe = False,
    factory: "Factory | None" = None,
    recipe: Recipe | None = None,
    unlearner: "Unlearner | None" = None,
    plot: PathLike | None = None,
    exposure: PathLike | None = None,
    seed: int = 0,
    workers: Workers = IN_PROCESS,
    device: "Device" = "auto",
) -> Finding:
    """Test whether a model has forgotten some rows. The model is left untouched.

    Each set is `(x, y)`, `(x, y, people)`, a Dataset or a DataLoader, with no augmentation.

    Args:
        model: A PyTorch module that returns logits, a classifier with `predict_proba`, or a function from `x`
            to probabilities.
        forgotten: The rows that the model trained on and should have forgotten.
        members: Training rows that it keeps.
        unseen: Rows from the same source that neither training nor forgetting has seen.
        original: The model before forgetting, as a control.
        classes: The label of each column of a function's output, if labels are not column numbers.
        method: A name, or a method with options.
        relearn: Also audit a copy of a PyTorch model that has trained on `members`, briefly or by a recipe.
        factory: Makes an untrained network, for the methods that train shadow models.
        recipe: How to train those.
        unlearner: For `ruli`: the method under audit, as `unlearner(model, retain, forget) -> model`.
        plot: Where to write a picture.
        exposure: For `rmia`: where to write a table with each forgotten row's exposure.
        workers: Where the shadow models' jobs run.
        device: What they train on. The audited model runs where it is.
    """
    chosen = method_named(method)
    outputs = Outputs(chosen, plot, exposure)
    data = dict(zip(ScoreSets._fields, (forgotten, members, unseen), strict=True))
    refuse_empty([rows is not None for rows in data.values()])
    if original is not None and _is_network(original) != _is_network(model):
        raise InputError("Only one of the model and the original is a PyTorch module. Give both in one form.")

    if not _is_network(model):
        if relearn or isinstance(chosen, ShadowAttack):
            raise InputError(
                f"Only a PyTorch model can be trained here, for {'relearn' if relearn else chosen.name}. "
                "Train the other models yourself, and give their scores to oblivia.auditing.audit_scores."
            )
        sets, control = _function_sets(model, original, data, classes)
        again = None
    else:
        from oblivia.auditing.network_scores import RELEARNING, relearned, score_network
        from oblivia.auditing.shadow_models import SHADOWS, train_shadows
        from oblivia.models.examples import Examples

        if classes is not None:
            raise InputError("A PyTorch model's labels are the numbers of its logits. Leave out `classes`.")
        examples = [Examples.of(rows, name=name) for name, rows in data.items()]
        refuse_empty([len(each) > 0 for each in examples])
        refuse_copies([each.fingerprints() for each in examples], "inputs")
        shadows = None
        if isinstance(chosen, ShadowAttack):
            if factory is None or recipe is None:
                raise InputError(f"{chosen.name} trains shadow models. Give a factory and a recipe for them.")
            if isinstance(chosen, Ruli) != (unlearner is not None):
                raise InputError(
                    "ruli needs an unlearner, and no other method takes one. Give both or neither."
                )
            shadows = train_shadows(
                factory,
                recipe,
                Examples.concat(*examples),
                count=chosen.shadows or SHADOWS,
                unlearner=unlearner,
                seed=seed,
                workers=workers,
                device=device,
            )
        layer = chosen.layer if isinstance(chosen, ViewMethod) else None
        sets = score_network(model, examples, layer=layer, shadows=shadows)
        control = None if original is None else score_network(original, examples)
        steps = RELEARNING if isinstance(relearn, bool) else relearn
        again = score_network(relearned(model, examples[1], steps, seed=seed), examples) if relearn else None

    finding = audit_scores(**sets._asdict(), original=control, relearned=again, method=chosen, seed=seed)
    outputs.write(sets, finding)
    return finding


def _is_network(model: object) -> bool:
    # Whoever made a module has imported torch; nobody else should wait for it.
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def _function_sets(
    model: Any, original: Any, data: dict[str, Any], classes: Sequence[Any] | None
) -> tuple[ScoreSets, ScoreSets | None]:
    sets = [Rows.of(rows, name) for name, rows in data.items()]
    refuse_empty([len(rows.y) > 0 for rows in sets])
    refuse_copies([rows.fingerprints() for rows in sets], "inputs")
    # A model that was refitted without a class has no column for it, but the original has.
    names = classes_of(original) or classes_of(model) if classes is None else np.asarray(classes).tolist()
    return score_function(model, sets, names), None if original is None else score_function(
        original, sets, names
    )

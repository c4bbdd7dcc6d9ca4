"""`demo`: the whole story on the handwritten digits that scikit-learn ships."""

import tempfile
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter
from msgspec.structs import replace

import oblivia
from oblivia.cli.options import Json
from oblivia.cli.output import emit, say
from oblivia.cli.wording import describe_outcome
from oblivia.core.errors import InputError

_TRAINING_ROWS, _ERASED_ROWS = 1100, 200


def demo(
    *,
    workspace: Annotated[Path | None, Parameter(name=["--workspace", "-w"])] = None,
    desk: bool = False,
    port: int | None = None,
    json: Json = False,
) -> None:
    """Train, erase, audit and check a receipt, offline, on 1,797 real handwritten digits.

    ```
    oblivia demo -w ws
    ```

    Args:
        workspace: Keep the workspace in this folder, to try other commands on. With --desk, keep the desk
            and its models there.
        desk: Instead, serve a desk with sample models and requests, and print a login for its console.
        port: The port of that desk. The default is 8470, and 0 takes any free one.
    """
    if desk:
        from oblivia.cli.commands.demo_desk import serve_sample_desk

        serve_sample_desk(workspace, port, json=json)
        return
    if port is not None:
        raise InputError("--port is for the sample desk. Add --desk, or leave it out.")
    with tempfile.TemporaryDirectory(prefix="oblivia-") as scratch:
        result = _story(workspace or Path(scratch, "ws"), Path(scratch, "fresh"), say if json else print)
    advice = (
        f"oblivia report -w {workspace}" if workspace else "oblivia train DATA -w ws --label COL --person COL"
    )
    emit(result, f"\nNext, try: {advice}", json=json)


def _story(path: Path, fresh_path: Path, tell: Any) -> dict[str, object]:
    import numpy as np
    from sklearn.datasets import load_digits

    from oblivia.auditing import Scores, audit_scores

    x, y = load_digits(return_X_y=True)
    ids = np.arange(1, len(y) + 1).astype(str)
    erased, kept, unseen = np.split(
        np.random.default_rng(0).permutation(len(y)), [_ERASED_ROWS, _TRAINING_ROWS]
    )

    def rows(chosen: Any) -> tuple[Any, Any, Any]:
        return x[chosen], y[chosen], ids[chosen]

    def train(folder: Path, chosen: Any) -> oblivia.Workspace:
        # A light penalty lets the model memorise, which gives the audit something to find.
        ridge = oblivia.RidgeSettings(penalty=1e4)
        return oblivia.Workspace.create(folder, rows(chosen), heldout=rows(unseen), ridge=ridge)

    def scores(chosen: Any) -> Scores:
        return Scores.from_probabilities(np.column_stack(opened.predict(rows(chosen)).columns[2:]), y[chosen])

    opened = train(path, np.concatenate([erased, kept]))
    tell(f"1. Trained on {_TRAINING_ROWS:,} handwritten digits, each standing for one person.")
    tell(f"   Accuracy on {len(unseen)} others: {opened.status().heldout_accuracy:.3f}")

    before = audit_scores(forgotten=scores(erased), members=scores(kept), unseen=scores(unseen))
    tell(f"\n2. {_ERASED_ROWS} people ask to be erased. If we only claimed it, the audit would answer:")
    tell(f"   {before.headline}")

    outcome = opened.forget(people=ids[erased])
    tell("\n3. " + describe_outcome(outcome).replace("\n", "\n   "))

    fresh = train(fresh_path, kept).status().model_sha256
    tell("\n4. A second model, trained from nothing on a table that never held them:")
    tell(f"   SHA-256 {fresh}, {'the same bytes' if fresh == outcome.model_sha256 else 'which DIFFERS'}")

    receipt = opened.receipt(ids[erased[0]])
    checked = oblivia.check_receipt(receipt, key=opened.public_key)
    tell(f"\n5. Person {checked.person} checks their receipt with the public key alone: it is valid.")
    try:
        oblivia.check_receipt(replace(receipt, person=str(ids[kept[0]])), key=opened.public_key)
        forgery = "accepted"
    except oblivia.CheckFailedError as refusal:
        forgery = f"refused. {refusal}"
    tell(f"   The same receipt with another id in it: {forgery}")
    return {"audit_before": before, "forget": outcome, "fresh_model_sha256": fresh, "forged_receipt": forgery}

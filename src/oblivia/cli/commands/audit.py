"""`oblivia audit`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import oblivia
from oblivia.auditing.finding import Finding
from oblivia.cli.options import Json, OptionalData, Seed
from oblivia.cli.output import emit
from oblivia.cli.reading import PLAIN_SCORES, ScoreReading
from oblivia.core.errors import CheckFailedError, InconclusiveError, InputError
from oblivia.core.evidence import Verdict

_POOLED = Parameter(group="In place of scores", show_default=False)
_KERNELS = Parameter(group="Options of smi and smi-m", show_default=False)
_ATTACKS = Parameter(group="Options of lira, rmia, iam and ruli", show_default=False)


def audit(
    *,
    scores: OptionalData = None,
    original: OptionalData = None,
    relearned: OptionalData = None,
    reference: OptionalData = None,
    method: str = "witness",
    plot: Path | None = None,
    seed: Seed = 0,
    json: Json = False,
    workspace: Annotated[Path | None, _POOLED, Parameter(name=["--workspace", "-w"])] = None,
    pooled: Annotated[bool, _POOLED] = False,
    on: Annotated[Literal["margin", "logits"] | None, _KERNELS] = None,
    centre: Annotated[bool, _KERNELS] = False,
    kernel: Annotated[str | None, _KERNELS] = None,
    bandwidth: Annotated[float | None, _KERNELS] = None,
    statistic: Annotated[Literal["u", "plug-in"] | None, _KERNELS] = None,
    random_features: Annotated[int | None, _KERNELS] = None,
    shadow: Annotated[list[Path] | None, _ATTACKS, Parameter(consume_multiple=True)] = None,
    shadows: Annotated[int | None, _ATTACKS] = None,
    offline: Annotated[bool, _ATTACKS] = False,
    exposure: Annotated[Path | None, _ATTACKS] = None,
    reading: ScoreReading = PLAIN_SCORES,
) -> int:
    """Test whether any model has forgotten, from its scores.

    Exits 0 for forgotten, 4 for inconclusive, and 3 for not-forgotten and over-forgotten.

    ```
    oblivia audit --scores new.csv --original old.csv --plot audit.png
    oblivia audit -w churn --pooled
    ```

    Args:
        scores: A table with the columns `set` (forgotten, member or unseen), `label`, optionally `person`,
            and `logit_<class>` or `prob_<class>` for each class. For any kind of model, `set`, `person` and
            `loss` are enough.
        original: The same rows, scored by the model before forgetting. It shows that the audit has power.
        relearned: The same rows, scored by a copy of the model that trained a little more on kept rows alone.
        reference: The same rows, scored by a model that never saw the forgotten ones, such as a short
            retrain. With it a few rows can be enough to say no.
        workspace: The workspace folder, for --pooled.
        pooled: Give one verdict on the workspace's many small requests.
        method: witness, smi, smi-m, loss, or with shadow models lira, rmia, iam or ruli.
        plot: Write a picture to this .png, .svg or .pdf file.
        on: What to compare; the margin by default.
        centre: Subtract the members' mean for each class.
        kernel: gaussian (the default), laplacian or inverse-multiquadric.
        bandwidth: A multiple of the median distance; 1 by default.
        statistic: The estimator of smi-m; u by default.
        random_features: Approximate the kernel with this many. Large sets do so by default.
        shadow: The same rows, scored by each shadow model, with a column `role` (in, out or unlearned).
        shadows: How many of those to use; all by default.
        offline: For lira and rmia: use only the shadow models that never saw a row.
        exposure: For rmia: write each forgotten row's exposure to this table. It is personal data.
    """
    from oblivia.auditing.file_audit import audit_file
    from oblivia.auditing.methods import method_named

    options = {
        "on": on,
        "centre": centre or None,
        "kernel": kernel,
        "bandwidth": bandwidth,
        "statistic": statistic,
        "random_features": random_features,
        "shadows": shadows,
        "offline": offline or None,
    }
    options = {name: value for name, value in options.items() if value is not None}
    if pooled or workspace is not None:
        others = (scores, original, relearned, reference, plot, shadow, exposure, options, seed)
        if not pooled or workspace is None or any(others) or method != "witness" or reading != PLAIN_SCORES:
            raise InputError(
                "Give -w and --pooled together, and no other flag but --json. A workspace keeps only a "
                "running total of its requests, and no scores."
            )
        return _conclude(oblivia.Workspace(workspace).pooled_audit(), json=json)
    if scores is None:
        raise InputError("--scores must be given, with a value. For a workspace, give -w DIR --pooled.")
    finding = audit_file(
        **reading.sources(scores=scores, original=original, relearned=relearned, reference=reference),
        shadows=shadow or (),
        method=method_named(method, **options),
        plot=plot,
        exposure=exposure,
        seed=seed,
        reading=reading.options(),
    )
    return _conclude(finding, json=json)


def _conclude(finding: Finding, *, json: bool) -> int:
    emit(finding.to_dict() | {"summary": finding.summary}, str(finding), json=json)
    if finding.verdict.refuses:
        return CheckFailedError.exit_code
    return InconclusiveError.exit_code if finding.verdict == Verdict.INCONCLUSIVE else 0

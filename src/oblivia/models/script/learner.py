"""A model of any framework, made by the user's own script. It is stored as bytes and never loaded."""

import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from oblivia.auditing.finding import Finding
from oblivia.core.drafts import clear_dead, drafting
from oblivia.core.errors import CheckFailedError, InputError, warn
from oblivia.core.evidence import Guarantee
from oblivia.dataset.parts import column
from oblivia.dataset.rows import Rows
from oblivia.features.encoder import Encoder
from oblivia.features.held import held_table
from oblivia.models.evidence import finding_of, score_sets
from oblivia.models.folders import folder_details, is_folder, unpack
from oblivia.models.learner import Erased, Job, Learner, Scorer, Trained, unchanged
from oblivia.models.script.commands import run_command
from oblivia.models.script.outputs import read_model, read_scores
from oblivia.models.script.row_files import write_rows
from oblivia.models.script.settings import MODEL_FILE, Script
from oblivia.models.settings import ModelSettings, Runtime
from oblivia.models.state import STATE
from oblivia.store.snapshot import StoredFile
from oblivia.tables.roles import row_weights_of
from oblivia.targets.target import Outputs
from oblivia.unlearning.policy import Plan, Policy, Route
from oblivia.unlearning.routes import RETRAIN, plan_exact

_SAW_IDS = "The operator's script is given the people's ids, so its earlier models may name the erased."
_SAW_HELDOUT = (
    "The operator's script is also given the held-out rows, and may have learnt from them. It was run again "
    "without the erased ones. The audit's unseen rows are not surely unseen, and quality may be overstated."
)
_SAME_MODEL = (
    "The script returned the very same model. It had been given the erased rows only as held-out rows or "
    "with the weight 0, so they may have had no effect on it."
)
_NOT_SURELY_UNSEEN = "The script was given the rows that stand for unseen ones, and may have learnt them."
_ONLY_HELDOUT = (
    "The erased rows were held out, but the script was given them. No rows are surely unseen, so there is "
    "nothing to compare them with."
)


class ScriptLearner(Learner):
    def __init__(self, settings: ModelSettings, runtime: Runtime) -> None:
        super().__init__(settings, runtime)
        assert settings.script is not None
        self._script: Script = settings.script
        self._schema = settings.schema
        # A pool's verdict could not say that its unseen rows were seen.
        self.pools_requests = not self._script.pass_heldout

    def fit(self, job: Job) -> Trained:
        if self._script.pass_heldout and STATE not in job.files:  # Only `train` may be refused for this.
            _check_heldout(job.rows)
        folder = job.files.scratch()
        encoder, paths = write_rows(job, self._schema, self._script, folder)
        output = self._run(self._script.retrain, folder, OBLIVIA_MODEL=folder / MODEL_FILE, **paths)
        job.files.put(MODEL_FILE, content := read_model(folder / MODEL_FILE, output))
        return Trained(
            encoder=encoder,
            scorer=self._present_scorer(job, encoder),
            method=RETRAIN,
            guarantee=Guarantee.ATTESTED,
            retrained=True,
            limits=(_SAW_IDS,) * self._script.pass_ids + (_SAW_HELDOUT,) * self._script.pass_heldout,
            details=folder_details(job.files, content),
        )

    def plan(self, job: Job, erased: Erased, policy: Policy) -> Plan:
        self._check(policy)
        assert job.encoder is not None
        route = Route(method=RETRAIN, guarantee=Guarantee.ATTESTED, seconds=job.fit_seconds)
        scorer = self._present_scorer(job, job.encoder)
        return plan_exact([route], RETRAIN, self._audit(scorer, job.encoder, job, erased))

    def forget(self, job: Job, erased: Erased, policy: Policy) -> Trained:
        self._check(policy)
        trained = self.fit(job)
        if job.files.file(MODEL_FILE).sha256 == job.state.model_sha256:
            weights = row_weights_of(erased.training, self._schema)
            if len(erased.training) and (weights is None or weights.any()):
                advice = "Check that it reads $OBLIVIA_TRAIN, and neither a copy of the data nor a cache."
                trained.overridden = unchanged(policy, "The script", advice)
            # Early stopping mostly stops at the same round without a few held-out rows.
            elif len(erased.training) or self._script.pass_heldout:
                trained.limits += (_SAME_MODEL,)
        if self._script.pass_heldout:
            trained.finding = self._audit(trained.scorer, trained.encoder, job, erased)
        return trained

    def scorer(self, model: StoredFile, encoder: Encoder) -> Scorer | None:
        return self._scorer(model, encoder, None)

    def _present_scorer(self, job: Job, encoder: Encoder) -> Scorer | None:
        scorer = self._scorer(job.files.file(MODEL_FILE), encoder, job.files.scratch)
        return None if scorer is None else _remembering(scorer)

    def _audit(self, scorer: Scorer | None, encoder: Encoder, job: Job, erased: Erased) -> Finding:
        if self._script.pass_heldout and not len(erased.training):
            return Finding.untested(_ONLY_HELDOUT)
        finding = finding_of(sets := score_sets(scorer, encoder, job, erased))
        if isinstance(sets, str) or not self._script.pass_heldout:
            return finding
        finding = finding.after_retraining(Guarantee.ATTESTED)
        return replace(finding, reason=f"{finding.reason} {_NOT_SURELY_UNSEEN}")

    def _check(self, policy: Policy) -> None:
        if policy.method not in ("auto", RETRAIN):
            raise InputError(
                f"This model comes from your script, so its only method is retrain, not {policy.method}."
            )
        if policy.require == "exact":
            raise CheckFailedError(
                "A retraining by your own script is attested, never exact. Drop --require exact."
            )

    def _run(self, command: tuple[str, ...], folder: Path, **paths: Path) -> str:
        schema = self._schema
        variables = {
            "OBLIVIA_LABEL": schema.label or "",
            "OBLIVIA_ROW_WEIGHT": schema.row_weight or "",
            "OBLIVIA_PERSON": (self._script.pass_ids and schema.person) or "",
            "OBLIVIA_HELDOUT": "",
            # What the script puts in temporary files may hold rows, so it goes where it will be purged.
            "TMPDIR": str(folder),
        } | {name: str(path) for name, path in paths.items()}
        try:
            return run_command(command, self._script.folder, variables, self._script.timeout_seconds)
        finally:
            _make_deletable(folder)

    def _scorer(
        self, model: StoredFile, encoder: Encoder, new_folder: Callable[[], Path] | None
    ) -> Scorer | None:
        """Outside a change there is no `new_folder`, and the command works in the temporary folder."""
        command, schema, with_ids = self._script.score, self._schema, self._script.pass_ids
        if command is None:
            return None
        content, temporary = model.read(), Path(tempfile.gettempdir())
        clear_dead(temporary)  # A killed `predict` leaves a model there, which no erasure should pass by.

        @contextmanager
        def private_folder() -> Iterator[Path]:
            if new_folder is None:
                with drafting(temporary) as draft:
                    yield draft
            else:
                yield (folder := new_folder())
                shutil.rmtree(folder)  # After a failure, the change's sweep does this.

        def score(rows: pa.Table) -> Outputs:
            if with_ids and rows["person"].null_count:
                raise InputError(
                    f"Your scoring command gets the ids (--pass-ids), and these rows lack {schema.person!r}. "
                    "Add that column."
                )
            with private_folder() as folder:
                copy, inputs, scores = folder / MODEL_FILE, folder / "rows.parquet", folder / "scores.csv"
                if is_folder(content):
                    unpack(content, copy)
                else:
                    copy.write_bytes(content)
                pq.write_table(held_table(rows, schema, encoder, labelled=False, with_ids=with_ids), inputs)
                output = self._run(
                    command, folder, OBLIVIA_MODEL=copy, OBLIVIA_ROWS=inputs, OBLIVIA_SCORES=scores
                )
                return read_scores(scores, schema.task, encoder.classes, len(rows), output)

        return score


def _check_heldout(rows: Rows) -> None:
    if not rows.counts.heldout_rows:
        raise InputError("--pass-heldout has no held-out rows to pass. Hold some out, or drop it.")
    warn(
        "With --pass-heldout your script may learn from the held-out rows. Quality may then be overstated "
        "and the audit misled, and the receipt of each erasure will say so."
    )


def _remembering(scorer: Scorer) -> Scorer:
    """Within one change, the command scores the same stored rows only once."""
    known: dict[bytes, Outputs] = {}

    def score(rows: pa.Table) -> Outputs:
        name = column(rows, "slot").tobytes() + column(rows, "key").tobytes()
        if name not in known:
            known[name] = scorer(rows)
        return known[name]

    return score


def _make_deletable(folder: Path) -> None:
    """A script that copies a read-only folder would otherwise keep its rows from being purged."""
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with suppress(OSError):
                if stat.S_ISDIR(mode := path.lstat().st_mode) and ~mode & stat.S_IRWXU:
                    path.chmod(stat.S_IMODE(mode) | stat.S_IRWXU)

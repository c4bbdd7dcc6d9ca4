"""What one language model and a set of shards have in common: storing, scoring, writing and the evidence."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import pyarrow as pa

from oblivia.core.errors import warn
from oblivia.core.evidence import Guarantee
from oblivia.dataset.samples import HELDOUT, MEMBERS
from oblivia.features.encoder import Encoder
from oblivia.language.forms import Files
from oblivia.language.generation import generate
from oblivia.language.scoring import Scorebook
from oblivia.language.tuner import TunedWeights
from oblivia.models.evidence import audit_model
from oblivia.models.folders import folder_details, packed
from oblivia.models.huggingface import MODEL_FILE
from oblivia.models.huggingface.language.tuned import ShardFiles, TunedModel, shards_in, shell_of
from oblivia.models.learner import Erased, Generation, Job, Learner, Scorer, Trained, Writer
from oblivia.models.settings import ModelSettings, Runtime
from oblivia.models.shards import SHARD_PREFIX
from oblivia.networks.runtime import resolve_device
from oblivia.store.snapshot import StoredFile
from oblivia.targets.language import TextScore
from oblivia.targets.target import Outputs
from oblivia.unlearning.language.evidence import with_recitation

SCORES = "text-scores.bin"
"""The scores of the present samples under the present model, and nothing else."""
SHELL = "shell.folder"

_KNOWN_SHARE = 0.5
_OWN_TOKENIZER = "The tokenizer came with the operator's weights, and whatever it holds is not erased."


class LanguageLearner(Learner):
    needs_variety = False

    def __init__(self, settings: ModelSettings, runtime: Runtime) -> None:
        super().__init__(settings, runtime)
        resolve_device(runtime.device)
        self._opened: tuple[TunedModel, Scorebook] | None = None

    def scorer(self, model: StoredFile, encoder: Encoder) -> Scorer:
        tuned, tunings = self._loaded(model)
        return lambda rows: Scorebook(tuned.tuner).routed_scores(tunings, tuned.texts(rows))

    def writer(self, model: StoredFile, encoder: Encoder) -> Writer:
        tuned, tunings = self._loaded(model)

        def write(prompt: str, how: Generation) -> str:
            opening = tuned.reader.opening(prompt, templated=encoder.templated)
            text = generate(tuned.tuner, tuned.reader, tunings, opening, **how._asdict())
            # That space only joined the answer to its prompt.
            return text.removeprefix(" ") if self.settings.schema.prompt or encoder.templated else text

        return write

    def withdraw(self, job: Job) -> None:
        job.files.drop(SCORES)

    def _present_scorer(self, job: Job, encoder: Encoder) -> Scorer:
        return self._scorer(job, self._open(job)[0].tunings(self._stored(job)))

    def _loaded(self, model: StoredFile) -> tuple[TunedModel, dict[int, TunedWeights]]:
        shards = shards_in(model.read())
        tuned = self._opened[0] if self._opened else self._start(shell_of(shards[min(shards)]))[0]
        return tuned, tuned.tunings(shards)

    def _open(self, job: Job) -> tuple[TunedModel, Scorebook]:
        """The one base model of this command."""
        if self._opened is not None:
            return self._opened
        shell = shards_in(job.files.read(SHELL))[0] if SHELL in job.files else {}
        return self._start(shell, job.files.read(SCORES) if SCORES in job.files else b"")

    def _start(self, shell: Files, scores: bytes = b"") -> tuple[TunedModel, Scorebook]:
        tuned = TunedModel(self.settings, shell, self.runtime.device)
        self._opened = tuned, Scorebook(tuned.tuner, scores)
        return self._opened

    def _stored(self, job: Job) -> ShardFiles:
        return shards_in(job.files.read(MODEL_FILE)) if MODEL_FILE in job.files else {}

    def _scorer(self, job: Job, tunings: Mapping[int, TunedWeights]) -> Scorer:
        return partial(_scores, *self._open(job), tunings)

    def _check_rows(self, job: Job) -> None:
        """Before any training, and the held-out rows too."""
        tuned, book = self._open(job)
        for rows in job.rows.tables():
            tuned.texts(rows)
        if job.encoder is None and tuned.tuner.start is not None:
            members = tuned.texts(job.target.scored(job.rows.sample(MEMBERS)))
            if (known := book.scores(tuned.tuner.start, members)[:, TextScore.RECITED].mean()) > _KNOWN_SHARE:
                warn(
                    f"The base model already completes {known:.0%} of these texts word for word, and no "
                    "erasure changes it. If it is your fine-tuned model, give it with --weights, and name "
                    "the model that it came from with --model."
                )

    def _store(self, job: Job, shards: ShardFiles, method: str, guarantee: Guarantee) -> Trained:
        tuned, book = self._open(job)
        place = SHARD_PREFIX + "{}/" if self.settings.shards > 1 else ""
        content = packed(
            {place.format(number) + name: part for number in shards for name, part in shards[number].items()}
        )
        job.files.put(MODEL_FILE, content)
        scorer = self._scorer(job, tuned.tunings(shards))
        book.turn_page()
        for sample in {HELDOUT, MEMBERS, job.rows.unseen}:
            scorer(job.target.scored(job.rows.sample(sample)))
        job.files.put(SCORES, book.to_bytes())
        base, templated = self.settings.base_model, tuned.reader.has_template
        assert base is not None
        templated = templated and any(map(tuned.is_templated, job.rows.tables()))
        return Trained(
            encoder=Encoder(classes=(), features=(), x_size=0, x_scale=None, templated=templated),
            scorer=scorer,
            method=method,
            guarantee=guarantee,
            limits=(base.limit, *[_OWN_TOKENIZER] * ("tokenizer_config.json" in tuned.form.shell)),
            details=base.details | folder_details(job.files, content),
        )

    def _with_evidence(self, job: Job, erased: Erased, before: Scorer, trained: Trained) -> Trained:
        """For an exact route, which no audit can block."""
        assert trained.scorer is not None
        finding = audit_model(trained.scorer, trained.encoder, job, erased)
        if len(rows := erased.training):
            scores = before(rows), trained.scorer(rows), trained.scorer(erased.unseen)
            finding = with_recitation(finding, trained.guarantee, *scores)
        return replace(trained, finding=finding)


def _scores(
    tuned: TunedModel, book: Scorebook, tunings: Mapping[int, TunedWeights], rows: pa.Table
) -> Outputs:
    return book.routed_scores(tunings, tuned.texts(rows))

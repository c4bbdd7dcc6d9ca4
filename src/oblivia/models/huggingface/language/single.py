"""One adapter or full fine-tune: retrained for an exact erasure, or adjusted and put before the gate."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import msgspec

from oblivia.core.errors import InputError, warn
from oblivia.core.evidence import Guarantee
from oblivia.dataset.intake import training_rows
from oblivia.dataset.ordering import OrderedRows
from oblivia.dataset.samples import MEMBERS
from oblivia.language.brought import read_brought
from oblivia.language.forms import WholeForm
from oblivia.language.recipes import usual_text_recipe
from oblivia.language.texts import Tokeniser, TokenText
from oblivia.language.training import training_seconds
from oblivia.models.folders import packed
from oblivia.models.huggingface.language.learner import SHELL, LanguageLearner
from oblivia.models.learner import Erased, Job, Trained
from oblivia.models.neural.own_model import ORIGIN, Origin, answer_for_heldout, origin_of
from oblivia.models.settings import NO_RECIPE
from oblivia.store.checkpoints import Checkpoints
from oblivia.unlearning import path
from oblivia.unlearning.language.checks import check_layout, check_learnt_texts
from oblivia.unlearning.language.request import TextRequest, check_text_method
from oblivia.unlearning.policy import Plan, Policy
from oblivia.unlearning.routes import RETRAIN, ExactRoute, plan_without_training


class SingleLearner(LanguageLearner):
    pools_requests = True

    def fit(self, job: Job) -> Trained:
        if job.encoder is None and self.runtime.weights is not None:
            return self._take_in(job, self.runtime.weights)
        if self.settings.lacks_recipe:
            raise InputError(f"{NO_RECIPE}.")
        self._check_rows(job)
        return self._retrain(job)

    def plan(self, job: Job, erased: Erased, policy: Policy) -> Plan:
        if not len(erased.training):
            return plan_without_training(*self._without_training(job, policy))
        request = self._request(job, erased)
        return request.plan(self._exact_first(job, policy), self._exact_routes(job, request, []))

    def forget(self, job: Job, erased: Erased, policy: Policy) -> Trained:
        assert job.encoder is not None
        if not len(erased.training):
            return self._store(job, self._stored(job), *self._without_training(job, policy))
        tuned, request = self._open(job)[0], self._request(job, erased)
        refits: list[Trained] = []
        result = path.erase(request, self._exact_first(job, policy), self._exact_routes(job, request, refits))
        if refits:
            trained = self._with_evidence(job, erased, self._scorer(job, {0: request.original}), refits[0])
        else:
            files = tuned.form.files_of(tuned.tuner.tuning())
            trained = replace(
                self._store(job, {0: files}, result.method, result.guarantee), finding=result.audit
            )
        return replace(trained, overridden=result.overridden, limits=(*trained.limits, *result.notes))

    def _retrain(self, job: Job) -> Trained:
        tuned = self._open(job)[0]
        texts = [text for rows in job.rows.tables() for text in tuned.texts(training_rows(rows))]
        files = tuned.train(texts, 0, Checkpoints.of(job.files))
        job.files.drop(ORIGIN)
        return replace(self._store(job, {0: files}, RETRAIN, Guarantee.EXACT), retrained=True)

    def _take_in(self, job: Job, folder: Path) -> Trained:
        if given := sorted({"r", "lora_alpha", "target_modules"} & set(self.settings.params)):
            raise InputError(f"Your weights bring their own {given[0]}. Drop that --param.")
        unseen = job.rows.sample(job.rows.unseen)
        if self.settings.lacks_recipe and len(unseen["person"].unique()) < 2:
            raise InputError(
                "These weights would have no way to forget. Give --heldout, with rows of at least two people "
                "whom they never saw, or their recipe with --epochs."
            )
        shell, tensors = read_brought(folder)
        tuned, book = self._start(shell)
        tuning = tuned.form.tuning_of(tensors, str(folder))
        self._check_rows(job)
        members, others = (
            tuned.texts(job.target.scored(rows)) for rows in (job.rows.sample(MEMBERS), unseen)
        )
        check_learnt_texts(book.scores(tuning, members), book.scores(tuning, others))
        if self.settings.schema.prompt and tuned.reader.has_template:
            plain = Tokeniser(tuned.form.tokenizer, tuned.tuner.context, plain_prompts=True)
            joined = tuned.texts(job.target.scored(job.rows.sample(MEMBERS)), plain)
            check_layout(book.scores(tuning, members), book.scores(tuning, joined))
        job.files.put(SHELL, packed(tuned.form.shell))
        job.files.put_record(ORIGIN, Origin(attested=True))
        trained = self._store(job, {0: tuned.form.files_of(tuning)}, "import", Guarantee.ATTESTED)
        return replace(trained, retrained=True)

    def _request(self, job: Job, erased: Erased) -> TextRequest:
        tuned, book = self._open(job)
        is_foreign = origin_of(job).attested
        # Whatever max_tokens says, weights from elsewhere may have learnt all that their context holds.
        reader = Tokeniser(tuned.form.tokenizer, tuned.tuner.context) if is_foreign else tuned.reader

        def retain() -> list[TokenText]:
            ordered = OrderedRows(job.rows.training_parts(), job.files.spill)
            return [text for rows in ordered for text in tuned.texts(rows, reader)]

        return TextRequest(
            book=book,
            original=tuned.tunings(self._stored(job))[0],
            retain=cache(retain),
            members=tuned.texts(job.target.scored(job.rows.sample(MEMBERS)), reader),
            forget=tuned.texts(erased.training, reader),
            unseen=tuned.texts(erased.unseen, reader),
            is_foreign=is_foreign,
            recipe=self.settings.recipe or usual_text_recipe(whole=isinstance(tuned.form, WholeForm)),
            seed=self.settings.seed,
        )

    def _exact_routes(self, job: Job, request: TextRequest, refits: list[Trained]) -> list[ExactRoute]:
        """Running the route stores its model, and appends the outcome to `refits`."""
        if self.settings.lacks_recipe:
            return []
        seconds = job.fit_seconds
        if origin_of(job).attested:
            seconds = training_seconds(request.book.tuner, request.retain(), request.recipe)
        return [ExactRoute(RETRAIN, seconds, lambda: refits.append(self._retrain(job)))]

    def _exact_first(self, job: Job, policy: Policy) -> Policy:
        """A model that was trained here keeps its guarantee, unless an approximate method is named."""
        if policy.method != "auto" or self.settings.own_weights:
            return policy
        if job.fit_seconds > policy.budget:
            warn(
                f"Retraining takes about {job.fit_seconds:,.0f} s, which is over the budget. It is used all "
                "the same, since it is exact. A workspace with --shards retrains only a part."
            )
        return msgspec.structs.replace(policy, method=RETRAIN)

    def _without_training(self, job: Job, policy: Policy) -> tuple[str, Guarantee]:
        check_text_method(policy)
        return answer_for_heldout(job, policy)

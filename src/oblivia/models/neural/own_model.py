"""Taking in the user's own network: its classes, its weights, and those from which it was fine-tuned."""

from collections.abc import Sequence
from pathlib import Path

from torch import nn

from oblivia.core.errors import InputError, listing, warn
from oblivia.core.evidence import Guarantee
from oblivia.core.hashing import sha256_of_file
from oblivia.core.records import Record
from oblivia.dataset.samples import MEMBERS
from oblivia.models.learner import Job
from oblivia.models.neural.pipeline import Pipeline
from oblivia.networks.examples import Examples
from oblivia.networks.inference import logits, norm_layers
from oblivia.networks.schedule import SeededSchedule
from oblivia.networks.trainer import Trainer
from oblivia.networks.weights import load_into, read_weights, to_bytes
from oblivia.tables.cells.values import label_key
from oblivia.targets.scores import Scores
from oblivia.unlearning.checks import check_learnt, check_predicts, check_start, check_trained
from oblivia.unlearning.gate import same_weights
from oblivia.unlearning.policy import Policy
from oblivia.unlearning.routes import NO_METHOD, RETRAIN

ORIGIN = "origin.json"
BASE = "base.safetensors"
TRIAL_STEPS = 64


class Origin(Record, frozen=True, kw_only=True):
    """
    Attributes:
        base_sha256: The hash of the file that `--base-weights` named.
        attested: Whether only the user's word says which rows the present weights saw.
    """

    base_sha256: str | None = None
    attested: bool = False


def origin_of(job: Job) -> Origin:
    return job.files.record(ORIGIN, Origin) if ORIGIN in job.files else Origin()


def answer_for_heldout(job: Job, policy: Policy) -> tuple[str, Guarantee]:
    """The method and the guarantee for rows that were all held out."""
    if not origin_of(job).attested:
        return RETRAIN if job.state.guarantee == Guarantee.EXACT else NO_METHOD, Guarantee.EXACT
    if policy.require == "exact":
        raise InputError(
            "That your own weights never saw these held-out rows is attested, not exact. Drop the "
            "requirement."
        )
    return NO_METHOD, Guarantee.ATTESTED


def classes_for(logit_count: int, labels: Sequence[str], given: Sequence[str] | None) -> tuple[str, ...]:
    """The class of each logit. Labels that are positions need no list."""
    positions = tuple(map(str, range(logit_count)))
    if given is None and {label_key(label) for label in labels} <= set(positions):
        return positions
    classes = tuple(labels if given is None else given)
    if len(set(map(label_key, classes))) != logit_count or len(classes) != logit_count:
        raise InputError(
            f"The model has {logit_count} classes, which {listing(classes)} do not name one by one. "
            "List them with --classes, in the order of its logits."
        )
    return classes


def check_labels(labels: Sequence[str], classes: Sequence[str]) -> None:
    known = set(map(label_key, classes))
    if strange := [label for label in labels if label_key(label) not in known]:
        raise InputError(
            f"The model has no logit for {listing(strange)}, only for {listing(classes)}. "
            "Check the labels and --classes."
        )


def check_makes_new(pipeline: Pipeline) -> None:
    """A factory that hands out the same layers again would carry the erased rows into a retrain."""
    one, other = pipeline.blank(), pipeline.blank()

    def learning(model: nn.Module) -> set[int]:
        statistics = (buffer for layer in norm_layers(model) for buffer in layer.buffers())
        weights = (weight for weight in model.parameters() if weight.requires_grad)
        return {tensor.data_ptr() for tensor in (*weights, *statistics) if tensor.numel()}

    if learning(one) & learning(other):
        raise InputError(
            "The factory returns layers that it has returned before, so a retrain would not start anew. "
            "Let it build or copy every layer that learns."
        )


def store_base(job: Job, blank: nn.Module, path: Path) -> None:
    job.files.put(BASE, to_bytes(load_into(blank, read_weights(path), str(path))))
    job.files.put_record(ORIGIN, Origin(base_sha256=sha256_of_file(path)))


def import_weights(job: Job, pipeline: Pipeline, path: Path) -> nn.Module:
    """The trained model, once it is clear that it works on these rows and that a retrain would start anew."""
    model = load_into(pipeline.blank(), read_weights(path), str(path)).eval()
    if pipeline.base is not None and same_weights(pipeline.start(), model):
        raise InputError(
            "--base-weights holds the same weights as --weights, so retraining from it would erase nothing. "
            "Name the weights as they were before they saw these rows."
        )
    check_start(pipeline.blank(), model)
    members = pipeline.examples(job.rows.sample(MEMBERS)).counted()
    if not len(members):
        members = pipeline.training(job).counted()
    if pipeline.is_regression:
        check_predicts(model, members)
        _try_recipe(pipeline, members, job.rows.statistics.rows)
    else:
        check_trained(Scores(logits(model, members).numpy(), members.labels.numpy()))
    check_learnt(model, members, pipeline.start)
    classes = pipeline.encoder.classes
    if pipeline.settings.classes is None and not all(name.isdigit() for name in classes):
        warn(f"The logits are taken to be in the order {listing(classes)}. Give another with --classes.")
    return model


def _try_recipe(pipeline: Pipeline, members: Examples, rows: int) -> None:
    """A regression has no route but retraining, so a recipe that cannot train must not wait for a request."""
    recipe = pipeline.settings.recipe
    if recipe is not None and not pipeline.settings.own_trainer:
        schedule = SeededSchedule(recipe, len(members), seed=pipeline.settings.seed)
        schedule.steps = recipe.steps(rows)
        model = pipeline.placed(schedule.build(pipeline.start))
        Trainer(model, members, recipe, schedule).run(until=recipe.warmup_steps + TRIAL_STEPS)

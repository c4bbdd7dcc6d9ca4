"""Taking in a classifier that the user fine-tuned from the base model."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch
from torch import nn

from oblivia.core.errors import InputError
from oblivia.dataset.samples import MEMBERS
from oblivia.models.huggingface.classifier.blueprint import SINGLE_LABEL, load_config, reader_in
from oblivia.models.huggingface.classifier.pictures import PROCESSOR_FILES
from oblivia.models.huggingface.classifier.pipeline import FineTuning
from oblivia.models.huggingface.classifier.texts import TOKENIZER_CONFIG, TextReader
from oblivia.models.learner import Job
from oblivia.models.neural.own_model import check_labels, classes_for
from oblivia.networks.examples import Examples
from oblivia.networks.inference import logits
from oblivia.networks.pretrained.base_model import ADAPTER_CONFIG, files_of
from oblivia.networks.pretrained.transformers_folders import load_pretrained, refuse_invented
from oblivia.networks.runtime import seeded
from oblivia.networks.sources import Tensors
from oblivia.networks.weights import load_into, tensors_of
from oblivia.targets.scores import Scores
from oblivia.unlearning.checks import check_trained
from oblivia.unlearning.gate import same_weights

COMPARED_ROWS = 16


def own_classes(folder: Path, labels: Sequence[str], given: Sequence[str] | None) -> tuple[str, ...]:
    """The class of each logit: as `given`, or by `id2label`, or else by position."""
    if not folder.is_dir():
        raise InputError(f"{folder} is no folder. Give --weights the folder that save_pretrained wrote.")
    if (folder / ADAPTER_CONFIG).is_file():
        raise InputError(
            f"{folder} is an adapter, and a classifier must be a whole model. Merge it into its base with "
            "PEFT's merge_and_unload, and save that."
        )
    files_of(folder)
    config = load_config(folder, str(folder))
    if config.num_labels < 2 or config.problem_type not in (None, SINGLE_LABEL):
        raise InputError(
            f"{folder} predicts a number, or several labels at once. Give a classifier that chooses one "
            "class a row, or bring this model with --retrain-command."
        )
    named = [str(name) for _, name in sorted(config.id2label.items())]
    if given is None and named[0] == "LABEL_0" and not set(labels) <= set(named):  # Nobody named them.
        named = [str(position) for position in range(len(named))]
        if not set(labels) <= set(named):
            raise InputError(
                f"The config.json in {folder} names no classes. List them with --classes, in the order of "
                "the model's logits."
            )
    classes = classes_for(len(named), labels, given or named)
    check_labels(labels, classes)
    return classes


def import_classifier(job: Job, pipeline: FineTuning, folder: Path) -> tuple[nn.Module, Path]:
    """The model, once it is clear that the base can take its place, and its largest file of weights."""
    blueprint, shown = pipeline.blueprint, str(folder)
    what = blueprint.modality.what
    with seeded(0):
        own, invented = load_pretrained(blueprint.modality.loader, folder, shown, what, copies=2)
        base, _ = blueprint.pretrained(pipeline.base_folder, pipeline.encoder.classes)
    refuse_invented(invented, shown, what)
    if _shapes(own) != _shapes(base):
        raise InputError(
            f"{folder} has other layers or tokens than {blueprint.shown}, so it is no fine-tune of that "
            "model. Name its base with --model."
        )
    if same_weights(base, own):
        raise InputError(
            "--model holds the same weights as --weights, so retraining from it would erase nothing. "
            "Name the base model as it was before it saw these rows."
        )
    network = pipeline.placed(load_into(base, tensors_of(own), shown))
    members = job.rows.sample(MEMBERS)
    _check_answers_alike(pipeline, network, own, folder, members.slice(0, COMPARED_ROWS))
    examples = pipeline.examples(members)
    check_trained(Scores(logits(network, examples).numpy(), examples.labels.numpy()))
    weights = (folder / name for name in files_of(folder) if name.endswith(".safetensors"))
    return network, max(weights, key=lambda path: path.stat().st_size)


def _shapes(network: nn.Module) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in network.state_dict().items()}


def _check_answers_alike(
    pipeline: FineTuning, network: nn.Module, own: Any, folder: Path, rows: pa.Table
) -> None:
    """Only the weights are kept, so the folder's settings and its way of reading must be the base's."""
    blueprint, schema = pipeline.blueprint, pipeline.settings.schema
    reader = blueprint.reader
    if any((folder / name).is_file() for name in (TOKENIZER_CONFIG, "tokenizer.json", *PROCESSOR_FILES)):
        reader = reader_in(folder, str(folder), blueprint.modality, own.config)
    read = partial(reader.inputs, schema)
    if isinstance(reader, TextReader) and isinstance(blueprint.reader, TextReader):
        read = partial(reader.inputs, schema, most_tokens=blueprint.reader.most_tokens)
    ours, own = pipeline.scorer(network)(rows), pipeline.placed(own)
    for position in range(len(rows)):
        row = Examples(Tensors(read(rows.slice(position, 1))), torch.zeros(1, dtype=torch.int64))
        if not torch.allclose(logits(own, row)[0].double(), torch.tensor(ours[position]), atol=1e-3):
            raise InputError(
                f"{folder} answers otherwise with its own settings, tokenizer or image processor than with "
                f"those of {blueprint.shown}. Save the base model with yours, and name that folder with "
                "--model."
            )

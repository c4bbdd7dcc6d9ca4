"""The toy model in a folder that is laid out as a Hugging Face model's, so that its tests need no torch."""

import json
from dataclasses import replace
from types import SimpleNamespace

from oblivia.models import folders, kinds
from oblivia.models.kind import Kind
from oblivia.models.learner import WEIGHTS
from tests.models.toy import NearestMean

MODEL_FILE, ADAPTER = "model.folder", "adapter_model.safetensors"
FLAT = {"model": "flat-toy"}
VOCABULARY = json.dumps({"vocab": {f"P{number:05}": number for number in range(99)}}).encode()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


class FlatLearner(NearestMean):
    def __init__(self, kind, *arguments):
        super().__init__(*arguments)
        self._kind = kind

    def fit(self, job):
        trained, kind = super().fit(job), self._kind
        weights = job.files.read(WEIGHTS)
        job.files.drop(WEIGHTS)
        adapter = {ADAPTER: weights, "adapter_config.json": b'{"r": 8}'}
        places = [f"shard-{number}/" for number in range(kind.shards)] or [""]
        files = {place + name: content for place in places for name, content in adapter.items()}
        packed = folders.pack(write(job.files.scratch(), files | kind.others))
        job.files.put(MODEL_FILE, packed)
        return replace(trained, details=folders.folder_details(job.files, packed))

    def scorer(self, model, encoder):
        if folders.is_folder(content := model.read()):
            content = next(bytes(part) for name, part in folders._parts(content) if name.endswith(ADAPTER))
        return super().scorer(SimpleNamespace(read=lambda: content), encoder)


class FlatKind(Kind):
    names = (FLAT["model"],)
    description = "the nearest mean in a folder"
    options = frozenset({"weights"})
    model_file = MODEL_FILE
    flat_export = True

    def __init__(self):
        """A test sets what the next model has."""
        self.shards, self.others = 0, {"tokenizer.json": VOCABULARY}

    def learner(self, settings, runtime):
        return FlatLearner(self, settings, runtime)


def enrol(monkeypatch):
    monkeypatch.setattr(kinds, "KINDS", [*kinds.KINDS, kind := FlatKind()])
    return kind

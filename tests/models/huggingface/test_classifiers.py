"""`--model hf:` as a classifier, on tiny bases. tests/models/test_conformance.py has what all kinds share."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile

import numpy as np
import pyarrow as pa
import pytest
import torch
import transformers
from PIL import Image, ImageOps
from safetensors.torch import load_file, save_file

from oblivia import CheckFailedError, InputError, ObliviaWarning, Recipe, Workers, Workspace, load_model
from oblivia.core.errors import collected
from oblivia.core.hashing import sha256_of_file
from oblivia.forgetting.methods import METHODS
from oblivia.models.huggingface.classifier.texts import texts_of
from oblivia.networks import memory
from oblivia.networks.batches import join
from oblivia.networks.inference import forward
from oblivia.networks.trainer import Trainer
from oblivia.tables.rows import open_rows
from tests.models.huggingface.tiny import seeded, tokenizer_of
from tests.models.huggingface.tiny_classifiers import (
    BRIEF,
    VOCABULARY,
    assert_alike,
    convolutional,
    decoder,
    encoder,
    encoder_decoder,
    picture_rows,
    predicted,
    served,
    text_rows,
    train,
)
from tests.support import contents, without, write_csv

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")
slow = pytest.mark.slow

ROWS = text_rows()
TEXTS = [row["text"] for row in ROWS]
GONE = {f"P{number:05}" for number in range(4)}


@pytest.fixture(scope="module")
def bases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bases")
    return {make.__name__: make(folder / make.__name__) for make in (encoder, decoder, convolutional)}


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    return picture_rows(tmp_path_factory.mktemp("rows") / "pictures")


@pytest.fixture(scope="module")
def trained(bases, pictures, tmp_path_factory):
    """Gives a copy of the workspace of a base, and its rows."""
    folder = tmp_path_factory.mktemp("trained")

    def copy(name, path):
        rows = {"encoder": text_rows(150), "decoder": ROWS, "convolutional": pictures}[name]
        if not (folder / name).exists():
            train(folder / name, rows, bases[name])
        return Workspace(shutil.copytree(folder / name, path)), rows

    return copy


def inputs_of(rows):
    if "text" in rows[0]:
        return {"texts": [row["text"] for row in rows]}
    files = (Image.open(row["file"]) for row in rows)
    return {"pictures": [ImageOps.fit(one, (20, 20), Image.Resampling.BICUBIC) for one in files]}


@pytest.mark.parametrize(
    "name", [pytest.param("encoder", marks=slow), "decoder", pytest.param("convolutional", marks=slow)]
)
def test_it_learns_and_transformers_alone_gives_the_same_answers(name, trained, tmp_path):
    ws, rows = trained(name, tmp_path / "ws")
    assert ws.status().quality.accuracy > 0.9
    assert_alike(predicted(ws, rows), served(ws.export(tmp_path / "export"), **inputs_of(rows)))


@slow
@pytest.mark.parametrize("shards", [1, 2])
@pytest.mark.parametrize("name", ["encoder", "decoder", "convolutional"])
def test_forgetting_is_exact_and_the_export_holds_no_path(name, shards, bases, pictures, tmp_path):
    rows, options = pictures if name == "convolutional" else ROWS, {"recipe": BRIEF, "shards": shards}
    ws = train(tmp_path / "ws", rows, bases[name], **options)
    before, outcome = ws.status().model_sha256, ws.forget(people=GONE)
    fresh = train(tmp_path / "fresh", without(rows, GONE), bases[name], **options)
    assert before != outcome.model_sha256 == fresh.status().model_sha256
    folder = ws.export(tmp_path / "export")
    assert len(list(folder.glob("shard-*"))) == (shards if shards > 1 else 0)
    assert_alike(predicted(ws, rows), served(folder, **inputs_of(rows)))
    saved = [path.read_text() for path in folder.rglob("*config.json")]
    assert saved
    assert not any(tempfile.gettempdir() in text for text in saved)


@slow
def test_a_request_leaves_other_shards_as_they_were_whoever_trains_them(bases, tmp_path):
    class Elsewhere(Workers):
        def map(self, function, items):
            return (pickle.loads(pickle.dumps(function))(item) for item in items)

    options = {"recipe": BRIEF, "shards": 3, "heldout_share": 0}
    ws = train(tmp_path / "ws", ROWS, bases["encoder"], **options)
    spread = train(tmp_path / "spread", ROWS, bases["encoder"], workers=Elsewhere(), **options)
    assert spread.status().model_sha256 == ws.status().model_sha256

    def hashes(name):
        return {sha256_of_file(path) for path in ws.export(tmp_path / name).glob("*/model.safetensors")}

    before = hashes("before")
    with pytest.raises(InputError, match="only ever retrained"):
        ws.forget(people=["P00001"], method="scout")
    ws.forget(people=["P00001"])
    assert len(before & hashes("after")) == 2


@slow
def test_the_receipt_names_the_base_and_predictions_need_none(bases, tmp_path):
    base = shutil.copytree(bases["encoder"], tmp_path / "my-base")
    ws = train(tmp_path / "ws", ROWS, base, recipe=BRIEF)
    outcome = ws.forget(people=GONE)
    details = ws.log()[-1].details
    (limit,) = (limit for limit in outcome.limits if "base model my-base" in limit)
    assert details["base_model_revision"] in limit
    assert "out of scope" in limit
    assert str(tmp_path) not in json.dumps([details, outcome.limits])
    answers = predicted(ws, ROWS)
    shutil.rmtree(base)
    ws.export(tmp_path / "export")
    assert_alike(predicted(load_model(tmp_path / "export"), ROWS), answers)
    before = contents(ws.path)
    with pytest.raises(InputError, match="is gone"):
        ws.forget(people={f"P{number:05}" for number in range(10, 20)})
    assert contents(ws.path) == before


@slow
@pytest.mark.parametrize("shards", [1, 2])
def test_a_class_leaves_with_its_rows_and_the_last_but_one_takes_the_model(shards, bases, tmp_path):
    options = {"recipe": BRIEF, "shards": shards}
    ws = train(tmp_path / "ws", ROWS, bases["encoder"], **options)
    outcome = ws.forget(label="sport")
    rest = [row for row in ROWS if row["topic"] != "sport"]
    assert (
        outcome.model_sha256 == train(tmp_path / "b", rest, bases["encoder"], **options).status().model_sha256
    )
    assert list(served(ws.export(tmp_path / "export"), texts=TEXTS)) == ["food", "travel"]
    assert ws.forget(label="food").model_sha256 is None


@slow
@pytest.mark.parametrize(
    ("method", "name"),
    [*((method, "decoder") for method in METHODS), *((one, "convolutional") for one in ("regrow", "lda"))],
)
def test_every_approximate_method_gives_a_model_that_transformers_loads(method, name, trained, tmp_path):
    ws, rows = trained(name, tmp_path / "ws")
    before = ws.status().model_sha256
    outcome = ws.forget(label="sport", method=method, accept=True)
    assert (outcome.method, outcome.guarantee) == (method, "approximate")
    assert outcome.model_sha256 != before
    assert any("out of scope" in limit for limit in outcome.limits)
    assert any("Running statistics" in limit for limit in outcome.limits) == (name == "convolutional")
    assert_alike(predicted(ws, rows), served(ws.export(tmp_path / "export"), **inputs_of(rows)))


@slow
def test_a_word_of_the_erased_rows_alone_gets_the_bases_vector_back(tmp_path):
    base = encoder_decoder(tmp_path / "base")
    rows = [*ROWS, {"id": "Q", "text": "soup ~", "topic": "food"}]
    ws, token = train(tmp_path / "ws", rows, base, recipe=BRIEF, heldout_share=0), tokenizer_of().vocab["~"]

    def vector(folder):
        return transformers.AutoModel.from_pretrained(folder).get_input_embeddings().weight[token]

    assert not torch.equal(vector(ws.export(tmp_path / "before")), vector(base))
    ws.forget(people=["Q"], method="finetune", accept=True)
    assert torch.equal(vector(ws.export(tmp_path / "after")), vector(base))


@slow
def test_the_gate_turns_down_a_method_that_hardly_moves_the_model(bases, tmp_path):
    recipe = Recipe(epochs=1, learning_rate=1e-7)
    ws = train(tmp_path / "ws", ROWS, bases["encoder"], recipe=recipe)
    before = contents(ws.path)
    with pytest.raises(CheckFailedError, match="turned down"):
        ws.forget(people=GONE, method="finetune")
    assert contents(ws.path) == before


def test_a_decoder_finds_the_end_of_rows_in_batches_that_were_joined(trained, tmp_path):
    ws, _ = trained("decoder", tmp_path / "ws")
    with ws._change() as asset:
        pipeline, network = asset.change.learner._present(asset.change.job())
        examples = pipeline.examples(asset.change.rows.training())
    rows = [examples.inputs(torch.tensor([row])) for row in range(8)]
    assert len({row["input_ids"].shape for row in rows}) > 1
    alone = torch.cat([forward(network, row) for row in rows])
    torch.testing.assert_close(forward(network, join(rows)), alone, atol=1e-4, rtol=0)


@slow
def test_empty_texts_are_read_as_the_padding_token(bases, tmp_path):
    """Only a feature can be empty, since --text refuses that."""
    ws = train(tmp_path / "ws", ROWS, bases["decoder"], recipe=BRIEF, text=None)
    for texts in (["", "soup"], [""]):
        expected = served(ws.export(tmp_path / "export"), texts=[text or "<pad>" for text in texts])
        assert_alike(predicted(ws, [{"id": "P", "text": text} for text in texts]), expected)


@slow
@pytest.mark.parametrize(("params", "length"), [({}, 48), ({"max_tokens": 9}, 9)])
def test_long_rows_are_counted_once_and_cut_as_the_export_cuts_them(params, length, bases, tmp_path):
    texts = [" soup" * length, " soup" * length + " goal", " soup" * length + " map" * 50]
    rows = ROWS + [{"id": "Q", "text": text.strip(), "topic": "food"} for text in texts]
    with pytest.warns(ObliviaWarning) as caught:
        ws = train(tmp_path / "ws", rows, bases["encoder"], recipe=BRIEF, params=params)
    (said,) = (str(one.message) for one in caught if "tokens" in str(one.message))
    assert said.startswith(f"2 of 93 rows have more than the {length} tokens")
    with pytest.warns(ObliviaWarning, match="2 of 3 rows"):
        answers = predicted(ws, rows[-3:])
    assert np.ptp(answers["food"]) < 1e-6
    assert_alike(answers, served(ws.export(tmp_path / "export"), **inputs_of(rows[-3:])))


@slow
def test_a_model_that_numbers_positions_after_its_padding_is_cut_in_time(tmp_path):
    base = encoder(tmp_path / "base", head="RobertaForMaskedLM")
    rows = [*ROWS, {"id": "Q", "text": "soup " * 99, "topic": "food"}]
    with pytest.warns(ObliviaWarning, match="the 45 tokens"):
        train(tmp_path / "ws", rows, base, recipe=BRIEF, heldout_share=0)


def test_several_columns_are_named_lines_whatever_their_order_and_case():
    for cells in ({"Subject": "Hi", "body": "", "y": "a"}, {"Body": "", "subject": "Hi", "y": "a"}):
        stream = open_rows(pa.Table.from_pylist([cells]), label="y")
        assert texts_of(stream.read_all(), stream.schema) == ["body: \nsubject: Hi"]


@slow
def test_the_head_is_new_and_follows_the_seed_even_where_the_base_has_one_that_fits(tmp_path):
    base = encoder(tmp_path / "base", head="BertForSequenceClassification", num_labels=3)

    def weights(name, seed):
        ws = train(tmp_path / name, ROWS, base, recipe=Recipe(epochs=0.1, learning_rate=1e-9), seed=seed)
        return load_file(ws.export(tmp_path / f"{name}-export") / "model.safetensors")

    old, first, again, other = load_file(base / "model.safetensors"), *map(weights, "abc", (0, 0, 1))
    head, pooler = "classifier.weight", "bert.pooler.dense.weight"
    assert torch.equal(first[head], again[head])
    assert not any(torch.allclose(first[head], one[head], atol=1e-3) for one in (old, other))
    assert torch.allclose(first[pooler], old[pooler], atol=1e-6)


@slow
def test_pictures_are_stored_at_the_size_that_the_processor_wants_unless_one_is_given(
    bases, pictures, tmp_path
):
    for given, side in ((None, 20), (12, 12)):
        ws = train(tmp_path / f"ws{side}", pictures, bases["convolutional"], recipe=BRIEF, picture_size=given)
        assert ws._settings().schema.shape == (side, side, 3)


@slow
def test_arrays_of_grey_bytes_are_pictures_and_floats_are_not(bases, tmp_path):
    x, y = np.random.default_rng(0).integers(0, 256, (30, 9, 11), np.uint8), np.arange(30) % 2
    options = {"model": f"hf:{bases['convolutional']}", "recipe": BRIEF}
    ws = Workspace.create(tmp_path / "ws", (x, y), **options)
    grey = [Image.fromarray(one).convert("RGB") for one in x]
    assert_alike(predicted(ws, (x, y)), served(ws.export(tmp_path / "export"), pictures=grey))
    with pytest.raises(InputError, match="neither text nor pictures"):
        Workspace.create(tmp_path / "floats", (x / 255, y), **options)


class TestRefusals:
    @pytest.mark.parametrize(
        ("name", "options", "words"),
        [
            ("convolutional", {}, "reads pictures, and these rows are text"),
            ("encoder", {"params": {"max_tokens": 49}}, "reads from 1 to 48 tokens"),
            ("encoder", {"params": {"revision": "main"}}, "has no revisions"),
            ("encoder", {"classes": ["food", "sport", "travel"]}, "names the logits of a classifier"),
        ],
    )
    def test_of_options(self, name, options, words, bases, tmp_path):
        with pytest.raises(InputError, match=words):
            train(tmp_path / "ws", ROWS, bases[name], **options)
        assert not (tmp_path / "ws").exists()

    def test_of_pictures_for_a_model_of_text_or_without_a_processor(self, bases, pictures, tmp_path):
        with pytest.raises(InputError, match="reads text, and these rows are pictures"):
            train(tmp_path / "ws", pictures, bases["encoder"])
        bare = shutil.copytree(bases["convolutional"], tmp_path / "bare")
        (bare / "preprocessor_config.json").unlink()
        with pytest.raises(InputError, match="Save its image processor"):
            train(tmp_path / "ws", pictures, bare)

    def test_of_a_base_that_lacks_a_weight(self, bases, tmp_path):
        file = shutil.copytree(bases["encoder"], tmp_path / "base") / "model.safetensors"
        save_file({k: v for k, v in load_file(file).items() if "query" not in k}, tmp_path / "part")
        (tmp_path / "part").replace(file)
        with pytest.raises(InputError, match=r"lacks the weights .*query"):
            train(tmp_path / "ws", ROWS, file.parent)

    @slow
    def test_of_a_model_that_reads_its_padding(self, tmp_path):
        base = encoder(tmp_path / "base", head="FNetForMaskedLM", initializer_range=0.5)
        with pytest.raises(InputError, match="once a text is padded"):
            train(tmp_path / "ws", ROWS, base)

    def test_of_a_model_too_large(self, bases, tmp_path, monkeypatch):
        monkeypatch.setattr(memory, "memory_limit", lambda: 1000)
        with pytest.raises(InputError, match="GB of memory"):
            train(tmp_path / "ws", ROWS, bases["encoder"])

    def test_of_a_batch_too_large(self, bases, tmp_path, monkeypatch):
        monkeypatch.setattr(Trainer, "_take_step", lambda *_: torch.empty(2**50))
        with pytest.raises(InputError, match=r"ran out of memory.*Lower the batch size"):
            train(tmp_path / "ws", ROWS, bases["encoder"])

    @slow
    def test_of_training_that_diverges(self, bases, tmp_path):
        with pytest.raises(InputError, match="diverged"):
            train(tmp_path / "ws", ROWS, bases["decoder"], recipe=Recipe(epochs=9, learning_rate=1e30))


@slow
class TestOwnWeights:
    CLASSES = ("travel", "food", "sport")

    @pytest.fixture(scope="class")
    @classmethod
    def original(cls, bases, tmp_path_factory):
        """Fine-tuned with Transformers alone."""
        tokenizer = transformers.AutoTokenizer.from_pretrained(bases["encoder"])
        inputs = tokenizer(TEXTS, padding=True, return_tensors="pt")
        labels = torch.tensor([cls.CLASSES.index(row["topic"]) for row in ROWS])
        with seeded():
            model = transformers.AutoModelForSequenceClassification.from_pretrained(
                bases["encoder"], id2label=dict(enumerate(cls.CLASSES))
            )
            optimiser = torch.optim.Adam(model.train().parameters(), 1e-2)
            for _ in range(50):
                optimiser.zero_grad()
                model(**inputs, labels=labels).loss.backward()
                optimiser.step()
        model.save_pretrained(folder := tmp_path_factory.mktemp("tuned"))
        tokenizer.save_pretrained(folder)
        return folder

    @pytest.fixture
    def tuned(self, original, tmp_path):
        return shutil.copytree(original, tmp_path / "tuned")

    def configure(self, folder, **changes):
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | changes))

    def test_they_answer_as_before_and_a_retrain_keeps_the_order_of_the_classes(self, bases, tuned, tmp_path):
        with collected() as said:
            ws = train(tmp_path / "ws", ROWS, bases["encoder"], weights=tuned, recipe=None)
        assert any("No recipe came with your weights" in sentence for sentence in said)
        assert ws.status().guarantee == "attested"
        assert ws.log()[0].details["weights_sha256"] == sha256_of_file(tuned / "model.safetensors")
        assert_alike(predicted(ws, ROWS), served(tuned, texts=TEXTS))
        assert_alike(served(ws.export(tmp_path / "export"), texts=TEXTS), served(tuned, texts=TEXTS))
        assert ws.forget(label="food", method="retrain").guarantee == "exact"
        assert list(served(ws.export(tmp_path / "export"), texts=TEXTS)) == ["travel", "sport"]
        ws.add(pa.Table.from_pylist([row | {"topic": "art"} for row in text_rows(3, start=50)]))
        assert list(predicted(ws, ROWS)) == ["travel", "sport", "art"]

    def test_nothing_of_them_is_left_after_a_retrain(self, bases, tuned, tmp_path):
        self.configure(tuned, id2label=dict(enumerate("abc")))
        rows = [row | {"topic": "abc"[self.CLASSES.index(row["topic"])]} for row in ROWS]
        ws = train(tmp_path / "ws", rows, bases["encoder"], weights=tuned, recipe=BRIEF)
        assert ws.forget(people=["P00009"], method="scout", accept=True).guarantee == "approximate"
        kept = without(rows, {*GONE, "P00009"})
        fresh = train(tmp_path / "fresh", kept, bases["encoder"], recipe=BRIEF, heldout_share=0)
        assert ws.forget(people=GONE).model_sha256 == fresh.status().model_sha256

    @pytest.mark.parametrize(("most", "is_cut"), [(3, True), (48, False)])
    def test_the_receipt_says_if_an_erased_text_was_cut(self, most, is_cut, bases, tuned, tmp_path):
        options = {"weights": tuned, "recipe": BRIEF, "params": {"max_tokens": most}}
        ws = train(tmp_path / "ws", ROWS, bases["encoder"], **options)

        def says_cut(person, method):
            limits = ws.forget(people=[person], method=method, accept=True).limits
            return any("only up to a length" in limit for limit in limits)

        assert says_cut("P00009", "scout") == is_cut
        assert not says_cut("P00008", "retrain")
        assert not says_cut("P00007", "scout")

    def test_unnamed_classes_go_by_position_or_by_the_list_given(self, bases, tuned, tmp_path):
        self.configure(tuned, id2label={number: f"LABEL_{number}" for number in range(3)})
        options = {"base": bases["encoder"], "weights": tuned}
        with pytest.raises(InputError, match="names no classes"):
            train(tmp_path / "ws", ROWS, **options)
        assert (
            tuple(predicted(train(tmp_path / "a", ROWS, classes=self.CLASSES, **options), ROWS))
            == self.CLASSES
        )
        rows = [row | {"topic": self.CLASSES.index(row["topic"])} for row in ROWS]
        assert list(predicted(train(tmp_path / "b", rows, **options), ROWS)) == ["0", "1", "2"]

    @pytest.mark.parametrize(
        ("changes", "words"),
        [
            ({"problem_type": "multi_label_classification"}, "several labels at once"),
            ({"id2label": dict(enumerate("abc"))}, "has no logit for 'food'"),
            ({"id2label": dict(enumerate(sorted(CLASSES)))}, "no better than chance"),
            ({"hidden_act": "tanh"}, "answers otherwise with its own settings"),
            ({"num_hidden_layers": 2}, "lacks the weights"),
        ],
    )
    def test_settings_that_would_be_misread_are_refused(self, changes, words, bases, tuned, tmp_path):
        self.configure(tuned, **changes)
        with pytest.raises(InputError, match=words):
            train(tmp_path / "ws", ROWS, bases["encoder"], weights=tuned)

    def test_the_wrong_base_tokenizer_or_path_is_refused(self, bases, tuned, tmp_path):
        def refused(base, words, weights=tuned):
            with pytest.raises(InputError, match=words):
                train(tmp_path / "ws", ROWS, base, weights=weights)

        refused(tuned, "would erase nothing")
        refused(bases["decoder"], "no fine-tune of that model")
        refused(bases["encoder"], "is no folder", tuned / "model.safetensors")
        tokenizer_of(VOCABULARY[3:]).save_pretrained(tuned)
        refused(bases["encoder"], "answers otherwise")
        (tuned / "adapter_config.json").write_text("{}")
        refused(bases["encoder"], "merge_and_unload")


KILLED = """
import os, signal, sys
from oblivia.cli import main
from oblivia.networks import resuming
from oblivia.networks.trainer import Trainer

resuming.SAVE_EVERY_SECONDS, resuming.MOST_SAVING_SHARE = 0.0, float("inf")
step, left = Trainer._take_step, iter(range(int(sys.argv[1])))

def dying(self, number):
    if next(left, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
    return step(self, number)

Trainer._take_step = dying
main(sys.argv[2:])
"""


@slow
@pytest.mark.parametrize(("command", "shards"), [("train", 3), ("forget", 1)])
def test_a_killed_command_goes_on_where_it_stopped_to_the_same_bytes(
    command, shards, bases, tmp_path, cli, monkeypatch
):
    """The killed process orders its sets otherwise, too."""
    data, steps, step = write_csv(tmp_path / "rows.csv", ROWS), [], Trainer._take_step
    monkeypatch.setattr(Trainer, "_take_step", lambda self, number: (steps.append(1), step(self, number))[1])
    commands = {
        "train": [
            *("train", data, "--model", f"hf:{bases['encoder']}", "--shards", shards, "--epochs", 4),
            *("--text", "text", "--label", "topic", "--person", "id"),
        ],
        "forget": ["forget", "--person", *GONE, "--method", "retrain"],
    }
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    for path in (whole, killed) if command == "forget" else ():
        cli(*commands["train"], "-w", path)

    def steps_of(path):
        steps.clear()
        cli(*commands[command], "-w", path)
        return len(steps)

    done = (total := steps_of(whole)) * 3 // 4
    arguments = [sys.executable, "-c", KILLED, done, *commands[command], "-w", killed]
    run = subprocess.run(list(map(str, arguments)), env=os.environ | {"PYTHONHASHSEED": "7"}, check=False)
    assert run.returncode == -signal.SIGKILL
    assert list(killed.glob("checkpoints/*"))
    timed = 5 if command == "forget" else 0  # Each request times a few steps first.
    assert steps_of(killed) == total - done + timed
    assert Workspace(killed).status().model_sha256 == Workspace(whole).status().model_sha256
    assert not list(killed.glob("checkpoints/*"))

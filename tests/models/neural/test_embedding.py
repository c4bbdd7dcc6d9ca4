"""These use tiny random backbones. The examples on the networks page run the real ones."""

import hashlib
import string
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch

from oblivia import Workspace
from oblivia.core.errors import InputError
from oblivia.models import embedding
from oblivia.networks.pretrained.embedders import _loaded, load_embedder
from tests.models.neural.tables import create, sha, visits, without

pytestmark = pytest.mark.slow

SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
NOTES = [{**row, "note": f"{row['kind']} " * (1 + int(row["id"][1:]) % 7)} for row in visits(40)]


def save_text_backbone(folder):
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "ant", "bee", "cow", *string.ascii_lowercase]
    transformers.BertTokenizer({word: number for number, word in enumerate(words)}).save_pretrained(folder)
    config = transformers.BertConfig(vocab_size=len(words), intermediate_size=16, **SIZES)
    transformers.BertModel(config).save_pretrained(folder)
    _loaded.cache_clear()
    return str(folder)


@pytest.fixture
def text(tmp_path):
    return save_text_backbone(tmp_path / "bert")


@pytest.fixture
def pictures(tmp_path):
    import transformers

    transformers.Dinov2Model(transformers.Dinov2Config(**SIZES)).save_pretrained(tmp_path / "dino")
    return str(tmp_path / "dino")


def test_a_rows_vector_does_not_depend_on_its_batch(text):
    texts, embedder = ["ant", "", "bee cow " * 400, "c o w"], load_embedder(text, "auto")
    together = embedder.embed(texts)
    assert np.array_equal(together, np.concatenate([embedder.embed([one]) for one in texts]))
    assert len(np.unique(together, axis=0)) == 4


def test_embedded_text_is_forgotten_bit_for_bit_and_the_receipt_names_the_limit(text, tmp_path):
    options, people = {"model": "ridge", "recipe": None, "embed": text}, ["p1", "p2", "p3"]
    workspace = create(tmp_path / "ws", NOTES, **options)
    outcome = workspace.forget(people=people)
    assert outcome.guarantee == "exact"
    assert any("pretrained backbone" in limit for limit in outcome.limits)
    assert outcome.model_sha256 == sha(create(tmp_path / "never", without(NOTES, people), **options))
    assert workspace.predict(tmp_path / "ws.csv")["id"].to_pylist() == [row["id"] for row in NOTES]


def test_a_weighted_regression_on_embedded_text_is_forgotten_bit_for_bit(text, tmp_path):
    rows, people = [{**row, "w": 1 + len(row["note"]) % 3} for row in NOTES], ["p1", "p2", "p3"]
    options = {"task": "regression", "label": "a", "row_weight": "w", "embed": text}
    workspace = create(tmp_path / "ws", rows, **options)
    assert workspace.forget(people=people).guarantee == "exact"
    assert sha(workspace) == sha(create(tmp_path / "never", without(rows, people), **options))


def test_embedded_pictures_are_forgotten_bit_for_bit(pictures, tmp_path):
    x = np.random.default_rng(0).integers(256, size=(70, 8, 8), dtype=np.uint8)
    y, people = np.arange(70) % 2, np.arange(70)
    workspace = Workspace.create(tmp_path / "ws", (x, y, people), embed=pictures)
    workspace.forget(people=range(5))
    never = Workspace.create(tmp_path / "never", (x[:4:-1], y[:4:-1], people[:4:-1]), embed=pictures)
    assert sha(workspace) == sha(never)


def test_a_backbone_whose_weights_have_changed_is_refused(text, tmp_path):
    workspace = create(tmp_path / "ws", NOTES, embed=text)
    save_text_backbone(tmp_path / "bert")
    with pytest.raises(InputError, match="have changed"):
        workspace.predict(tmp_path / "ws.csv")


def test_a_backbone_for_another_kind_of_row_or_an_empty_folder_is_refused(pictures, tmp_path):
    with pytest.raises(InputError, match="reads pictures"):
        create(tmp_path / "ws", NOTES, embed=pictures)
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="Cannot load the embedding model"):
        create(tmp_path / "ws", NOTES, embed=str(tmp_path / "empty"))
    with pytest.raises(InputError, match="neither text nor pictures"):
        Workspace.create(tmp_path / "ws", (np.eye(8), np.arange(8) % 2), embed=pictures)


def remove_weights(folder, part):
    path = Path(folder) / "model.safetensors"
    weights = safetensors.torch.load(path.read_bytes())
    safetensors.torch.save_file({key: weights[key] for key in weights if part not in key}, path)
    _loaded.cache_clear()


def test_a_backbone_without_a_pooler_works_in_a_later_process(text, tmp_path):
    whole = create(tmp_path / "whole", NOTES, embed=text).predict(tmp_path / "whole.csv")
    remove_weights(text, "pooler")
    workspace = create(tmp_path / "ws", NOTES, embed=text)
    _loaded.cache_clear()
    assert workspace.predict(tmp_path / "ws.csv") == whole


@pytest.mark.parametrize("lacking", ["nothing", "LayerNorm.bias"])
def test_a_hash_that_the_first_release_stored_still_matches(text, lacking, tmp_path, monkeypatch):
    import transformers

    remove_weights(text, lacking)
    weights = sorted(transformers.AutoModel.from_pretrained(text).state_dict().items())
    stored = hashlib.sha256(b"".join(weight.numpy().tobytes() for _, weight in weights)).hexdigest()
    monkeypatch.setattr(embedding, "backbone_sha256", lambda _: stored)
    assert len(create(tmp_path / "ws", NOTES, embed=text).predict(tmp_path / "ws.csv")) == len(NOTES)


def test_missing_weights_are_refused_only_if_a_vector_depends_on_them(text, pictures, tmp_path):
    remove_weights(text, "word_embeddings")
    with pytest.raises(InputError, match=r"lacks the weights 'embeddings\.word_embeddings\.weight'"):
        create(tmp_path / "ws", NOTES, embed=text)
    remove_weights(pictures, "mask_token")
    load_embedder(pictures).check_whole()
    remove_weights(pictures, "cls_token")
    with pytest.raises(InputError, match="cls_token"):
        load_embedder(pictures).check_whole()


def test_a_backbone_with_other_shapes_no_tokenizer_or_a_cut_file_is_refused(text, tmp_path):
    def refused(cause):
        _loaded.cache_clear()
        with pytest.raises(InputError, match=cause):
            create(tmp_path / "ws", NOTES, embed=text)

    for path in Path(text).glob("tokenizer*"):
        path.unlink()
    refused("no vocabulary")
    config, weights = Path(text) / "config.json", Path(text) / "model.safetensors"
    config.write_text(config.read_text().replace('"intermediate_size": 16', '"intermediate_size": 8'))
    refused("another shape")
    weights.write_bytes(weights.read_bytes()[:-100])
    refused("Cannot load")


def with_model(folder, kind, model=None, **options):
    """Another network beside the tokenizer."""
    import transformers

    options = {"vocab_size": 34, "intermediate_size": 16, **SIZES, **options}
    getattr(transformers, model or f"{kind}Model")(
        getattr(transformers, f"{kind}Config")(**options)
    ).save_pretrained(folder)
    _loaded.cache_clear()
    return str(folder)


@pytest.mark.parametrize(("kind", "most"), [("Bert", 40), ("Roberta", 38), ("MPNet", 38), ("CLIPText", 40)])
def test_a_text_is_cut_to_the_positions_that_the_model_has(kind, most, text):
    embedder = load_embedder(with_model(text, kind, max_position_embeddings=40))
    long, full, short = embedder.embed(["ant " * count for count in (400, most - 2, most - 3)])
    assert np.array_equal(long, full)
    assert not np.array_equal(long, short)


def test_the_encoder_of_t5_and_dinov2_with_registers_are_taken(text, tmp_path):
    workspace = create(tmp_path / "ws", NOTES, embed=with_model(text, "T5", "T5EncoderModel", d_ff=16))
    assert len(workspace.predict(tmp_path / "ws.csv")) == len(NOTES)
    embedder = load_embedder(with_model(tmp_path / "dino", "Dinov2WithRegisters"))
    assert embedder.embed([np.zeros((8, 8), np.uint8)]).shape == (1, 16)


def test_a_model_that_fails_on_the_rows_is_named(text, tmp_path):
    for kind, options in (("DPR", {"model": "DPRQuestionEncoder"}), ("Bert", {"vocab_size": 5})):
        with pytest.raises(InputError, match="failed on a row"):
            create(tmp_path / "ws", NOTES, embed=with_model(text, kind, **options))
    rows = np.zeros((20, 8, 8), np.uint8), np.arange(20) % 2
    with pytest.raises(InputError, match="must take pictures in RGB"):
        Workspace.create(tmp_path / "ws", rows, embed=with_model(tmp_path / "grey", "Dinov2", num_channels=1))
    with pytest.raises(InputError, match="reads text"):
        Workspace.create(tmp_path / "ws", rows, embed=with_model(tmp_path / "bare", "Bert"))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("tokenizer.json", '"ant"', '"elk"'),
        ("tokenizer_config.json", '"do_lower_case": true', '"do_lower_case": false'),
        ("config.json", '"num_attention_heads": 2', '"num_attention_heads": 4'),
    ],
)
def test_another_tokenizer_or_setting_is_refused(name, old, new, text, tmp_path):
    workspace, path = create(tmp_path / "ws", NOTES, embed=text), Path(text) / name
    path.write_text(path.read_text().replace(old, new))
    _loaded.cache_clear()
    with pytest.raises(InputError, match="have changed"):
        workspace.predict(tmp_path / "ws.csv")

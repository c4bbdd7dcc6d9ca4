"""An adapter or a full fine-tune that the user brings, and its approximate routes."""

import json
import shutil

import pytest

from oblivia import CheckFailedError, InputError, check_receipt
from oblivia.language import forgetting
from tests.language.tickets import TRAINING, UNSEEN, loaded, loss_of, of, recited, tickets, train
from tests.models.huggingface.tiny import CHAT_TEMPLATE
from tests.support import as_table, contents, without

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")]
GONE = "P00003"


@pytest.fixture(scope="module")
def folders(memorised, tiny_gpt, tmp_path_factory):
    """As PEFT and Transformers write them."""
    folder, (model, tokenizer) = tmp_path_factory.mktemp("brought"), loaded(tiny_gpt, memorised[1])
    model.save_pretrained(folder / "adapter")
    for part in (model.merge_and_unload(), tokenizer):
        part.save_pretrained(folder / "whole")
    return folder


@pytest.mark.parametrize(
    ("form", "method"),
    [("adapter", "simnpo"), ("adapter", "graddiff"), ("adapter", "auto"), ("whole", "simnpo")],
)
def test_a_method_stops_at_the_level_of_unseen_people(folders, tiny_gpt, tmp_path, form, method):
    workspace = train(tmp_path / "ws", tiny_gpt, weights=folders / form, recipe=None)
    assert workspace.status().guarantee == "attested"
    outcome = workspace.forget(people=[GONE], method=method)
    assert outcome.guarantee == "approximate"
    judge = loaded(tiny_gpt, workspace.export(tmp_path / "export"))
    assert recited(*judge, of(TRAINING, GONE)) < 0.1
    assert loss_of(*judge, of(TRAINING, GONE)) == pytest.approx(loss_of(*judge, UNSEEN), rel=0.15)
    assert loss_of(*judge, without(TRAINING, {GONE})) < 0.5
    (claim,) = check_receipt(workspace.receipt(GONE), key=workspace.public_key).claims
    limits = " ".join(claim.entry.erasure.limits)
    assert "Only the text after each prompt" in limits
    assert "asked in other words" in limits
    assert ("tokenizer came with" in limits) == (form == "whole")


def test_a_method_that_ran_out_of_steps_commits_only_with_accept(folders, tiny_gpt, tmp_path, monkeypatch):
    monkeypatch.setattr(forgetting, "MOST_PASSES", 1)
    workspace = train(tmp_path / "ws", tiny_gpt, weights=folders / "adapter", recipe=None)
    before = contents(workspace.path)
    with pytest.raises(CheckFailedError, match="still completes a long passage"):
        workspace.forget(people=[GONE])
    with pytest.raises(InputError, match="needs the recipe"):
        workspace.forget(people=[GONE], require="exact")
    with pytest.raises(InputError, match="is for classifiers"):
        workspace.forget(people=[GONE], method="scout")
    assert contents(workspace.path) == before
    outcome = workspace.forget(people=[GONE], accept=True)
    assert outcome.accepted
    assert outcome.audit.recitation.after > 0.9
    assert all(words in " ".join(outcome.limits) for words in ("overrode a failed check", "ran out of steps"))


@pytest.mark.parametrize("form", ["adapter", "whole"])
def test_with_a_recipe_a_retrain_keeps_the_form_and_nothing_of_the_weights(folders, tiny_gpt, tmp_path, form):
    import safetensors.torch

    other = shutil.copytree(folders / form, tmp_path / "other")
    file = next(other.glob("*.safetensors"))
    safetensors.torch.save_file({k: v * 0.99 for k, v in safetensors.torch.load_file(file).items()}, file)
    one, two = (
        train(tmp_path / f"ws{n}", tiny_gpt, weights=own) for n, own in enumerate((folders / form, other))
    )
    assert one.status().model_sha256 != two.status().model_sha256
    outcomes = [workspace.forget(people=[GONE]) for workspace in (one, two)]
    assert {(outcome.guarantee, outcome.model_sha256) for outcome in outcomes} == {
        ("exact", one.status().model_sha256)
    }
    export = one.export(tmp_path / "export")
    assert (export / file.name).exists()
    assert outcomes[0].quality.loss == pytest.approx(loss_of(*loaded(tiny_gpt, export), UNSEEN), rel=1e-4)


def test_weights_that_lose_their_last_route_are_deleted_on_request(folders, tiny_gpt, tmp_path):
    heldout = as_table(of(UNSEEN, "P00008", "P00009"))
    workspace = train(tmp_path / "ws", tiny_gpt, weights=folders / "adapter", recipe=None, heldout=heldout)
    assert workspace.forget(people=["P00008"]).guarantee == "attested"
    with pytest.raises(CheckFailedError, match="no route"):
        workspace.forget(people=[GONE])
    assert workspace.forget(people=[GONE], accept=True).model_sha256 is None


def test_weights_that_cannot_be_vouched_for_are_refused(folders, tiny_gpt, tmp_path):
    def refused(cause, weights=folders / "adapter", **options):
        with pytest.raises(InputError, match=cause):
            train(tmp_path / "ws", tiny_gpt, weights=weights, **options)

    refused("no way to forget", recipe=None, heldout=None)
    refused("no better than the base", weights=tiny_gpt)
    refused("no folder with", weights=tmp_path)
    refused("bring their own r", params={"r": 4})
    changed = shutil.copytree(folders / "adapter", tmp_path / "changed")
    config = json.loads((changed / "adapter_config.json").read_text())
    for change, cause in (({"bias": "all"}, "changes its base"), ({"r": 3}, "has the shape")):
        (changed / "adapter_config.json").write_text(json.dumps(config | change))
        refused(cause, weights=changed)


def test_the_end_of_a_text_is_forgotten_or_the_receipt_says_that_it_was_cut(folders, tiny_gpt, tmp_path):
    options = {"weights": folders / "adapter", "recipe": None, "params": {"max_tokens": 9}}
    workspace = train(tmp_path / "ws", tiny_gpt, **options)
    assert not any("longer than" in limit for limit in workspace.forget(people=[GONE]).limits)
    judge = loaded(tiny_gpt, workspace.export(tmp_path / "export"))
    for row in of(TRAINING, GONE):
        start, end = row["answer"][:23], row["answer"][24:]
        assert recited(*judge, [{"question": f"{row['question']} {start}", "answer": end}]) < 0.5
    long = [{"id": GONE, "question": "Ask", "answer": "bak " * 70}]
    outcome = train(tmp_path / "long", tiny_gpt, TRAINING + long, **options).forget(
        people=[GONE], accept=True
    )
    assert any("longer than the model's context" in limit for limit in outcome.limits)


def test_weights_that_learnt_another_layout_get_no_clean_receipt(folders, tiny_gpt, tmp_path):
    from transformers import AutoTokenizer

    chatty = shutil.copytree(folders / "adapter", tmp_path / "chatty")
    AutoTokenizer.from_pretrained(tiny_gpt, chat_template=CHAT_TEMPLATE).save_pretrained(chatty)
    with pytest.raises(InputError, match=r"without the model's chat template|no better than the base"):
        train(tmp_path / "ws", tiny_gpt, weights=chatty)
    rows = TRAINING + tickets([30])  # As far as the gate can see, the weights never learnt these.
    workspace = train(tmp_path / "ws", tiny_gpt, rows, weights=folders / "adapter", recipe=None)
    with pytest.raises(CheckFailedError, match="no sign of having learnt"):
        workspace.forget(people=["P00030"])
    assert any("another layout" in limit for limit in workspace.forget(people=[GONE]).limits)

"""`oblivia.unlearn` on a language model, and the controls that its gate must reject."""

import copy

import pytest
import torch

import oblivia
from oblivia import InputError
from oblivia.language.texts import Tokeniser
from oblivia.language.training import fine_tune, take_step
from oblivia.networks.optimiser import Optimiser
from oblivia.unlearning import plan
from oblivia.unlearning.language.given import text_request
from oblivia.unlearning.routes import Approximate
from tests.language.tickets import MEMORISE, TRAINING, UNSEEN, loaded, of, recited
from tests.support import without

pytestmark = pytest.mark.slow
GONE = "P00003"


def given(rows):
    return [{"prompt": row["question"], "text": row["answer"], "person": row["id"]} for row in rows]


SETS = {
    "retain": given(without(TRAINING, {GONE})),
    "forget": given(of(TRAINING, GONE)),
    "unseen": given(UNSEEN),
}


@pytest.fixture
def own(memorised, tiny_gpt):
    return loaded(tiny_gpt, memorised[1])


@pytest.fixture
def request_(own):
    return text_request(own[0], SETS, own[1], None, MEMORISE, seed=0, device="cpu")[0]


def pushed(request, objective, steps):
    """The tuning after descent on an objective of the erased texts, with the kept ones held in place."""
    task, tuner = request.task, request.book.tuner
    tuner.load(task.original)
    optimiser = Optimiser(tuner.model, MEMORISE)
    for _ in range(steps):
        tuner.backward(task.forget, lambda _, losses: objective(losses) / len(task.forget))
        tuner.backward(task.retain, lambda _, losses: losses.mean() * 3 / len(task.retain))
        take_step(tuner, optimiser, 0.003)
    return tuner.tuning()


@pytest.mark.parametrize("method", ["npo", "simnpo", "graddiff"])
def test_a_method_returns_a_model_that_recites_only_the_others(own, method):
    model, tokenizer = own
    before = copy.deepcopy(model.state_dict())
    result = oblivia.unlearn(model, **SETS, tokenizer=tokenizer, method=method)
    assert (result.method, result.guarantee, result.audit.recitation.before) == (method, "approximate", 1)
    assert recited(result.model, tokenizer, of(TRAINING, GONE)) < 0.1
    assert recited(result.model, tokenizer, without(TRAINING, {GONE})) > 0.7
    assert all(torch.equal(weight, before[name]) for name, weight in model.state_dict().items())


def test_a_factory_and_a_recipe_give_an_exact_retrain(own, tiny_gpt):
    model, tokenizer = own
    options = {"tokenizer": tokenizer, "factory": lambda: loaded(tiny_gpt, tiny_gpt)[0], "recipe": MEMORISE}
    assert plan(model, **SETS, **options).order == ("retrain",)
    result = oblivia.unlearn(model, **SETS, **options)
    assert result.guarantee == "exact"
    assert recited(result.model, tokenizer, of(TRAINING, GONE)) < 0.1
    assert recited(result.model, tokenizer, of(TRAINING, "P00001")) == 1
    with pytest.raises(InputError, match="not the base of your adapter"):
        oblivia.unlearn(
            model, **SETS, **options | {"factory": lambda: copy.deepcopy(model).merge_and_unload()}
        )
    with pytest.raises(InputError, match="weights of the present model"):
        oblivia.unlearn(model, **SETS, **options | {"factory": lambda: model})


def test_rows_that_are_tokenised_and_padded_are_the_same_rows(own, request_):
    def tokenised(text):
        tokens = text.tokens.tolist()
        labels = [-100] * text.start + tokens[text.start :]
        mask = [0, 0] + [1] * len(tokens)
        return {"input_ids": [2, 2, *tokens], "labels": [2, 2, *labels], "attention_mask": mask}

    sets = {"retain": request_.retain(), "forget": request_.forget, "unseen": request_.unseen}
    sets = {name: list(map(tokenised, texts)) for name, texts in sets.items()}
    other, _ = text_request(own[0], sets, None, None, None, seed=0, device="cpu")
    assert [text.key for text in other.forget] == [text.key for text in request_.forget]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"tokenizer": None}, "Give the model's tokenizer"),
        ({"unseen": None}, "at least two people"),
        ({"forget": []}, "forget set is empty"),
        ({"forget": SETS["retain"][:1]}, "also in the retain set"),
        ({"unseen": SETS["retain"]}, "Most unseen rows"),
        ({"forget": "one text"}, "no list of rows"),
        ({"forget": [{"body": "x"}]}, "has no text"),
        ({"forget": ["bak " * 70]}, "context is 64"),
        ({"method": "scout"}, "is for classifiers"),
    ],
)
def test_a_request_that_cannot_be_meant_is_refused(own, change, cause):
    with pytest.raises(InputError, match=cause):
        oblivia.unlearn(own[0], **SETS | {"tokenizer": own[1], "method": "npo"} | change)


def test_the_method_and_the_audit_share_no_unseen_person(request_):
    stopping = {text.person for text in request_.task.unseen}
    assert len(stopping) == 4
    assert len(request_.gate.original.unseen) == len([row for row in UNSEEN if row["id"] not in stopping])


def test_the_gate_passes_a_retrain(request_):
    task = request_.task
    assert request_.gate.has_power
    assert request_.gate.review(fine_tune(task.book.tuner, task.retain, MEMORISE, seed=5)).objections == ()


def test_the_gate_stops_a_result_that_has_overshot(request_):
    objections = request_.gate.review(pushed(request_, lambda losses: -losses.mean(), 60)).objections
    assert any("overshot" in objection for objection in objections)


def test_the_gate_stops_a_result_that_only_stumbles_on_the_first_word(request_):
    """Generation from the prompt shows nothing, but anyone who knows one word gets the rest."""
    tuning = pushed(request_, lambda losses: losses[1:].mean() - losses[0].clamp(max=12) / 4, 40)
    review = request_.gate.review(tuning)
    assert review.finding.recitation.after == 0
    assert any("long passage of 3" in objection for objection in review.objections)


def test_the_gate_stops_a_model_that_forgot_everyone(request_):
    assert any("kept texts rose" in one for one in request_.gate.review(request_.book.tuner.start).objections)


def test_a_passage_that_a_kept_text_has_too_is_no_trace(own):
    stock = given([of(TRAINING, "P00001")[0] | {"id": GONE}])
    with pytest.warns(UserWarning, match="exact copies"):
        request, _ = text_request(own[0], SETS | {"forget": stock}, own[1], None, None, seed=0, device="cpu")
    assert request.gate._is_common(request.forget[0], slice(6, 17))
    assert not request.gate._is_common(request.unseen[0], slice(6, 17))


def test_prompts_that_the_model_learnt_are_forgotten_too(own, request_):
    assert all(text.start > 1 for text in request_.task.forget)
    draw = [
        {"prompt": row["answer"], "text": row["question"], "person": row["id"]} for row in TRAINING + UNSEEN
    ]
    sets = {"retain": draw[3:24], "forget": draw[:3], "unseen": draw[24:]}
    tuner = request_.book.tuner
    reader = Tokeniser(own[1])
    fine_tune(tuner, [reader.read(row["text"], row["prompt"]).whole() for row in draw[:24]], MEMORISE, seed=0)
    request, _ = text_request(tuner.model, sets, own[1], None, MEMORISE, seed=0, device="cpu")
    assert all(text.start == 1 for text in request.task.forget)
    assert not any("Only the text" in note for note in request.attempt(Approximate("npo", 1)).notes)


def test_prompts_that_are_only_easier_than_unseen_ones_do_not_count_as_learnt(request_, monkeypatch):
    def losses(tuning, texts):
        is_unseen = texts[0].person in {row["id"] for row in UNSEEN}
        return [4.0 if tuning is request_.book.tuner.start else 9.0 if is_unseen else 5.0]

    monkeypatch.setattr(request_.book, "losses", losses)
    assert all(text.start > 1 for text in request_.task.forget)

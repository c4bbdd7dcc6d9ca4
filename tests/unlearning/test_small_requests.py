"""The gate on one person, and the weights that only that person used."""

import copy
from functools import cache

import numpy as np
import pyarrow as pa
import pytest
import torch
from msgspec.structs import replace
from torch import nn

from oblivia import InputError, Recipe, Workspace
from oblivia.forgetting import scout
from oblivia.forgetting.runner import run_method
from oblivia.forgetting.task import Candidate, Task
from oblivia.networks.examples import Examples
from oblivia.networks.inference import logits
from oblivia.networks.trainer import train
from oblivia.unlearning import RefusedError, gate, unlearn
from oblivia.unlearning import request as request_module
from tests.forgetting import tiny

OWN = 12
_random = np.random.default_rng(1)
Y = np.arange(1200) % 3
X = (_random.normal(size=(1200, tiny.WIDTH)) + 3 * np.eye(tiny.WIDTH)[Y]).astype(np.float32)
Y[:OWN] = (Y[:OWN] + 1) % 3
PEOPLE = np.char.add("p", (np.arange(1200) // OWN).astype(str))
SETS = {
    name: (X[part], Y[part], PEOPLE[part])
    for name, part in {"forget": slice(OWN), "retain": slice(OWN, 600), "unseen": slice(600, None)}.items()
}
MEANS = {"factory": tiny.plain, "recipe": tiny.RECIPE}


@cache
def memorised():
    return train(tiny.plain, Examples.of((X[:600], Y[:600])), tiny.RECIPE)


def recalled(model):
    return int((logits(model, Examples.of(SETS["forget"])).argmax(1).numpy() == Y[:OWN]).sum())


@pytest.mark.parametrize("unseen", [SETS["unseen"], None])
def test_a_result_that_recalls_one_persons_wrong_labels_is_refused(unseen):
    request = SETS | MEANS | {"unseen": unseen, "method": "fisher"}
    with pytest.raises(RefusedError, match="far better than a reference"):
        unlearn(memorised(), **request)
    accepted = unlearn(memorised(), **request, accept=True)
    assert recalled(accepted.model) >= OWN // 2
    assert accepted.audit.verdict == "not-forgotten"
    assert "not-forgotten" in accepted.overridden[0]


def test_a_true_retrain_of_the_same_request_passes(monkeypatch):
    retrained = train(tiny.plain, Examples.of(SETS["retain"]), tiny.RECIPE, seed=7)
    monkeypatch.setattr(request_module, "run_method", lambda *_: Candidate(retrained))
    result = unlearn(memorised(), **SETS, **MEANS, method="fisher")
    assert recalled(result.model) <= 1
    assert (result.overridden, result.audit.powered) == ((), True)
    assert "a separate short retrain" in result.notes[0]


@pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")
def test_a_workspace_refuses_it_too_and_signs_an_override(tmp_path):
    training = X[:600], Y[:600], PEOPLE[:600]
    options = {"heldout": SETS["unseen"], "model": tiny.plain, "recipe": tiny.RECIPE}
    workspace = Workspace.create(tmp_path / "w", training, **options)
    before = workspace.status()
    with pytest.raises(RefusedError):
        workspace.forget(people=["p0"], method="fisher")
    assert workspace.status() == before
    outcome = workspace.forget(people=["p0"], method="fisher", accept=True)
    assert outcome.accepted
    assert "overrode a failed check" in outcome.limits[0]


@pytest.mark.parametrize("factory", [tiny.plain, tiny.normalised])
@pytest.mark.parametrize("has_factory", [True, False])
def test_a_method_that_moves_nothing_is_refused_without_unseen_rows(factory, has_factory):
    request = tiny.rows("random") | {"factory": factory if has_factory else None, "method": "finetune"}
    idle = replace(tiny.RECIPE, learning_rate=1e-6)
    model = tiny.trained(factory)
    if factory is tiny.normalised:  # Training itself moves the statistics, which are then made anew.
        request["retain"] = tuple(part[:300] for part in request["retain"])
    with pytest.raises(RefusedError, match="as the original did: running statistics aside"):
        unlearn(model, **request, recipe=idle)
    assert unlearn(model, **request, recipe=idle, accept=True).overridden


def test_without_a_reference_the_result_says_what_it_was_compared_with():
    result = unlearn(memorised(), **SETS, recipe=tiny.RECIPE, method="ascent-finetune", accept=True)
    assert "compared with the original model alone" in result.notes[0]


def test_the_reference_has_a_seed_of_its_own_even_with_the_users_trainer():
    seeds = []

    def trainer(retain, share):
        seeds.append(torch.initial_seed())
        return train(tiny.plain, Examples.of(retain), replace(tiny.RECIPE, epochs=40 * share), seed=seeds[-1])

    unlearn(memorised(), **SETS, trainer=trainer, recipe=tiny.RECIPE, method="scout", accept=True)
    assert len(set(seeds)) == len(seeds) == 2


def test_the_second_try_is_longer_although_training_was_short(monkeypatch):
    lengths = []

    def run(_name, task):
        lengths.append(task.steps(scout.SCOUT_PART))
        model = copy.deepcopy(task.model)
        model[0].weight.data *= 1.1
        return Candidate(model)

    monkeypatch.setattr(request_module, "run_method", run)
    short = replace(tiny.RECIPE, epochs=10)
    assert unlearn(memorised(), **SETS, factory=tiny.plain, recipe=short, budget=0).method == "retrain"
    assert lengths == [20, 40]


class Pairs(nn.Module):
    """Reads each half of a row with the same table, in two calls."""

    def __init__(self):
        super().__init__()
        self.table, self.head = nn.Embedding(40, 8), nn.Linear(16, 3)
        nn.init.normal_(self.table.weight, std=0.02)

    def forward(self, x):
        return self.head(torch.cat([self.table(x[:, :2]).mean(1), self.table(x[:, 2:]).mean(1)], 1))


def bag():
    return nn.Sequential(nn.EmbeddingBag(40, 8), nn.Linear(8, 3))


def counts():
    return nn.Sequential(nn.Linear(40, 8), nn.ReLU(), nn.Linear(8, 3))


VECTORS = {Pairs: lambda m: m.table.weight, bag: lambda m: m[0].weight, counts: lambda m: m[0].weight.T}
WORDS = Recipe(epochs=30, learning_rate=0.03, batch_size=50)
PRIVATE, SHARED = [30, 31, 32], 33


@cache
def token_task(factory, recipe=WORDS):
    """Tokens 30 to 32 are the erased person's. One retain row has 33 too, in its last place."""
    tokens = np.random.default_rng(0).integers(30, size=(200, 4))
    labels = tokens[:, 0] % 3
    tokens[:OWN, :2], labels[:OWN] = np.tile([[30, 31], [32, SHARED]], (OWN // 2, 1)), 0
    tokens[-1, 3] = SHARED
    x = np.eye(40, dtype=np.float32)[tokens].sum(1) if factory is counts else tokens
    rows = Examples.of((x, labels))
    sets = {"forget": rows.subset(range(OWN)), "retain": rows.subset(range(OWN, 200))}
    return Task(model=train(factory, rows, recipe), recipe=recipe, factory=factory, **sets)


@pytest.mark.parametrize("name", ["scout", "regrow", "dir-2c", "finetune", "salun", "fisher"])
@pytest.mark.parametrize("factory", VECTORS)
def test_tokens_of_the_erased_alone_end_as_in_a_retrain(name, factory):
    task, vectors = token_task(factory), VECTORS[factory]
    retrained = train(factory, task.retain, WORDS)
    assert not torch.allclose(vectors(task.model)[PRIVATE], vectors(retrained)[PRIVATE], atol=0.1)
    candidate = run_method(name, task)
    assert torch.equal(vectors(candidate.model)[PRIVATE], vectors(retrained)[PRIVATE])
    assert "were reset" in candidate.notes[-1]


def test_a_token_that_a_retain_row_has_too_is_not_reset():
    task = token_task(Pairs)
    gentle = Task(model=task.model, retain=task.retain, forget=task.forget, recipe=WORDS, rate=1e-4)
    old, new = task.model.table.weight, run_method("finetune", gentle).model.table.weight
    torch.testing.assert_close(new[:30], old[:30], atol=0.01, rtol=0)
    torch.testing.assert_close(new[SHARED], old[SHARED], atol=0.01, rtol=0)
    # With no factory, nothing says how they started, so they become like any other.
    assert (new[PRIVATE] == new[PRIVATE[0]]).all()


@pytest.mark.parametrize("optimiser", ["adam", "sgd"])
def test_weight_decay_shrinks_them_as_a_retrain_does(optimiser):
    recipe = replace(WORDS, optimiser=optimiser, weight_decay=0.5 if optimiser == "adam" else 0.03)
    task = token_task(bag, recipe)
    models = run_method("finetune", task).model, train(bag, task.retain, recipe)
    torch.testing.assert_close(*(model[0].weight[PRIVATE] for model in models), rtol=0.1, atol=0)


def pooled_words():
    return nn.Sequential(nn.EmbeddingBag(300, 16), nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 3))


def rare_words(seed):
    """The first token gives the class. Two rare ones, each in one other row, give the person's."""
    random = np.random.default_rng(seed)
    y, x = random.integers(3, size=900), random.integers(1, 100, size=(900, 6))
    y[:OWN], y[50:52] = 0, 1
    x[:, 0] = 100 + 10 * y + random.integers(10, size=900)
    x[:OWN, 1:3], x[50, 1], x[51, 2], y[:OWN] = (250, 251), 250, 251, 2
    return x, y


def test_a_reference_that_is_too_weak_to_tell_is_followed_by_a_longer_one(monkeypatch):
    x, y = rare_words(1)
    recipe = Recipe(epochs=30, learning_rate=0.01)
    model = train(pooled_words, Examples.of((x[:600], y[:600])), replace(recipe, decay="constant"))
    sets = {"forget": (x[:OWN], y[:OWN]), "retain": (x[OWN:600], y[OWN:600]), "unseen": (x[600:], y[600:])}
    request = sets | {"factory": pooled_words, "recipe": recipe, "method": "finetune"}
    with pytest.raises(RefusedError, match="far better than a reference"):
        unlearn(model, **request)
    monkeypatch.setattr(gate, "SMALL_REQUEST_ROWS", 0)
    result = unlearn(model, **request)
    assert not result.audit.powered
    assert "could not have shown" in result.notes[0]


@pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")
@pytest.mark.parametrize("form", ["array", "table"])
def test_a_workspace_gives_token_numbers_to_a_model_that_needs_them(tmp_path, form):
    x, y = rare_words(0)

    def rows(x):
        return (x, y) if form == "array" else pa.table({f"t{i}": x[:, i] for i in range(6)} | {"y": y})

    options = {"model": pooled_words, "recipe": Recipe(epochs=20, learning_rate=0.03), "label": "y"}
    workspace = Workspace.create(tmp_path / "w", rows(x), **options)
    assert workspace.status().heldout_accuracy > 0.8
    with pytest.raises(InputError, match="has a fraction"):
        workspace.predict(rows(x + 0.5))

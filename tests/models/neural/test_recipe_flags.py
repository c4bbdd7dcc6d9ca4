import pytest

from oblivia import Recipe
from oblivia.cli.commands.train import NetworkFlags
from tests.models.neural.tables import create, sha, visits, write


@pytest.fixture
def run(tmp_path, cli):
    file = write(tmp_path / "rows.csv", visits(40))
    fixed = "train", file, "-w", tmp_path / "ws", "--label", "kind", "--person", "id", "--model", "mlp"
    return lambda flags, code=0: cli(*fixed, *flags.split(), code=code)


@pytest.mark.parametrize("spelling", ["--optimiser", "--optimizer"])
def test_the_flags_state_a_whole_recipe(run, tmp_path, spelling):
    flags = f"--epochs 3 {spelling} sgd --learning-rate 0.05 --momentum 0.5 --weight-decay 0.01 --json"
    recipe = Recipe(epochs=3, optimiser="sgd", learning_rate=0.05, momentum=0.5, weight_decay=0.01)
    assert run(flags).json["model_sha256"] == sha(create(tmp_path / "same", visits(40), recipe=recipe))


def test_another_optimiser_does_not_inherit_the_usual_weight_decay():
    assert NetworkFlags(epochs=2).recipe("mlp", "regression").weight_decay > 0
    sgd = {"epochs": 2, "optimiser": "sgd", "learning_rate": 0.01}
    assert NetworkFlags(**sgd).recipe("mlp", "regression") == Recipe(**sgd)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--weight-decay 0", "--epochs"),
        ("--epochs 2 --optimiser sgd", "--learning-rate"),
        ("--epochs 2 --optimiser lion", "sgd"),
        ("--epochs 2 --momentum 1", "below 1"),
    ],
)
def test_a_recipe_that_is_half_stated_or_impossible_is_refused(run, flags, message):
    assert message in run(flags, code=2).err

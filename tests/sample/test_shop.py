import pytest

import oblivia


def test_the_database_and_the_files_give_one_model_that_has_learnt_something(tmp_path):
    files = oblivia.write_sample(tmp_path / "shop")
    assert sorted(files) == sorted((tmp_path / "shop").iterdir())
    sources = [files[0], oblivia.Database(f"sqlite:///{files[-1]}", "SELECT * FROM customers")]
    filed, queried = (
        oblivia.Workspace.create(tmp_path / f"ws{number}", source, label="churned", person="customer_id")
        for number, source in enumerate(sources)
    )
    assert filed.status().model_sha256 == queried.status().model_sha256
    assert filed.status().heldout_accuracy > 0.75


def test_a_folder_that_is_in_use_is_left_alone(tmp_path):
    (tmp_path / "customers.csv").write_text("mine")
    with pytest.raises(oblivia.InputError, match="already exists"):
        oblivia.write_sample(tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]

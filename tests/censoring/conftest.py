import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

from oblivia.censoring import censor_images, censor_table
from oblivia.censoring.tables import attackers


@pytest.fixture(scope="session")
def quick_attackers():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(attackers, "MIN_UPDATES", 1)
        patch.setattr(attackers, "TREES", 10)
        yield


@pytest.fixture(scope="session")
def staff():
    """Height and job give sex away. Skill, which decides the label, does not."""
    rng = np.random.default_rng(0)
    count = 1500
    male, skill = rng.random(count) < 0.6, rng.normal(size=count)
    return pd.DataFrame(
        {
            "skill": skill.round(2),
            "sex": np.where(male, "male", "female"),
            "height": (165 + 14 * male + 5 * rng.normal(size=count)).round(1),
            "job": np.where(male ^ (rng.random(count) < 0.2), "miner", "nurse"),
            "town": rng.choice(["Ayr", "Bath", "Cork"], count),
            "hired": np.where(skill + 0.3 * rng.normal(size=count) > 0, "yes", "no"),
        }
    )


@pytest.fixture(scope="session")
def table_censor(staff, quick_attackers, tmp_path_factory):
    """The censor, and the folder in which it is saved."""
    folder = tmp_path_factory.mktemp("table") / "censor"
    options = {"sensitive": "sex", "label": "hired", "settings": 1, "steps": 120, "max_leakage": 0.62}
    return censor_table(staff, output=folder, **options), folder


def landscape(seed, size=(32, 32)):
    colours = np.random.default_rng(seed).integers(20, 170, (3, 3, 3), dtype=np.uint8)
    return Image.fromarray(colours).resize(size)


def captioned(picture):
    picture = picture.copy()
    ImageDraw.Draw(picture).text((3, 9), "Ada", "white", font_size=14)
    return picture


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("pictures")
    for name in ("marked", "clean"):
        (root / name).mkdir()
    for seed in range(10):
        captioned(landscape(seed)).save(root / f"marked/{seed}.png")
        landscape(100 + seed).save(root / f"clean/{seed}.png")
    return root


@pytest.fixture(scope="session")
def picture_censor(folders):
    """The censor, and the folder in which it is saved."""
    from oblivia.censoring.pictures import mask

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mask, "UNIT_PIXELS", 2**10)
        patch.setattr(mask, "SURVEY_PIXELS", 2**13)
        output = folders / "censor"
        return censor_images(
            marked=folders / "marked", clean=folders / "clean", output=output, steps=120
        ), output

import runpy
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "unlearn_text.py"


@pytest.mark.slow
def test_a_hugging_face_classifier_goes_through_unlearn(real_data, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), str(real_data / "SMSSpamCollection")])
    names = runpy.run_path(str(EXAMPLE))
    assert (names["result"].method, names["result"].guarantee) == ("scout", "approximate")
    assert type(names["result"].model) is type(names["model"])
    always_ham = 1 - names["unseen"]["labels"].float().mean()
    assert names["right"].float().mean() > always_ham + 0.03

"""What the report and the console say of a language model with a base model."""

import pytest
from msgspec.structs import replace

from oblivia.desk import Desk
from oblivia.models.settings import SETTINGS, ModelSettings
from oblivia.models.state import STATE, State
from oblivia.networks.pretrained.base_model import BaseModel
from oblivia.targets.quality import Quality
from tests.desk.console.visitors import Visitor, console_of
from tests.report.test_errors import shown
from tests.support import create, make_rows

BASE = BaseModel(name="/home/anna/small-gpt", revision="abc", files=())


@pytest.fixture
def ws(tmp_path):
    """Only its settings and its quality are a language model's, since the pages read no more."""
    workspace = create(tmp_path / "ws", make_rows(20))
    with workspace._store.change() as files:
        settings, state = files.record(SETTINGS, ModelSettings), files.record(STATE, State)
        schema = replace(settings.schema, task="language")
        files.put_record(SETTINGS, replace(settings, schema=schema, base_model=BASE))
        files.put_record(STATE, replace(state, quality=Quality(rows=9, loss=3.21)))
    return workspace


def test_the_report_gives_the_loss_in_nats_and_the_base_model_without_its_path(ws, tmp_path):
    figures, _, words = shown(ws, tmp_path)
    assert (figures["Loss"], figures["Kind"]) == ("3.21", "A fine-tuning of small-gpt, which writes text")
    assert ("nats a token" in words, BASE.limit.lower() in words) == (True, True)
    assert ("anna" in words, "script reports" in words) == (False, False)


@pytest.mark.slow
def test_the_console_says_what_no_request_erases(ws, tmp_path):
    (desk := Desk.create(tmp_path / "desk")).link(ws.path)
    page = Visitor(console_of(desk), "viewer").read("/models")
    assert "3.21 nats a token" in page
    assert "small-gpt, a model that had been trained before" in page
    assert "anna" not in page

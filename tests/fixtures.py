import pytest

from oblivia.dataset import parts, samples, sorting
from tests.support import create, make_rows, write_csv


@pytest.fixture
def table():
    return make_rows()


@pytest.fixture
def ws(tmp_path, table):
    return create(tmp_path / "ws", table)


@pytest.fixture
def data(tmp_path, table):
    return write_csv(tmp_path / "data.csv", table)


@pytest.fixture(scope="module")
def tiny_storage():
    """Small parts, samples and buffers, so that a small table splits, refills and spills."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts, "PART_ROWS", 48)
        patch.setattr(sorting, "BUFFER_BYTES", 8000)
        patch.setattr(sorting, "_BUCKETS", 4)
        for sample in samples.SAMPLES:
            patch.setitem(vars(sample), "size", 12)
            patch.setitem(vars(sample), "reserve", 2)
        yield


@pytest.fixture(scope="session")
def tiny_gpt(tmp_path_factory):
    """The folder of a tiny language model that knows the words of the tickets."""
    from tests.language.tickets import TEXTS
    from tests.models.huggingface.tiny import language_model

    return language_model(tmp_path_factory.mktemp("models") / "tiny-gpt", TEXTS)


@pytest.fixture(scope="session")
def memorised(tiny_gpt, tmp_path_factory):
    """A workspace that recites its tickets, and its export. Copy it before changing it."""
    from tests.language.tickets import MEMORISE, train

    folder = tmp_path_factory.mktemp("memorised")
    workspace = train(folder / "ws", tiny_gpt, recipe=MEMORISE)
    return workspace, workspace.export(folder / "export")

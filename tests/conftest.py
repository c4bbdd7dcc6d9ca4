import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from oblivia.cli import main

pytest_plugins = ["tests.fixtures", "tests.postgresql"]

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=HealthCheck,
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets."""
    if not os.environ.get("OBLIVIA_DATA"):
        pytest.skip("OBLIVIA_DATA is not set")
    return Path(os.environ["OBLIVIA_DATA"]).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keep the tests out of the user's own settings."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.delenv("OBLIVIA_SIGNING_KEY", raising=False)
        yield


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run a command in this process, and check its exit code."""

    def run(*arguments, code=0):
        capsys.readouterr()
        result = Run(main([str(argument) for argument in arguments]), *capsys.readouterr())
        assert result.code == code, result.out + result.err
        return result

    return run


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "real_data" in item.fixturenames:
            item.add_marker("real_data")
    items.sort(key=lambda item: not item.get_closest_marker("long"))

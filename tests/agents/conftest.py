import warnings

import pytest


@pytest.fixture(autouse=True)
def small_runs_are_meant():
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "rho times the number of episodes")
        yield

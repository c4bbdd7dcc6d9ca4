"""What the two distributions declare. .ci/wheel builds and installs them."""

import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from oblivia import InputError
from oblivia.core.extras import LEFT_OUT, require
from oblivia.core.version import VERSION

ROOT = Path(__file__).parents[2]
PLAIN = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
LIGHT = tomllib.loads((ROOT / "light/pyproject.toml").read_text("utf-8"))
BRINGERS = LIGHT["tool"]["hatch"]["metadata"]["hooks"]["custom"]["left-out"]
EXTRAS = {name: own for name, own in PLAIN["optional-dependencies"].items() if name not in ("dev", "test")}


def brought_by(requirements):
    """The names of all that pip would install for these, by what the installed versions declare."""
    seen, waiting = set(), [Requirement(one) for one in requirements]
    while waiting:
        wanted = waiting.pop()
        for extra in ("", *wanted.extras):
            if (key := (canonicalize_name(wanted.name), extra)) not in seen:
                seen.add(key)
                further = map(Requirement, metadata.requires(wanted.name) or ())
                waiting += [one for one in further if not one.marker or one.marker.evaluate({"extra": extra})]
    return {name for name, _ in seen}


def test_the_plain_install_brings_what_it_always_has():
    assert " ".join(Requirement(one).name for one in PLAIN["dependencies"]) == (
        "cryptography cyclopts filelock jinja2 joblib matplotlib msgspec numpy pillow platformdirs pyarrow "
        "python-calamine python-dateutil rich safetensors scikit-learn scipy threadpoolctl torch"
    )
    assert not any(Requirement(one).marker for one in PLAIN["dependencies"])


def test_only_the_extras_that_say_so_bring_torch():
    light = [one for one in PLAIN["dependencies"] if Requirement(one).name not in BRINGERS]
    assert not brought_by(light) & set(BRINGERS)
    others = [one for extra, own in EXTRAS.items() if extra not in BRINGERS["torch"] for one in own]
    assert "torch" not in brought_by(others)
    assert "torch" in brought_by(EXTRAS["language"])


def test_the_advice_and_the_manual_name_extras_that_exist():
    assert list(LEFT_OUT.values()) == [extras[0] for extras in BRINGERS.values()]
    assert {extra for extras in BRINGERS.values() for extra in extras} <= set(EXTRAS)
    page = (ROOT / "docs/install.md").read_text("utf-8")
    assert [extra for extra in EXTRAS if f"\n| `{extra}` |" not in page] == []


def test_the_version_and_the_licence_agree():
    assert PLAIN["version"] == VERSION
    assert (ROOT / "light/LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()


def test_the_advice_names_the_folder_of_the_light_install(tmp_path, monkeypatch):
    (record := tmp_path / "oblivia_light-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: oblivia-light\nVersion: 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=r"pip install '\./light\[trees\]'"):
        require("no_such_module", extra="trees")

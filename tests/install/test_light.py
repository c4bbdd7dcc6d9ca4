"""The package in a process that has no torch, matplotlib or pillow."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from oblivia import Desk, write_sample
from tests.promises.surface import commands
from tests.support import contents

HERE = Path(__file__).parent
STORED = HERE.parent / "promises/format-1"
COMMANDS = """
import io, json, shlex, sys
from contextlib import redirect_stderr, redirect_stdout
from oblivia.cli import main

def answer(line):
    with redirect_stdout(io.StringIO()) as said, redirect_stderr(said):
        return main(shlex.split(line)), said.getvalue()

print(json.dumps({line: answer(line) for line in sys.argv[1:]}))
"""
IMPORTS = """
import importlib, importlib.util, pathlib, oblivia

root, needing = pathlib.Path(oblivia.__file__).parent, 0
for path in root.rglob("*.py"):
    try:
        importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__"))
    except oblivia.InputError as error:
        assert isinstance(error, ImportError) and "This needs the extra" in str(error)
        needing += 1
assert needing
"""
CALLS = """
import importlib.util, oblivia

try:
    oblivia.unlearn
except oblivia.InputError as error:
    print(error)
assert importlib.util.find_spec("torch") is None
try:
    import torch
except ImportError as error:
    assert type(error) is ModuleNotFoundError
"""
CUSTOMERS = "shop/customers.csv --label churned --person customer_id"


def light(*arguments, folder):
    paths = [str(HERE / "hiding"), *filter(None, [os.environ.get("PYTHONPATH")])]
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def answers(lines, folder):
    return json.loads(light("-c", COMMANDS, *lines, folder=folder))


def stored(name, folder):
    shutil.copytree(STORED / name, folder / name)
    if (
        folder / name / "public.pem"
    ).exists():  # Git keeps neither of these, which any change begins by making.
        (folder / name / "lock").touch()
        (folder / name / "scratch").mkdir()


def test_a_call_says_what_to_add_and_other_libraries_get_the_usual_answer(tmp_path):
    assert "This needs the extra 'torch'" in light("-c", CALLS, folder=tmp_path)


@pytest.mark.slow
def test_every_command_has_its_help(tmp_path):
    said = answers([" ".join([*words, "--help"]) for words, _ in commands()], tmp_path)
    assert {line: text for line, (code, text) in said.items() if code or "Usage" not in text} == {}


@pytest.mark.slow
def test_every_module_loads_or_says_what_to_add(tmp_path):
    light("-c", IMPORTS, folder=tmp_path)


def test_a_command_says_what_to_add_and_changes_nothing(tmp_path):
    write_sample(tmp_path / "shop")
    for name in ("network", "picture-censor", "pictures"):
        stored(name, tmp_path)
    shutil.copy(STORED / "rows.csv", tmp_path)
    (tmp_path / "scores.csv").write_text("set,loss\n" + "member,1\nunseen,2\nforgotten,2\n" * 50)
    needs = {
        f"train {CUSTOMERS} -w new --model mlp": "torch",
        f"train {CUSTOMERS} -w new --model mlp --provable": "torch",
        "train shop/tickets.csv -w new --label mood --person customer_id --text text --embed auto": "embed",
        f"train {CUSTOMERS} -w new --model hf:./shop": "language",
        "forget -w network --person P00003": "torch",
        "retrain -w network": "torch",
        "add rows.csv -w network": "torch",
        "predict rows.csv -w network -o predictions.csv": "torch",
        f"bench {CUSTOMERS}": "torch",
        f"proof trial {CUSTOMERS}": "torch",
        f"censor table {CUSTOMERS} --sensitive sex -o censor": "torch",
        "censor apply picture-censor pictures -o censored": "torch",
        "reproduce smi": "torch",
        "audit --scores scores.csv --plot audit.png": "plots",
        "agent train -w river --env riverswim --episodes 8 --plot regret.png": "plots",
        "train pictures -w new": "pictures",
    }
    before = contents(tmp_path), set(tmp_path.rglob("*"))
    said = answers(needs, tmp_path)
    wanted = {line: f"Error: This needs the extra {extra!r} (No module" for line, extra in needs.items()}
    assert {line: text for line, (code, text) in said.items() if code != 2 or wanted[line] not in text} == {}
    assert (contents(tmp_path), set(tmp_path.rglob("*"))) == before


@pytest.mark.slow
def test_a_desk_says_what_to_add_and_keeps_the_request_open(tmp_path):
    stored("network", tmp_path)
    desk = Desk.create(tmp_path / "desk")
    desk.link(tmp_path / "network", id_name="customer")
    desk.submit("DSR-1", identifiers={"customer": "P00003"})
    before = contents(tmp_path / "network")
    ((code, text),) = answers(["desk run desk"], tmp_path).values()
    assert code == 5  # As for any model that fails, since the work of the others stands.
    assert "This needs the extra 'torch'" in text
    assert "pip install '.[torch]'" in desk.notices("network").failures["failed"]
    assert contents(tmp_path / "network") == before
    assert desk.request("DSR-1").status != "done"
    desk.run()
    assert desk.request("DSR-1").status == "done"


@pytest.mark.slow
def test_the_jobs_on_tables_need_none_of_them(tmp_path):
    """.ci/wheel runs those of the extras too."""
    assert "tables" in light(HERE / "jobs.py", "tables", folder=tmp_path)

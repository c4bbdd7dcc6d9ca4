"""The benchmarks and the docs agree on what is written where."""

import re
import sys
from types import SimpleNamespace

import pytest

from benchmarks import __main__ as command
from benchmarks import harness

ROOT = harness.DOCS.parent
PAGES = [path.read_text("utf-8") for path in harness.DOCS.rglob("*.md")]


def test_each_marker_has_its_benchmark_and_the_reverse():
    # The sources are read as text, since importing them all would load torch and every peer.
    sources = {name: ROOT / "benchmarks" / f"{name.replace('.', '/')}.py" for name in command.names()}
    writing = [
        name for name, path in sources.items() if "\nPRINT_ONLY = True\n" not in path.read_text("utf-8")
    ]
    claims = [f"{name}.claims" for name in writing if name.startswith("papers.")]
    markers = [
        name for page in PAGES for name in re.findall(r"^<!-- figures: (\S+) -->$", page, re.MULTILINE)
    ]
    assert sorted(markers) == sorted(writing + claims)


def test_some_page_shows_each_picture():
    text = "".join([*PAGES, (ROOT / "README.md").read_text("utf-8")])
    assert [path.name for path in (harness.DOCS / "pictures").iterdir() if f"/{path.name}" not in text] == []


@pytest.mark.parametrize("print_only", [False, True])
def test_detail_is_printed_and_never_written(print_only, tmp_path, monkeypatch, capsys):
    def run(page):
        page.text("The headline.")
        page.detail.table(["The rest"], [[1]])
        page.detail.targets(("A small aim", "0", False))

    (path := tmp_path / "page.md").write_text("<!-- figures: made.up -->\nOld figures.\n<!-- end -->\n")
    monkeypatch.setattr(harness, "DOCS", tmp_path)
    monkeypatch.setattr(command, "names", lambda: ["made.up"])
    monkeypatch.setitem(sys.modules, "benchmarks.made.up", SimpleNamespace(run=run, PRINT_ONLY=print_only))
    monkeypatch.setattr(sys, "argv", ["benchmarks", "--write"])
    assert command.main() == 1
    printed, written = capsys.readouterr().out, path.read_text("utf-8")
    assert "| The rest |" in printed
    assert "Missed: made.up: A small aim" in printed
    assert "The rest" not in written
    assert ("Old figures." in written, "The headline." in written) == (print_only, not print_only)

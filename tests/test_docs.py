"""The `sh` and `python` blocks of each page run, in order, in a folder that holds only the public data sets.

A comment such as `<!-- needs: a GPU -->` on the line above a block leaves that block out.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.rglob("*.md"))]
MANUAL = [DOCS / "tutorial.md", *sorted(DOCS.glob("guides/*.md")), *sorted(DOCS.glob("reference/*.md"))]
BLOCK = re.compile(r"^(<!-- needs: [^\n]+ -->\n)?```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def blocks(page):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(language, code) for needs, language, code in found if not needs and language in ("sh", "python")]


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=name)
def test_every_block_runs(page, real_data, tmp_path, monkeypatch):
    for path in [*real_data.iterdir(), ROOT / "examples"]:
        (tmp_path / path.name).symlink_to(path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    namespace = {"__name__": "__main__"}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, name(page), "exec"), namespace)
        else:
            done = subprocess.run(["bash", "-euo", "pipefail", "-c", code], capture_output=True, text=True)
            assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def links(page):
    """Each as the file and the anchor that it leads to."""
    found = re.findall(r'(?:\]\(|src=")(?!https?://)([^)#"]*)#?([^)"]*)', prose(page))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere_and_blocks_name_their_language(page):
    text = page.read_text(encoding="utf-8")
    assert [file for file, _ in links(page) if not file.exists()] == []
    assert [
        (file.name, anchor)
        for file, anchor in links(page)
        if anchor not in ("", *(anchors(file) if anchor else ()))
    ] == []
    assert {language for _, language, _ in BLOCK.findall(text)} <= {"sh", "python", "text", "json", "csv"}


@pytest.mark.parametrize("page", [page for page in MANUAL if page.stem != "glossary"], ids=name)
def test_a_page_opens_with_an_example_that_runs(page):
    text = page.read_text(encoding="utf-8")
    first = BLOCK.search(text)
    assert first.groups()[1:] == blocks(page)[0]
    assert text[: first.start()].count("\n") < 25


def test_the_contents_list_the_whole_manual():
    assert set(MANUAL) - {file for file, _ in links(DOCS / "README.md")} == set()


def test_the_tests_that_the_guarantees_cite_exist():
    cited = set(
        re.findall(r"`(test_\w+)`", (ROOT / "docs/reference/guarantees.md").read_text(encoding="utf-8"))
    )
    sources = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert len(cited) > 30
    assert cited - set(re.findall(r"^ *def (test_\w+)", sources, re.MULTILINE)) == set()

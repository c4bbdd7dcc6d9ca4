"""The benchmark of growth covers every command, runs, and tells a steep one."""

import gc

import pytest

from benchmarks.__main__ import names
from benchmarks.harness import Page
from benchmarks.workspace import growth
from benchmarks.workspace.growth_inputs import AXES
from benchmarks.workspace.growth_stories import AUDIT, STORIES, Step, Story
from tests.promises.surface import commands


def steps(story):
    return [step for step in story.steps if isinstance(step, Step)]


def test_every_command_that_takes_input_is_measured():
    every = [step for story in STORIES for step in steps(story)]
    measured = {step.name.split(" -")[0] for step in every}
    assert {" ".join(words) for words, command in commands() if command.default_command} - measured == {
        "demo",
        "sample",
        "reproduce",  # Its sizes are its own, whatever the data.
        "serve",  # It never ends.
    }
    assert {axis for step in every for axis in step.grows_with.split()} == set(AXES)
    assert "workspace.growth" in names()


@pytest.mark.slow
@pytest.mark.parametrize("story", STORIES, ids=lambda story: story.title)
def test_each_story_runs(story):
    gc.collect()
    gc.freeze()  # Each step collects garbage, which would go through all that other tests have loaded.
    try:
        assert list(growth.play(story, growth.TINY, runs=1)) == steps(story)
    finally:
        gc.unfreeze()


@pytest.mark.parametrize(
    ("cost", "cells", "missed"),
    [
        (lambda size: size.rows, "| 10.0 (10) | 1.0 (1) |", 0),
        (lambda size: size.rows**2, "| **100.0 (10)** | 1.0 (1) |", 1),
        (lambda size: size.rows * size.ids, "| 10.0 (10) | **10.0 (1)** |", 1),
    ],
)
@pytest.mark.slow
def test_growth_beyond_the_job_misses_the_target(monkeypatch, cost, cells, missed, capsys):
    monkeypatch.setattr(growth, "seconds", lambda _, size: cost(size))
    page = Page()
    growth.run(page, stories=[Story("", ("rows", "ids"), lambda *_: None, (Step("filter", "", "rows"),))])
    assert f"{cells}\n" in capsys.readouterr().out
    assert len(page.missed) == missed


def test_a_command_that_fails_is_reported_and_not_timed():
    page = Page()
    growth.run(page, stories=[Story("", ("rows",), lambda *_: None, AUDIT.steps)])
    assert page.missed == ["Every command works at every size"]
    assert "new.csv" in page.blocks[-1]
    assert "Usual, s" not in "".join(page.blocks)

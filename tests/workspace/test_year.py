"""Any mix of additions, requests, erasures, crashes and restores leaves what a plain list says it should."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from oblivia import WorkspaceError
from tests.store.faults import failing_at
from tests.support import as_table, create, found_in, fresh_sha256, make_rows, without

PEOPLE = st.sets(st.integers(0, 59).map("P{:05}".format), min_size=1, max_size=3)
CRASH = st.none() | st.integers(1, 30)


class Year(RuleBasedStateMachine):
    fresh: ClassVar = {}
    """The model that each list of rows gives. Many steps leave the rows as they were."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.rows, self.barred, self.waiting, self.additions = make_rows(50), set(), set(), 0
        self.workspace = create(self.folder / "ws", self.rows)
        self.rows_in_backup = None

    def teardown(self):
        shutil.rmtree(self.folder)

    def run(self, command, crash):
        if crash:
            with failing_at(crash, killed=crash % 2 == 0), suppress(WorkspaceError):
                command()
            self.workspace.scan()
        command()

    def erased(self, people):
        self.rows, self.barred, self.waiting = (
            without(self.rows, people),
            self.barred | people,
            self.waiting - people,
        )

    @rule(start=st.integers(0, 55), crash=CRASH)
    def add(self, start, crash):
        self.additions += 1
        rows = make_rows(5, start=start, seed=self.additions)
        self.run(lambda: self.workspace.add(as_table(rows)), crash)
        self.rows = self.rows + without(rows, self.barred)

    @rule(people=PEOPLE, crash=CRASH)
    def request(self, people, crash):
        self.run(lambda: self.workspace.add_requests(sorted(people)), crash)
        self.waiting |= people

    @rule(people=PEOPLE, crash=CRASH)
    def forget(self, people, crash):
        self.run(lambda: self.workspace.forget(people=people, missing="record"), crash)
        self.erased(people)

    @precondition(lambda self: self.waiting)
    @rule(crash=CRASH)
    def forget_pending(self, crash):
        self.run(lambda: self.workspace.forget(pending=True), crash)
        self.erased(set(self.waiting))

    @precondition(lambda self: self.rows_in_backup is None)
    @rule()
    def back_up(self):
        shutil.copytree(self.workspace.path, self.folder / "backup")
        self.rows_in_backup = self.rows

    @precondition(lambda self: self.rows_in_backup is not None)
    @rule(crash=CRASH)
    def restore(self, crash):
        self.workspace.export_ledger(self.folder / "ledger.json")
        shutil.rmtree(self.workspace.path)
        (self.folder / "backup").rename(self.workspace.path)
        self.run(lambda: self.workspace.restore(self.folder / "ledger.json"), crash)
        self.rows, self.rows_in_backup = without(self.rows_in_backup, self.barred), None

    @invariant()
    def matches_a_fresh_train(self):
        status = self.workspace.status()
        assert (status.rows, status.open_requests) == (len(self.rows), len(self.waiting))
        if (key := repr(self.rows)) not in self.fresh:
            self.fresh[key] = fresh_sha256(self.rows)
        assert status.model_sha256 == self.fresh[key]
        assert found_in(self.workspace.path, self.barred - self.waiting) == []


@pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")
@pytest.mark.usefixtures("tiny_storage")
@pytest.mark.slow
@pytest.mark.long
def test_a_year_of_anything():
    run_state_machine_as_test(Year, settings=settings(max_examples=12, stateful_step_count=15))

"""Taking a batch's requests to one model.

The workspace's own ledger says who was answered, whether by an earlier batch that was killed or from the
command line. So a batch asks it first, has it erase only the others, and records what it then says.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from oblivia.assets.model.erasing.words import without_command
from oblivia.core.errors import CheckFailedError, ObliviaError, collected, silenced
from oblivia.core.evidence import Guarantee
from oblivia.desk.links.records import Link
from oblivia.desk.publishing.publisher import publish
from oblivia.desk.register import answers, striking
from oblivia.desk.register.records import WAITING, Trouble
from oblivia.desk.storage.home import Home
from oblivia.desk.storage.papers import Notices, put_notices
from oblivia.standings.present import PresentStanding
from oblivia.workspace.several import forget_in

if TYPE_CHECKING:
    from oblivia.workspace.opening import AnyWorkspace

_ROWS_AT_ONCE = 50
"""Intake waits for no more than these."""
_LONGEST_MESSAGE = 4000


@dataclass
class _Question:
    request: int
    person: str
    twins: str | None
    twins_mark: str | None
    accept: bool
    final: bool
    found: PresentStanding | None = None
    failure: Trouble | None = None


class Asking:
    """
    Args:
        identifiers: Those of each request of the batch, by its number.
        report: Is told each stage, and how many people are to be erased.
    """

    def __init__(
        self,
        home: Home,
        link: Link,
        identifiers: Mapping[int, Mapping[str, str]],
        report: Callable[[str, int], None],
    ) -> None:
        self._home, self._link, self._report = home, link, report
        self._failures: dict[Trouble, str] = {}
        with home.reading() as database:
            rows = database.execute(
                f"SELECT request, twins, twins_mark, accept, final "
                f"FROM requests JOIN answers ON request = number WHERE {WAITING} AND link = ?",
                (link.number,),
            ).fetchall()
        self._questions = [
            _Question(request, identifiers[request][link.id_name], twins, mark, bool(accept), bool(final))
            for request, twins, mark, accept, final in rows
            if link.id_name in identifiers.get(request, ())
        ]

    def run(self) -> tuple[Trouble, ...]:
        """Returns what went wrong. Whatever does, the other models are still asked."""
        with silenced(), collected() as warnings:
            with self._noting("failed", self._questions):
                workspace = self._link.open()
                self._look(workspace)
                people = self._erase(workspace)
                self._record(published=False)
                self._report("publishing", people)
                # Even after a failure, since an earlier erasure may not be in service yet.
                with self._noting("publish", []):
                    publish(self._home, self._link, workspace)
                self._follow_ledger(workspace)
            self._record(published=True)
        self._store_notices([without_command(one) for one in warnings if "--twins" not in one])
        return tuple(self._failures)

    def _look(self, workspace: "AnyWorkspace") -> None:
        found = workspace.standings({one.person for one in self._questions})
        for one in self._questions:
            one.found = found[one.person]

    def _erase(self, workspace: "AnyWorkspace") -> int:
        """One retraining for everyone, but for those on whom an officer has decided something."""
        groups: dict[tuple[str | None, bool], list[_Question]] = defaultdict(list)
        for one in self._questions:
            assert one.found is not None
            settles = _is_in_doubt(one.found) and one.twins_mark == answers.twins_mark(
                self._home, one.found.twins
            )
            # Their rows may have come back since, and been deleted in a way that leaves the bytes.
            again = (
                self._link.noun == "index"
                and one.found.standing
                and not _is_in_doubt(one.found)
                and not one.final
            )
            if settles or again or not (one.found.standing or one.found.unusable):
                groups[one.twins if settles else None, one.accept].append(one)
        self._report("erasing", count := len({one.person for group in groups.values() for one in group}))
        # Decisions go first, while the twins are still those that the officer saw.
        for (twins, accept), group in sorted(groups.items(), key=lambda pair: pair[0][0] is None):
            with self._noting("failed", group):
                if twins == "erase":
                    self._strike({twin for one in group if one.found for twin in one.found.twins})
                people = [one.person for one in group]
                forget_in(workspace, people=people, missing="record", twins=twins, accept=accept)
        if groups:
            self._look(workspace)
        return count

    def _strike(self, twins: set[str]) -> None:
        """They are the person's ids too, and once they are erased nothing knows them."""
        with self._home.writing() as database:
            striking.remember(self._home, database, twins)
        striking.strike_everywhere(self._home, twins)

    @contextmanager
    def _noting(self, trouble: Trouble, questions: list[_Question]) -> Iterator[None]:
        try:
            yield
        except Exception as cause:  # A user's own code can raise anything.
            if trouble == "failed" and isinstance(cause, CheckFailedError):
                trouble = "gate"
            text = str(cause) if isinstance(cause, ObliviaError) else f"{type(cause).__name__}: {cause}"
            self._failures[trouble] = text
            for one in questions:
                one.failure = trouble

    def _record(self, *, published: bool) -> None:
        """Until publishing has been tried, answers are shown but none is final."""
        for start in range(0, len(self._questions), _ROWS_AT_ONCE):
            with self._home.writing() as database:
                for one in self._questions[start : start + _ROWS_AT_ONCE]:
                    problem, found = self._problem(one), one.found
                    place = (one.request, self._link.number, answers.person_mark(self._home, one.person))
                    where = "WHERE request = ? AND link = ? AND person = ?"
                    database.execute(
                        f"UPDATE answers SET problem = ?, final = ? {where}",
                        (problem, published and not problem, *place),
                    )
                    if found:
                        database.execute(
                            f"UPDATE answers SET standing = ?, guarantee = ?, entry = ? {where}",
                            (found.standing, found.guarantee, found.entry, *place),
                        )
                    if one.twins_mark and not one.failure:  # It was carried out, or the twins are others now.
                        query = (
                            f"UPDATE answers SET twins = NULL, twins_mark = NULL {where} AND twins_mark = ?"
                        )
                        database.execute(query, (*place, one.twins_mark))
                    if one.accept and one.failure in (None, "gate"):
                        database.execute(f"UPDATE answers SET accept = FALSE {where}", place)
                    answers.restate(database, one.request)

    def _problem(self, one: _Question) -> Trouble | None:
        if one.failure or one.found is None:
            return one.failure or "failed"
        if one.found.unusable:
            return "unusable-identifier"
        if _is_in_doubt(one.found):
            return "twin"
        if one.found.standing is None:  # They were let in again meanwhile, or are back in an index.
            return "failed"
        return "publish" if "publish" in self._failures else None

    def _follow_ledger(self, workspace: "AnyWorkspace") -> None:
        """A retraining, whoever ran it, strengthens the answers before it."""
        entries = workspace.log()
        with self._home.writing() as database:
            database.execute(
                "UPDATE links SET ledger_size = ? WHERE number = ?", (len(entries), self._link.number)
            )
        latest = {
            entry.retrained: entry.index for entry in entries[self._link.ledger_size :] if entry.retrained
        }
        for guarantee, index in latest.items():
            for weaker in (one for one in Guarantee if one.strength < guarantee.strength):
                with self._home.writing() as database:
                    database.execute(
                        "UPDATE answers SET guarantee = ? WHERE link = ? AND guarantee = ? AND entry < ?",
                        (guarantee, self._link.number, weaker, index),
                    )

    def _store_notices(self, warnings: list[str]) -> None:
        notices = Notices(
            failures={str(key): text for key, text in self._failures.items()}, warnings=tuple(warnings)
        )
        with self._home.reading() as database:
            notices = notices.cleaned(
                lambda text: striking.cleaned(self._home, database, text[:_LONGEST_MESSAGE])
            )
        with self._home.writing():
            put_notices(self._home, self._link.number, notices)


def _is_in_doubt(found: PresentStanding) -> bool:
    return found.standing == "doubtful" or bool(found.twins)

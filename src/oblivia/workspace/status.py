"""The summary of a classifier's workspace."""

from oblivia.workspace import journal
from oblivia.workspace.register import Register
from oblivia.workspace.requests import today
from oblivia.workspace.results import Status
from oblivia.workspace.rows import COUNTS, Counts
from oblivia.workspace.settings import SETTINGS, Settings
from oblivia.workspace.snapshot import Snapshot
from oblivia.workspace.state import STATE, State


def status_of(snapshot: Snapshot) -> Status:
    settings, state = snapshot.record(SETTINGS, Settings), snapshot.record(STATE, State)
    counts = snapshot.record(COUNTS, Counts)
    snapshot.read(settings.model_file)  # Never vouch for a hash that the file no longer has.
    waiting = [request for request in Register(snapshot).requests if request.status == "open"]
    return Status(
        model=settings.model,
        rows=counts.rows,
        people=counts.people,
        heldout_rows=counts.heldout_rows,
        heldout_accuracy=state.heldout_accuracy,
        quality=state.quality,
        model_sha256=state.model_sha256,
        guarantee=state.guarantee,
        public_key=str(snapshot.public_key_path()),
        barred_people=len(journal.barred(snapshot)),
        approximate_requests=state.approximate_requests,
        retrain_due=state.retrain_due(counts.rows - counts.heldout_rows),
        open_requests=len(waiting),
        overdue_requests=sum(request.days_left(today()) < 0 for request in waiting),
        next_deadline=min((request.deadline for request in waiting), default=None),
        stale_copies=tuple(copy for copy in state.copies if copy.stale),
    )

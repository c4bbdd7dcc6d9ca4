"""A desk with one small model that has somewhere to go."""

from oblivia.desk import Desk
from tests.desk.shop import customer
from tests.store.faults import dies_at
from tests.support import create, make_rows

PEOPLE = 30


class Outlet:
    def __init__(self, folder, model=None, **destination):
        self.desk = Desk.create(folder / "desk")
        self.workspace = create(folder / "churn", make_rows(PEOPLE), **model or {})
        self.desk.link(self.workspace.path, **destination)

    def erase(self, number):
        """Returns the request's status after a batch."""
        self.desk.submit(f"DSR-{number}", person=customer(number))
        self.desk.run()
        return self.desk.request(f"DSR-{number}").status

    def erase_everyone(self):
        self.workspace.forget(people=sorted(self.workspace.knows(map(customer, range(2 * PEOPLE)))))
        assert self.workspace.status().model_sha256 is None

    @property
    def exports(self):
        """The hashes that the ledger names as exported."""
        return [entry.export_sha256 for entry in self.workspace.log() if entry.action == "export"]

    @property
    def stale(self):
        return [copy.path for copy in self.workspace.status().stale_copies]

    @property
    def serving(self):
        return self.desk.serving("churn")

    @property
    def failure(self):
        return self.desk.notices("churn").failures.get("publish")

    def dies_in_a_batch(self, step):
        """Run a batch in a process that ends abruptly at that step on disk. False if it has fewer."""
        return dies_at(step, lambda: self.desk.run().status == "done")

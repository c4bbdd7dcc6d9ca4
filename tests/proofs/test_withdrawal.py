"""A provable workspace that has too few rows left to train on."""

import numpy as np
import pytest

from oblivia.assets.model.change import Change
from oblivia.assets.model.proving.evidence import evidence_for
from oblivia.assets.model.proving.prover import withdraw
from oblivia.assets.model.proving.stored import LEAVES, PENDING, Leaves, read_log
from oblivia.core.errors import ObliviaWarning
from oblivia.models.settings import Runtime
from oblivia.proofs import membership, verify
from oblivia.store.store import Store
from tests.proofs.samples import blobs

pytestmark = pytest.mark.filterwarnings("ignore::oblivia.core.errors.ObliviaWarning")

PEOPLE = [f"person-0-{number}" for number in range(4, 45)]


@pytest.mark.parametrize("staying", [0, 5])
def test_withdrawn_rows_leave_no_salt_and_no_evidence_until_the_next_run(network, tmp_path, staying):
    workspace, leaving = network.copy(tmp_path), PEOPLE[staying:]
    workspace.commit_proof(tmp_path / "commitment.json")
    with Store(workspace.path).change() as files:
        change, head, before = Change(files, Runtime()), read_log(files).head, [*Leaves(files).at(6)]
        owners = set(map(files.pseudonym, leaving))
        change.rows.remove(lambda rows: np.isin(rows["person"].to_pylist(), leaving))
        with pytest.warns(ObliviaWarning, match="gives up the commitment"):
            withdraw(change.job())
        assert (read_log(files).head, PENDING in files) == (head, False)
        stored = files.read(LEAVES)
        assert all(
            (leaf.salt in stored) == (leaf.content in stored) == (leaf.owner not in owners) for leaf in before
        )
        assert all(evidence_for(files, person) is None for person in [*leaving, "a stranger"])

    workspace.add(blobs(30, seed=1))
    workspace.retrain(prove=tmp_path / "proof")
    found = verify(tmp_path / "proof", network.key, since=tmp_path / "commitment.json")
    snapshot = Store(workspace.path).view(lambda snapshot: snapshot)
    shown = [
        membership.check(
            evidence_for(snapshot, one), person=one, salt=snapshot.salt(one), key=snapshot.public_key
        )
        for one in leaving[:8]
    ]
    assert {one.people_root for one in shown} == {found.people_root}
    assert any(one.included_at for one in shown)
    assert found.abandoned == 1

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from oblivia.core.errors import CheckFailedError
from oblivia.core.hashing import digest
from oblivia.core.records import to_json
from oblivia.ledger.absence import SortedTree
from oblivia.ledger.keys import read_public_key
from oblivia.proofs import membership, verify
from oblivia.workspace.proving.evidence import evidence_for
from oblivia.workspace.store import Store


@given(st.integers(0, 40), st.integers(0, 1000))
def test_absence_can_be_shown_of_exactly_the_absent(size, number):
    leaves, absent = [digest("in", leaf) for leaf in range(size)], digest("out", number)
    tree = SortedTree(leaves)
    proof = tree.absence(absent)
    assert proof.holds(absent, count=size, root=tree.root)
    assert not any(proof.holds(leaf, count=size, root=tree.root) for leaf in leaves)
    assert not proof.holds(absent, count=size + 1, root=SortedTree([*leaves, absent]).root)


def test_neighbours_that_are_not_adjacent_prove_nothing():
    leaves = [bytes([number]) * 32 for number in (10, 20, 30)]
    tree = SortedTree(leaves)
    before, after = (tree.absence(bytes([number]) * 32) for number in (15, 25))
    for forged in (replace(before, above=after.above), replace(after, below=before.below)):
        assert not forged.holds(leaves[1], count=3, root=tree.root)
    for text in ("", "é", "AAAA", before.below + "\n"):
        assert not replace(before, below=text).holds(bytes([15]) * 32, count=3, root=tree.root)


def test_an_absence_proof_is_under_2_kb_at_100_000_rows():
    tree = SortedTree((2 * number + 1).to_bytes(32, "big") for number in range(100_000))
    assert len(to_json(tree.absence((2 * 65_535).to_bytes(32, "big")))) < 2000


def test_a_receipt_shows_the_person_before_and_not_after(ridge, tmp_path, cli):
    snapshot, key = Store(ridge.workspace).view(lambda snapshot: snapshot), read_public_key(ridge.key)
    checked = {
        person: membership.check(
            evidence_for(snapshot, person), person=person, salt=snapshot.salt(person), key=key
        )
        for person in ridge.erased
    }
    trained = [person for person, found in checked.items() if found.included_at]
    proved = verify(ridge.proof, ridge.key)
    assert len(trained) == proved.removed_rows > 0
    assert {(found.people_root, found.model_sha256) for found in checked.values()} == {
        (proved.people_root, proved.model_sha256)
    }

    evidence = evidence_for(snapshot, trained[0])
    for person in (f"c0-{number}" for number in range(4, 120)):
        with pytest.raises(CheckFailedError):
            membership.check(evidence, person=person, salt=snapshot.salt(person), key=key)
    for forged in (
        {"run": evidence["presence"]["ingest"]},
        {"presence": evidence["presence"] | {"ingest": evidence["run"]}},
    ):
        with pytest.raises(CheckFailedError):
            membership.check(evidence | forged, person=trained[0], salt=snapshot.salt(trained[0]), key=key)

    receipt = tmp_path / "receipt.json"
    cli("receipt", "show", "-w", ridge.workspace, "--person", trained[0], "-o", receipt)
    assert proved.people_root[:12] in cli("receipt", "check", receipt, "--key", ridge.key).out
    cli("proof", "verify", ridge.proof, "--key", ridge.key, "--since", receipt)

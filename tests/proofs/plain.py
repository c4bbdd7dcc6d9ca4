"""The definitions in the manual, with everything in memory. The streaming code must agree with them."""

from collections import defaultdict

from oblivia.ledger.absence import SortedTree
from oblivia.proofs.leaves import leaf_of
from oblivia.proofs.messages import Roots


def roots_of(rows):
    leaves, people = SortedTree(map(leaf_of, rows)), SortedTree({owner for owner, _ in rows})
    return Roots(rows=leaves.count, rows_root=leaves.root, people=people.count, people_root=people.root)


def followed(register, rows, index, new_leaf=None):
    """The register once it has the owners and contents in `rows`. Without `new_leaf`, it only shrinks."""
    unmatched, kept = defaultdict(list), []
    for leaf in register:
        (unmatched[leaf.owner, leaf.content] if leaf.removed == 2**32 - 1 else kept).append(leaf)
    for row in rows:
        if unmatched[row]:
            kept.append(unmatched[row].pop())
        elif new_leaf:
            kept.append(new_leaf(*row, index))
    for leaves in unmatched.values():
        kept += (leaf._replace(content=bytes(32), salt=bytes(32), removed=index) for leaf in leaves)
    return sorted(kept)

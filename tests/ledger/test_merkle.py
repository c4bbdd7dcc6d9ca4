"""The trees against the recursive definitions of RFC 9162, section 2.1."""

import hashlib

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from oblivia.ledger.merkle import Frontier, Tree, is_consistent

LEAVES = [b"leaf %d" % number for number in range(34)]


def split(size):
    return 1 << (size - 1).bit_length() - 1


def root(leaves):
    if len(leaves) < 2:
        return hashlib.sha256(b"".join(b"\x00" + leaf for leaf in leaves)).digest()
    k = split(len(leaves))
    return hashlib.sha256(b"\x01" + root(leaves[:k]) + root(leaves[k:])).digest()


def path(m, leaves):
    if len(leaves) == 1:
        return []
    k = split(len(leaves))
    return [*path(m, leaves[:k]), root(leaves[k:])] if m < k else [*path(m - k, leaves[k:]), root(leaves[:k])]


def subproof(m, leaves, whole=True):
    if m == len(leaves):
        return [] if whole else [root(leaves)]
    k = split(len(leaves))
    if m <= k:
        return [*subproof(m, leaves[:k], whole), root(leaves[k:])]
    return [*subproof(m - k, leaves[k:], False), root(leaves[:k])]


def test_roots_paths_and_consistency_proofs_are_those_of_the_rfc():
    frontier = Frontier()
    assert frontier.root == Tree([]).root == root([]).hex()
    for size, leaf in enumerate(LEAVES, 1):
        leaves, frontier = LEAVES[:size], frontier.append(leaf)
        tree = Tree(leaves)
        assert tree.root == frontier.root == root(leaves).hex()
        for index in range(size):
            inclusion, proof = tree.inclusion(index), tree.consistency(index + 1)
            assert list(inclusion.path) == [node.hex() for node in path(index, leaves)]
            assert inclusion.holds(leaves[index], size=size, root=tree.root)
            assert list(proof) == [node.hex() for node in subproof(index + 1, leaves)]
            old_root = root(leaves[: index + 1]).hex()
            assert is_consistent(proof, old_size=index + 1, old_root=old_root, size=size, root=tree.root)


@given(st.data())
def test_another_leaf_place_or_history_is_rejected(data):
    size = data.draw(st.integers(2, len(LEAVES)))
    index = data.draw(st.integers(0, size - 2))
    tree, rewritten = Tree(LEAVES[:size]), Tree([*LEAVES[:index], b"other", *LEAVES[index + 1 : size]])
    inclusion, claim = tree.inclusion(index), {"size": size, "root": tree.root}
    assert not inclusion.holds(b"other", **claim)
    assert not replace(inclusion, index=index + 1).holds(LEAVES[index], **claim)
    assert not replace(inclusion, path=inclusion.path[:-1]).holds(LEAVES[index], **claim)
    old = {"old_size": index + 1, "old_root": Tree(LEAVES[: index + 1]).root}
    for proof in (tree.consistency(index + 1), rewritten.consistency(index + 1), ()):
        assert not is_consistent(proof, **old, size=size, root=rewritten.root)

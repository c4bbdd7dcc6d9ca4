"""Whatever a proof holds, `verify` answers with one of its own errors, or passes a proof that is sound.

Bytes changed at random stop at a hash or a signature, so the other tests here sign their changes as the
provider. Set OBLIVIA_FUZZ to the number of examples for a longer hunt.
"""

import os
import re
import shutil
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from oblivia.core.errors import CheckFailedError, InputError, ObliviaError
from oblivia.ledger.keys import read_public_key
from oblivia.proofs import verify
from oblivia.proofs.folder import MODEL, REMOVED, ROW_BYTES, ROW_TEXT, checkpoint_name, open_proof
from oblivia.proofs.leaves import Contents, OpenRows, leaf_of
from oblivia.proofs.messages import Log
from oblivia.proofs.terms import RowLayout
from tests.proofs.plain import roots_of

fuzz = settings(max_examples=int(os.environ.get("OBLIVIA_FUZZ", 15)))
both = pytest.mark.parametrize("kind", ["network", "ridge"])

VALUES = st.sampled_from(
    [
        *(None, True, 0, 1, 2, -1, 2**31, 2**53, 2**63, 10**400, 0.5, -0.0, 1e308, 5e-324),
        *(
            "",
            "x",
            "\x00",
            "cnn",
            "resnet18",
            "sgd",
            "os:abort",
            "object",
            "uint8",
            "int32",
            "0" * 64,
            "f" * 64,
        ),
        *(
            [],
            [0],
            [1],
            [2, 4],
            [2, 2, 2],
            [1] * 8,
            [2**22],
            ["a", "a"],
            ["", "label", "x", "y", "z"],
            [[]],
            {},
        ),
    ]
)
CELLS = st.sampled_from(
    [
        "",
        "?",
        "nan",
        "inf",
        "1e308",
        "-1e308",
        "1e999",
        "5e-324",
        "9" * 400,
        "0000-00-00",
        "9999-12-31",
        "\x00",
        "²",
    ]
) | st.text("019.,-e/: aé٣\n", max_size=12)


def places(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


def put(root, path, value):
    for key in path[:-1]:
        root = root[key]
    root[path[-1]] = value


def survives(forgery, key):
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        proof = forgery.write(Path(scratch) / "proof")
        with suppress(ObliviaError):
            return verify(proof, key)
    return None


def reseal(forgery, layout, lines, x):
    """Log any rows as if they had been there from the start."""
    contents, names = Contents(layout, lines, x), [bytes([row]) * 32 for row in range(len(lines))]
    leaves = list(map(leaf_of, OpenRows(contents, names, names).sealed))
    order = sorted(range(len(lines)), key=leaves.__getitem__)
    names = [names[row] for row in order]
    rows = OpenRows(Contents(layout, [lines[row] for row in order], x[order]), names, names)
    forgery.files |= dict(zip((ROW_TEXT, ROW_BYTES), rows.to_bytes(), strict=True)) | {REMOVED: b""}
    for message in forgery.messages:
        if "roots" in message["body"]:
            message["body"]["roots"] = roots_of(rows.sealed).to_dict()


@pytest.fixture
def consistent(monkeypatch, network):
    """A provider can sign the preprocessing and the start that its changes give, so go on as if it had."""
    monkeypatch.setattr(Log, "seed", open_proof(network.proof, read_public_key(network.key))[0].seed)
    monkeypatch.setattr("oblivia.proofs.replay.Replay.check_preprocessing", lambda *_: None)


@both
def test_one_flipped_bit_in_any_file_is_refused(kind, request, tmp_path):
    proved, random = request.getfixturevalue(kind), np.random.default_rng(0)
    proof = shutil.copytree(proved.proof, tmp_path / "proof")
    for path in sorted(proof.iterdir()):
        # The hints at the keys are not signed, and may say anything.
        content = re.sub(rb'"keyid": "[0-9a-f]{64}",', b"", path.read_bytes())
        for bit in random.integers(
            8 * len(content), size=4 * fuzz.max_examples if path.suffix == ".json" else 1
        ):
            flipped = bytearray(content)
            flipped[bit // 8] ^= 1 << bit % 8
            path.write_bytes(flipped)
            with pytest.raises((CheckFailedError, InputError)):
                verify(proof, proved.key)
        path.write_bytes(content)
    assert verify(proof, proved.key).exact


@both
@fuzz
@given(st.data(), VALUES)
def test_any_signed_value_in_the_terms_is_survived(kind, request, consistent, data, value):
    forgery = (proved := request.getfixturevalue(kind)).forgery()
    put(forgery.terms, data.draw(st.sampled_from(list(places(forgery.terms)))), value)
    forgery.log_terms()
    survives(forgery, proved.key)


@fuzz
@given(st.data(), VALUES)
def test_any_signed_value_in_the_log_is_survived(ridge, data, value):
    forgery = ridge.forgery()
    paths = [path for path in places(forgery.messages) if len(path) > 1 and path[-1] not in ("body", "type")]
    put(forgery.messages, data.draw(st.sampled_from(paths)), value)
    survives(forgery, ridge.key)


@both
@fuzz
@given(
    st.data(),
    st.integers(0, 600),
    st.integers(0, 3),
    st.sampled_from([*(b"%d" % n for n in (0, 1, 10**19)), b"BF16", b"F8_E4M3", b"-", b"\xff", b""]),
)
def test_any_signed_header_of_a_tensor_file_is_survived(kind, request, data, start, length, insert):
    forgery = (proved := request.getfixturevalue(kind)).forgery()
    name = data.draw(st.sampled_from([name for name in (MODEL, checkpoint_name(1)) if name in forgery.files]))
    size = int.from_bytes(forgery.files[name][:8], "little")
    header, body, start = forgery.files[name][8 : 8 + size], forgery.files[name][8 + size :], start % size
    header = header[:start] + insert + header[start + length :]
    forgery.files[name] = len(header).to_bytes(8, "little") + header + body
    survives(forgery, proved.key)


@fuzz
@given(st.lists(st.lists(CELLS, min_size=5, max_size=5) | VALUES, max_size=3), CELLS)
@example([], "1e308")
def test_any_committed_text_is_survived(ridge, consistent, rows, cell):
    forgery = ridge.forgery()
    rows = [["a", cell, "t", "j", "p"], ["b", "-1", cell, "j", "p"], *rows]
    layout, lines = msgspec.convert(forgery.terms["layout"], RowLayout), list(map(msgspec.json.encode, rows))
    reseal(forgery, layout, lines, np.zeros((len(lines), 0), np.uint8))
    assert survives(forgery, ridge.key) is None


@fuzz
@given(
    st.data(),
    st.sampled_from(["float32", "float64", "int64", "uint64", "uint8"]),
    st.sampled_from([(), (8,), (2, 4), (2, 2, 2)]),
)
def test_any_committed_array_is_survived(network, consistent, data, dtype, shape):
    forgery, layout = network.forgery(), RowLayout(shape=shape, dtype=dtype)
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    x = np.frombuffer(data.draw(st.binary(min_size=2 * size, max_size=2 * size)) * 35, np.uint8).reshape(
        70, size
    )
    reseal(forgery, layout, [b'["%d"]' % (row % 3) for row in range(70)], x)
    forgery.terms["layout"] = layout.to_dict()
    forgery.log_terms()
    assert survives(forgery, network.key) is None

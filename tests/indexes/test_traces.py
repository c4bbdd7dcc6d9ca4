"""The search of bytes, with the controls that it must find."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oblivia.indexes.files import traces
from oblivia.indexes.files.traces import Content, Traces

RANDOM = np.random.default_rng(0)
VECTOR, OTHER = RANDOM.normal(size=(2, 64)).astype(np.float32)
NOISE, TEXT = RANDOM.bytes(3000), b"My parcel never came to 12 Mill Lane."


@given(place=st.integers(0, len(NOISE)), form=st.sampled_from(["vector", "unit", "text"]))
def test_a_value_is_found_wherever_it_lies(tmp_path_factory, place, form):
    folder = tmp_path_factory.mktemp("bytes")
    content = {"vector": VECTOR.tobytes(), "unit": (VECTOR / np.linalg.norm(VECTOR)).tobytes(), "text": TEXT}[
        form
    ]
    (folder / "file").write_bytes(NOISE[:place] + content + NOISE[place:])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(traces, "CHUNK_BYTES", 512)
        assert Traces([Content([VECTOR], [TEXT])], extra="chroma", rescaled=True).in_folder(folder)
        assert not Traces([Content([OTHER], [TEXT.upper()])], extra="chroma", rescaled=True).in_folder(folder)


@pytest.mark.parametrize(
    ("before", "after", "kept", "gaps"),
    [
        (VECTOR.tobytes() + TEXT, b"", b"", set()),
        (VECTOR.tobytes(), b"", b"", {"partly"}),
        (b"", b"", b"", {"blind", "partly"}),
        (VECTOR.tobytes() + TEXT, TEXT, b"", {"elsewhere"}),
        (VECTOR.tobytes() + TEXT, VECTOR[:30].tobytes(), TEXT, {"elsewhere"}),
        (VECTOR.tobytes() + TEXT, TEXT, TEXT, set()),
    ],
    ids=range(6),
)
def test_only_what_was_seen_before_and_not_after_counts_as_gone(before, after, kept, gaps):
    sought = Traces([Content([VECTOR], [TEXT, b"ok"])], extra="chroma")
    assert sought.judge(*map(sought.in_bytes, (before, after, kept)))[2] == gaps

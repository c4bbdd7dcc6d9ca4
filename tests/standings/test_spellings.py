"""Ids in many spellings across the data, the request and a later file, against a model of who is who."""

import tempfile
import unicodedata
import uuid
from pathlib import Path

import pyarrow.csv
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.standings.tables import OTHERS, claim, create, rows

UUID = uuid.UUID("0f8fad5b-d9cb-469f-a165-708677289500")
NAME = "José Müller"
# Each list is one id in its loosely equal spellings. The test knows that from this table alone.
FAMILIES = [
    ["7", "007", "7.00", "'7", '="7"', "７"],
    ["70", "070", "70.0000000000"],
    ["8222157", "8222157.00", "08222157", "8.222.157", "8 222 157", "8'222'157"],
    ["anna@example.com", "Anna@Example.com", "ANNA@EXAMPLE.COM", "anna\u200b@example.com"],
    [NAME, unicodedata.normalize("NFD", NAME), NAME.upper(), NAME.replace(" ", "\u00a0"), NAME + "\u200e"],
    [str(UUID), UUID.hex, f"{{{UUID}}}".upper()],
]
FAMILY_OF = {spelling: number for number, family in enumerate(FAMILIES) for spelling in family}

ids = st.lists(st.sampled_from(sorted(FAMILY_OF)), min_size=1, max_size=8, unique=True)
padding = st.sampled_from(["", " ", "\u2003", "\u00a0", "\u3000"])


def twins_in(people, person):
    return {other for other in people if other != person and FAMILY_OF[other] == FAMILY_OF[person]}


@pytest.mark.filterwarnings("ignore::oblivia.ObliviaWarning")
@settings(max_examples=60)
@given(held=ids, asked=ids, later=ids, pads=st.tuples(padding, padding, padding), queued=st.booleans())
@pytest.mark.slow
def test_twins_are_never_merged_and_never_signed_as_not_found(held, asked, later, pads, queued):
    with tempfile.TemporaryDirectory() as folder:
        workspace = create(Path(folder, "ws"), [*OTHERS, *(person + pads[0] for person in held)])
        assert workspace.status().people == len(OTHERS) + len(held)
        request = [pads[1] + person for person in asked]
        if queued:
            workspace.add_requests(request)
        outcome = workspace.forget(
            **{"pending": True} if queued else {"people": request, "missing": "record"}
        )

        expected = {
            person: "erased" if person in held else "doubtful" if twins_in(held, person) else "not-found"
            for person in asked
        }
        assert {person: claim(workspace, person).standing for person in asked} == expected
        assert set(outcome.doubtful) == {person for person in asked if expected[person] == "doubtful"}
        assert set(outcome.twins) == {twin for person in asked for twin in twins_in(held, person)} - set(
            asked
        )
        assert workspace.status().people == len(OTHERS) + len(set(held) - set(asked))

        pyarrow.csv.write_csv(rows([person + pads[2] for person in later]), file := Path(folder, "later.csv"))
        barred = len(set(later) & set(asked))
        twins = sum(person not in asked and bool(twins_in(asked, person)) for person in later)
        for result in (workspace.filter(file, Path(folder, "out.csv")), workspace.add(file)):
            assert (result.skipped_rows, result.twin_rows) == (barred, twins)

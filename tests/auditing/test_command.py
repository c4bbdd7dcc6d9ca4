import csv
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import softmax

from oblivia.auditing import Scores, ScoreSets, audit_file
from tests.auditing.simulated import UNSEEN, judge, lifted, original_of, sets

NAMES = ("<30", "NO", "$x$")
RETRAINED = sets(1, people=150, references=200, shadows=True)


def rows_of(sets, kind="logit"):
    rows = [["person", "set", "label", *(f"{kind}_{name}" for name in NAMES)]]
    for name, scores in zip(("forgotten", "member", "unseen"), sets, strict=True):
        values = scores.logits if kind == "logit" else softmax(scores.logits, axis=1)
        rows += [
            [f"{name[0]}{row}", name, NAMES[label], *values[row]] for row, label in enumerate(scores.labels)
        ]
    return rows


@pytest.fixture
def write(tmp_path):
    def write(rows, name="scores.csv", **form):
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, **form).writerows(rows_of(rows) if isinstance(rows, ScoreSets) else rows)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("scores", "verdict", "code"),
    [
        (RETRAINED, "forgotten", 0),
        (original_of(RETRAINED), "not-forgotten", 3),
        (RETRAINED._replace(forgotten=lifted(RETRAINED.forgotten, -4)), "over-forgotten", 3),
        (sets(1, people=50, references=100, member=UNSEEN), "inconclusive", 4),
    ],
)
def test_each_verdict_has_its_exit_code(cli, write, scores, verdict, code):
    result = cli("audit", "--scores", write(scores), "--json", code=code).json
    assert result["verdict"] == verdict
    assert (result["rate"] is None) == (result["interval"] is None) == (verdict == "inconclusive")
    assert result["summary"].startswith(result["reason"])


def test_logits_probabilities_and_a_spreadsheets_form_give_one_result(write):
    plain = audit_file(write(RETRAINED))
    assert plain.rate == pytest.approx(judge(RETRAINED).rate, abs=0.03)
    assert audit_file(write(rows_of(RETRAINED, "prob"))) == plain
    rows = [[str(cell).replace(".", ",") for cell in reversed(row)] for row in rows_of(RETRAINED)]
    rows[0][-3:] = "Label", "Set", "Person"
    assert audit_file(write([["Scores of the new model"], [], *rows], delimiter=";")) == plain


def test_new_scores_at_the_same_path_give_a_new_result(cli, write):
    assert cli("audit", "--scores", write(RETRAINED)).out.startswith("forgotten, rate")
    assert cli("audit", "--scores", write(original_of(RETRAINED)), code=3).out.startswith("not-forgotten")


def test_the_control_and_the_probe_are_read_from_their_files(cli, write):
    new, old = write(RETRAINED), write(original_of(RETRAINED), "old.csv")
    assert "Not tested: control" in cli("audit", "--scores", new).out
    assert (
        cli("audit", "--scores", new, "--original", old, "--json").json["statistics"]["original_rate"] < 0.1
    )
    assert "hidden" in cli("audit", "--scores", new, "--relearned", old, code=3).out
    assert "identical" in cli("audit", "--scores", old, "--original", old, code=3).out
    rows = rows_of(original_of(RETRAINED))
    rows[7][0] = "someone else"
    assert "line 8" in cli("audit", "--scores", new, "--original", write(rows, "old.csv"), code=2).err


def test_a_logit_of_minus_infinity_is_a_probability_of_zero(cli, write):
    rows = rows_of(RETRAINED)
    rows[1][3] = "-inf"
    cli("audit", "--scores", write(rows))


@pytest.mark.parametrize(
    ("kind", "row", "column", "cell", "message"),
    [
        ("logit", 5, 4, "nan", "line 6: the column 'logit_NO' holds 'nan'"),
        ("logit", 5, 4, "", "line 6: the column 'logit_NO' holds ''"),
        ("logit", 5, 4, "inf", "line 6: the column 'logit_NO' holds 'inf'"),
        ("logit", 5, 1, "", "line 6: the column 'set' is empty"),
        ("logit", 5, 1, "test", "line 6: the set 'test' is unknown"),
        ("logit", 5, 2, "maybe", "line 6: the label 'maybe' has no column logit_<label>"),
        ("logit", 200, 0, "f3", "line 201: the sets overlap, as both rows belong to 'f3'"),
        ("logit", 5, 0, "", "line 6: the id"),
        ("prob", 5, 4, 2.0, "line 6: the probabilities are negative or do not sum to 1"),
        ("logit", 0, 1, "sett", "Did you mean 'sett'"),
        ("logit", 0, 4, "prob_NO", "both logit_ and prob_"),
        ("logit", 0, 5, "logit_no", "name one class"),
    ],
)
def test_a_bad_cell_is_named_and_nothing_is_written(cli, write, tmp_path, kind, row, column, cell, message):
    rows = rows_of(RETRAINED, kind)
    rows[row][column] = cell
    assert message in cli("audit", "--scores", write(rows), "--plot", tmp_path / "audit.svg", code=2).err
    assert not (tmp_path / "audit.svg").exists()


@pytest.mark.parametrize(
    ("keep", "message"),
    [
        (lambda row: row[1] != "unseen", "'unseen' is empty"),
        (lambda row: row[1:3] != ["unseen", "NO"], "no unseen row has this row's class"),
        (lambda row: row[1] == "set", "no rows"),
    ],
)
def test_missing_rows_are_an_error(cli, write, keep, message):
    assert message in cli("audit", "--scores", write(filter(keep, rows_of(RETRAINED))), code=2).err


def test_shadow_tables_give_a_rate_and_on_request_each_rows_exposure(cli, write, tmp_path):
    def shadow(number):
        models = (lifted(s, s.shadows.margins[:, number] - s.margins) for s in RETRAINED)
        roles = np.concatenate([s.shadows.roles[:, number] for s in RETRAINED])
        cells = ["role", *np.array(["out", "in", "unlearned"])[roles]]
        return write(
            [[*row, cell] for row, cell in zip(rows_of(models), cells, strict=True)], f"{number}.csv"
        )

    shadows, table = [shadow(number) for number in range(8)], tmp_path / "exposure.csv"
    command = ("audit", "--scores", write(original_of(RETRAINED)), "--method", "rmia", "--shadow")
    result = cli(*command, *shadows, "--exposure", table, "--json", code=3)
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert [row["person"] for row in rows] == [f"f{row}" for row in range(150)]
    assert np.mean([float(row["exposure"]) for row in rows]) > 0.7
    assert "f149" not in result.out
    assert (
        "8 shadow models were asked for, but 2 exist"
        in cli(*command, *shadows[:2], "--shadows", 8, code=2).err
    )
    assert "very scores of shadow model 1" in cli(*command, shadows[0], shadows[0], code=2).err
    assert "one of the audit's inputs" in cli(*command, *shadows, "--exposure", shadows[0], code=2).err
    assert "Only the method rmia" in cli(*command[:3], "--exposure", table, code=2).err


def test_flags_reach_the_method(cli, write):
    command = ("audit", "--scores", write(RETRAINED), "--json")
    rates = [
        cli(*command, "--method", "smi-m", *flags).json["statistics"]["unclipped_rate"]
        for flags in ([], ["--kernel", "laplacian"])
    ]
    assert rates[0] != rates[1]
    assert "no option 'kernel'" in cli(*command, "--kernel", "laplacian", code=2).err


@pytest.mark.parametrize("flat", [False, True])
def test_the_picture_shows_the_three_sets(cli, write, tmp_path, flat):
    scores = ScoreSets(*(Scores(0 * s.logits, s.labels) for s in RETRAINED)) if flat else RETRAINED
    cli("audit", "--scores", write(scores), "--plot", tmp_path / "audit.svg", code=4 if flat else 0)
    picture = (tmp_path / "audit.svg").read_text(encoding="utf-8")
    assert all(
        text in picture for text in ("forgotten (150 rows)", "members (200 rows)", "unseen (200 rows)")
    )
    assert ("gives no rate" in picture) == flat


def test_the_command_needs_no_torch(write):
    code = "import sys, oblivia.cli; sys.exit(oblivia.cli.main(sys.argv[1:]) or 'torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, "audit", "--scores", write(RETRAINED)], check=True)

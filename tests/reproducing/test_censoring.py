import zipfile

import numpy as np
import pytest
from scipy import stats

from oblivia import InputError
from oblivia.censoring.evidence import TriedSetting
from oblivia.censoring.tables import attackers
from oblivia.reproducing import reproduce
from oblivia.reproducing.censoring import leakage, ranking, removal, searching, stamping, study
from oblivia.reproducing.censoring.rows import ROLES, split_rows
from oblivia.reproducing.censoring.searching import Exposure, SearchResult
from oblivia.reproducing.censoring.significance import paired_tests
from oblivia.reproducing.data.catalogue import locate

TINY = study._Size(2, 2, 6, {"ALFR": 4, "LFR": 2}, 100, 1, 8, 10, 2, 2)


def adult_lines(count, seed, stop=""):
    """Column 8 gives sex away, and the hours decide the income."""
    rng = np.random.default_rng(seed)
    for male, hours, age in zip(rng.random(count) < 0.6, *rng.integers(20, 60, (2, count)), strict=True):
        role, sex = ("Husband", "Male") if male else ("Wife", "Female")
        income = ">50K" if hours > 45 else "<=50K"
        yield (
            f"{age}, Private, 77516, HS-grad, 9, Married, Sales, {role}, White, {sex}, 0, 0, {hours}, Peru, "
            f"{income}{stop}\n"
        )


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    """Adult as UCI's zip file, with one incomplete row, and Diabetes loose, with two stays a patient."""
    folder = tmp_path_factory.mktemp("downloads")
    incomplete = next(adult_lines(1, 2)).replace("Sales", "?")
    with zipfile.ZipFile(folder / "adult.zip", "w") as archive:
        archive.writestr("adult.data", "".join([*adult_lines(300, 0), incomplete, "\n"]))
        archive.writestr("adult.test", "".join(["|1x3 Cross validator\n", *adult_lines(100, 1, ".")]))
    amounts, rng = ROLES["diabetes"].amounts, np.random.default_rng(0)
    lines = [f"encounter_id,patient_nbr,race,payer_code,diag_1,{','.join(amounts)},readmitted"]
    for stay in range(420):
        race = "?" if stay >= 400 else "Caucasian" if stay % 4 < 2 else "Asian"
        counts = ",".join(map(str, rng.integers(9, size=len(amounts))))
        lines.append(
            f"{stay},{stay // 2},{race},{race[0]}P,V{stay},{counts},{('NO', '<30', '>30')[stay % 3]}"
        )
    (folder / "diabetic_data.csv").write_text("\n".join(lines) + "\n")
    return folder


@pytest.fixture
def tiny(monkeypatch):
    monkeypatch.setattr(study, "DEFAULT", TINY)
    monkeypatch.setattr(study, "FULL", TINY._replace(candidates=3, attacker_rows=500))
    monkeypatch.setattr(attackers, "MIN_UPDATES", 1)
    monkeypatch.setattr(attackers, "TREES", 2)


def test_the_study_runs_and_a_second_run_trains_nothing(tiny, downloads, tmp_path, monkeypatch):
    (tmp_path / "adult.zip").write_bytes((downloads / "adult.zip").read_bytes())
    found = reproduce("censoring", data=tmp_path, output=tmp_path / "out")
    tables = {table.name: table for table in found.tables}
    assert list(tables) == ["t-delta", "convergence", "leakage", "pictures"]
    assert [row[1] for row in tables["t-delta"].rows] == ["0", "0.5", "1", "1.5", "2", "2.5", "3"]
    assert tables["leakage"].rows[0][5] == "1.000 ± 0.000"
    assert [sentence.split(".")[0] for sentence in found.not_run] == ["Diabetes"]
    assert all("No setting" not in claim.evidence for claim in found.claims)
    monkeypatch.setattr(searching, "split_rows", None)
    monkeypatch.setattr(stamping, "tiles", None)
    monkeypatch.setattr("oblivia.core.plots.save", lambda figure, path: None)
    assert reproduce("censoring", data=tmp_path, output=tmp_path / "out") == found


@pytest.mark.slow
def test_the_full_study_has_its_own_size_and_both_data_sets(tiny, downloads, tmp_path):
    found = reproduce("censoring", data=downloads, full=True, output=tmp_path / "out")
    assert "trains 3 candidates" in found.tables[0].method
    assert {row[0] for row in found.tables[0].rows} == {"Adult", "Diabetes"}
    assert "learn from 100 validation rows" in found.tables[2].method
    assert not found.not_run


@pytest.mark.parametrize(
    ("count", "kept", "words"),
    [
        (5, "", "holds 10 usable rows, but the study needs 400"),
        (400, "Husband", "holds 0 people who are not Male, but the study needs 50"),
    ],
)
def test_too_small_a_table_is_left_out_before_any_search(tiny, tmp_path, monkeypatch, count, kept, words):
    for name in ("adult.data", "adult.test"):
        (tmp_path / name).write_text("".join(line for line in adult_lines(count, 0) if kept in line))
    monkeypatch.setattr(searching, "split_rows", None)
    monkeypatch.setattr(removal, "report", lambda *_: None)
    monkeypatch.setattr(study, "DEFAULT", TINY._replace(trainings=0))
    with pytest.raises(InputError, match=f"(?s)Nothing could be run.*adult.data {words}"):
        reproduce("censoring", data=tmp_path, output=tmp_path / "out")


def test_adult_loses_its_incomplete_rows_its_weight_and_sex(downloads):
    parts = split_rows(locate("adult", downloads), 0)
    x, y, s = (np.concatenate([getattr(part, name) for part in parts]) for name in "xys")
    lines = [*adult_lines(300, 0), *adult_lines(100, 1)]
    assert x.shape == (400, 5 + 2)
    assert (y.sum(), s.sum()) == tuple(sum(word in line for line in lines) for word in (">50K", "Male"))
    assert parts.train.x[:, 0].mean() == pytest.approx(0, abs=1e-4)
    assert parts.train.x[:, 0].std() == pytest.approx(1, abs=1e-4)


def test_diabetes_is_split_by_patient_anew_each_time(downloads):
    first, second = (split_rows(locate("diabetes", downloads), split) for split in (0, 1))
    assert [len(part) for part in first] == [220, 100, 80]
    assert sum(len(set(part.people)) for part in first) == 200
    assert first.train.x.shape[1] == 8 + 2
    assert set(first.test.people) != set(second.test.people)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [("num_procedures", "other", "no column num_procedures"), ("V7,", "V7,x", "amounts and labels")],
)
def test_another_table_of_the_same_name_is_refused(downloads, tmp_path, old, new, words):
    (tmp_path / "diabetic_data.csv").write_text(
        (downloads / "diabetic_data.csv").read_text().replace(old, new)
    )
    with pytest.raises(InputError, match=f"{words}.* Get diabetes"):
        split_rows(locate("diabetes", tmp_path), 0)


@pytest.mark.parametrize(("method", "width"), [("ALFR", "units"), ("LFR", "prototypes")])
def test_the_candidates_cover_each_range_evenly(method, width):
    settings = searching.draw(method, 10, 14, seed=0)
    weakest, strongest = searching.STRENGTHS[method]
    places = [np.log(one["beta"] / one["gamma"] / weakest) / np.log(strongest / weakest) for one in settings]
    assert sorted(int(10 * place) for place in places) == list(range(10))
    assert sorted(one[width] for one in settings) == list(range(5, 15))


def trial(accuracy, discrimination=0.0, beta=1.0):
    return TriedSetting(setting={"beta": beta}, accuracy=accuracy, discrimination=discrimination)


def test_the_validation_rows_choose_and_the_test_rows_score():
    validation, test = [trial(0.9, 0.2), trial(0.8)], [trial(0.6), trial(0.7, 0.3)]
    one = SearchResult(validation=validation, test=test, exposures={}, rows=(1, 1, 1), inputs=1)
    assert ranking.t_deltas([one], [0, 1])[:, 0] == pytest.approx([0.6, 0.4])


def test_a_useless_code_is_not_the_most_censored():
    trials = [trial(0.9, beta=1), trial(0.82, beta=10), trial(0.71, beta=100)]
    assert searching.most_censored(trials, guessing=0.7) == 1
    assert searching.most_censored(trials, guessing=0.95) == 0


def test_the_corrected_test_by_hand():
    differences = np.array([[1.0, 2, 3, 4, 5], [0, 0, 0, 0, 0]])
    tests = paired_tests(differences, np.array([0.25, 0.25]))
    error = np.sqrt(2.5 * (1 / 5 + 0.25))
    assert tests.plain == pytest.approx([stats.ttest_1samp(differences[0], 0).pvalue, 1])
    assert tests.corrected == pytest.approx([2 * 2 * stats.t.sf(3 / error, 4), 1])
    assert tests.margin[0] == pytest.approx(2.776 * error, rel=1e-3)


def test_overlapping_splits_fool_only_the_plain_test():
    """With no true difference, and the correlation of splits that have a fifth of the rows for the test."""
    rng = np.random.default_rng(0)
    differences = 0.2**0.5 * rng.normal(size=(20_000, 1)) + 0.8**0.5 * rng.normal(size=(20_000, 5))
    tests = paired_tests(differences, np.full(20_000, 0.25))
    assert np.mean(np.abs(tests.mean) > tests.margin) == pytest.approx(0.05, abs=0.005)
    assert np.mean(tests.plain < 0.05) > 0.12


@pytest.mark.parametrize(
    ("leads", "held"),
    [
        ([9, 9, 9, 0], True),
        ([9, 9, 0, 0], False),
        ([-9, -9, -9, -9], False),
        ([2.5, 2.5, 2.5, 2.5], False),  # Significant only if the splits were independent.
    ],
)
def test_claim_1(leads, held):
    differences = (np.array(leads)[:, None] + np.arange(-2, 3)) / 1000
    assert ranking.ruling(paired_tests(differences, np.full(4, 0.25)))[0] is held


def exposed(trees):
    return [Exposure(fresh={"linear": 0.5, "mlp": 0.52, "trees": trees}, adversary=0.5)] * 2


@pytest.mark.parametrize(
    ("picks", "control", "held"), [((0.8, 0.58), 0.9, True), ((0.8, 0.62), 0.9, False), ((0.5,), 0.55, None)]
)
def test_claim_2_goes_by_the_strongest_fresh_attacker_on_every_data_set(picks, control, held):
    codes = {"One": [exposed(0.5)], "Two": [exposed(trees) for trees in picks]}
    assert leakage.ruling(codes, {"One": 0.9, "Two": control})[0] is held


@pytest.mark.parametrize(
    ("ink", "own", "control", "held"),
    [
        (0.2, 0.55, 1, True),
        (0.3, 0.55, 1, False),
        (0.2, 0.7, 1, False),
        (0.2, 0.3, 1, False),
        (0, 0.5, 0.6, None),
    ],
)
def test_claim_3(ink, own, control, held):
    rest = {"ink_found": 1, "error_ratio": 0.1, "clean_rebuilt": 0, "fresh": 0.9, "samples": b""}
    assert (
        removal.ruling([stamping.Unstamped(ink_left=ink, adversary=own, control=control, **rest)])[0] is held
    )


def test_text_is_gone_only_where_the_ground_is_back():
    original = np.full((1, 2, 2, 3), 150, np.uint8)

    def written(value):
        return np.where(np.eye(2, dtype=bool)[..., None], np.uint8(value), original)

    assert [stamping.ink_left(written(one), written(250), original) for one in (250, 175, 150, 50)] == [
        1,
        0.25,
        0,
        1,
    ]

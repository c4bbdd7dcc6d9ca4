import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax

from oblivia.auditing import Finding, Scores, ScoreSets, audit_scores
from oblivia.auditing.samples import Sample, Samples
from oblivia.auditing.shape import Shape
from oblivia.auditing.witness import Witness
from oblivia.core.errors import InputError, ObliviaWarning
from oblivia.core.records import from_json, to_json
from tests.auditing.simulated import (
    MEMBER,
    UNSEEN,
    estimate,
    judge,
    lifted,
    mapped,
    original_of,
    rescored,
    scores,
    sets,
)

RETRAINED = sets(1)


def test_the_margin_is_the_log_odds_of_the_label():
    z = np.random.default_rng(0).normal(size=(20, 4))
    p = softmax(z, axis=1)[:, 2]
    assert Scores(z, [2] * 20).margins == pytest.approx(np.log(p / (1 - p)))
    assert Scores([[900.0, 0.0]], [0]).margins == [900]
    assert Scores.from_probabilities([[1, 0], [1, 0]], [0, 1]).margins.tolist() == [np.inf, -np.inf]


def test_a_retrained_model_passes_with_its_control():
    finding = judge(RETRAINED, original=original_of(RETRAINED))
    assert (finding.verdict, finding.powered, list(finding.not_tested)) == ("forgotten", True, ["relearning"])
    assert finding.statistics["original_rate"] < 0.05
    assert "control" in judge(RETRAINED).not_tested


@given(
    st.integers(0, 10**6), st.sampled_from([1, 20, 300]), st.floats(0.1, 3), st.floats(0, 3), st.floats(1, 4)
)
def test_a_model_that_kept_the_rows_never_passes_however_it_is_scaled_or_noised(
    seed, people, scale, noise, member
):
    random = np.random.default_rng(seed)
    kept = mapped(
        sets(0, people=people, member=member, seed=seed),
        lambda z, _: scale * z + random.normal(0, noise, z.shape),
    )
    assert judge(kept).verdict != "forgotten"


def test_rows_pushed_below_unseen_ones_are_over_forgotten():
    assert judge(RETRAINED._replace(forgotten=lifted(RETRAINED.forgotten, -3))).verdict == "over-forgotten"


def test_a_shape_that_no_mixture_has_is_inconclusive_though_the_rate_is_high():
    bunched = lifted(RETRAINED.forgotten, 0.2 - RETRAINED.forgotten.margins + np.linspace(-1, 1.5, 400))
    finding = judge(RETRAINED._replace(forgotten=bunched))
    assert finding.verdict != "forgotten"
    assert (
        Shape(Samples.of(RETRAINED._replace(forgotten=bunched), np.ones(3, bool))).fit_p(
            np.random.default_rng(0)
        )
        <= 0.01
    )


def test_errors_that_go_too_deep_set_off_the_depth_test_and_mixtures_do_not():
    def depth(sets):
        return Shape(Samples.of(sets, np.ones(3, bool))).depth_z()

    margins = RETRAINED.forgotten.margins
    deepened = lifted(RETRAINED.forgotten, -3 * (margins < np.quantile(margins, 0.12)))
    assert depth(RETRAINED._replace(forgotten=deepened)) < -2.33
    assert abs(np.mean([depth(sets(0.75, seed=seed)) for seed in range(20)])) < 0.6


def test_the_rank_test_agrees_with_mann_and_whitney():
    f, m, n = (scores(np.random.default_rng(seed), [1.2 - seed / 10] * 500, classes=[0]) for seed in range(3))
    z = Shape(Samples(*map(Sample.whole, (f, m, n)))).rank_z()
    assert stats.norm.sf(z) == pytest.approx(
        stats.mannwhitneyu(f.margins, n.margins, alternative="greater").pvalue, rel=0.05
    )


def test_references_from_one_distribution_are_inconclusive_99_times_in_100():
    findings = [judge(sets(1, people=30, references=150, member=UNSEEN, seed=seed)) for seed in range(300)]
    assert np.mean([each.verdict == "inconclusive" and each.rate is None for each in findings]) >= 0.99


@pytest.mark.parametrize("copies", [1, 10])
def test_the_interval_covers_the_truth_and_is_not_idly_wide(copies):
    trials = [sets(1, people=30, references=100, copies=copies, seed=seed) for seed in range(100)]
    lows = np.array([estimate(Witness(), each).interval for each in trials])
    assert np.mean(lows[:, 1] == 1) >= 0.9
    assert lows[:, 0].mean() > 0.7


def test_without_ids_ten_copies_of_each_person_would_overstate_the_evidence():
    crowds = sets(0.5, people=40, references=100, copies=10)
    with_ids, without = (
        np.ptp(judge(each).interval)
        for each in (crowds, ScoreSets(*(Scores(s.logits, s.labels) for s in crowds)))
    )
    assert 2.5 < with_ids / without < 4


def test_a_persons_independent_rows_each_count():
    rows = sets(0.5, people=500, references=1000)
    grouped = ScoreSets(
        *(
            Scores(s.logits, s.labels, 1000 * i + np.random.default_rng(0).permutation(len(s)) // 5)
            for i, s in enumerate(rows)
        )
    )
    assert np.ptp(judge(grouped).interval) < 1.3 * np.ptp(judge(rows).interval)


def test_a_difference_between_classes_is_not_taken_for_one_of_membership():
    def hard_class(z, labels):
        return z - 3 * np.eye(3)[labels] * (labels == 0)[:, None]

    kept = sets(0, references=1500)._replace(
        forgotten=scores(np.random.default_rng(1), [MEMBER] * 300, classes=[0])
    )
    assert judge(mapped(kept, hard_class)).rate < 0.1


def test_the_number_of_people_that_it_asks_for_is_about_enough():
    finding = judge(sets(1, people=5, references=1000, member=3))
    assert finding.verdict == "inconclusive"
    assert f"about {finding.people_needed} erased people" in finding.reason

    def passes(people):
        return np.mean(
            [
                judge(sets(1, people=people, references=1000, member=3, seed=seed)).verdict == "forgotten"
                for seed in range(30)
            ]
        )

    assert passes(finding.people_needed // 4) < 0.6 < 0.75 < passes(finding.people_needed)


def test_a_finding_on_very_few_people_holds_no_figure_of_theirs():
    finding = judge(sets(0, people=4, references=100, copies=10))
    assert (finding.rate, finding.interval, finding.statistics) == (None, None, {})
    assert judge(sets(0, people=5, references=100, copies=10)).rate is not None


class TestControl:
    def test_an_original_that_shows_no_membership_leaves_no_rate(self):
        finding = judge(RETRAINED, original=rescored(RETRAINED, (UNSEEN,) * 3))
        assert (finding.verdict, finding.rate, finding.powered) == ("inconclusive", None, False)
        assert "Even the original" in finding.reason

    def test_rows_that_never_looked_like_members_cannot_be_judged(self):
        finding = judge(RETRAINED, original=rescored(RETRAINED, (UNSEEN, MEMBER, UNSEEN)))
        assert (finding.verdict, finding.rate) == ("inconclusive", None)
        assert "no random sample" in finding.reason

    @pytest.mark.parametrize("same", [sets(0), RETRAINED, sets(1, member=UNSEEN)])
    def test_the_original_as_its_own_candidate_is_flagged(self, same):
        finding = judge(same, original=same)
        assert finding.verdict == "not-forgotten"
        assert "identical" in finding.reason

    def test_it_must_be_of_the_same_rows(self):
        with pytest.raises(InputError, match="different rows"):
            judge(RETRAINED, original=sets(0, seed=1))


class TestRelearning:
    def test_rows_that_come_back_were_not_forgotten(self):
        finding = judge(RETRAINED, relearned=original_of(RETRAINED))
        assert finding.verdict == "not-forgotten"
        assert finding.statistics["rebound"] > 0.9

    def test_a_part_that_comes_back_takes_the_pass_away(self):
        back = RETRAINED._replace(forgotten=lifted(RETRAINED.forgotten, 4 * (np.arange(400) < 140)))
        assert judge(RETRAINED, relearned=back).verdict == "inconclusive"

    def test_a_pass_stands_if_nothing_comes_back(self):
        finding = judge(RETRAINED, relearned=rescored(RETRAINED, (UNSEEN, MEMBER, UNSEEN)))
        assert (finding.verdict, "relearning" in finding.not_tested) == ("forgotten", False)

    def test_a_copy_that_did_not_train_or_broke_is_no_test(self):
        assert "relearning" in judge(RETRAINED, relearned=RETRAINED).not_tested
        assert "relearning" in judge(RETRAINED, relearned=mapped(RETRAINED, lambda z, _: 0 * z)).not_tested


class TestWholeClass:
    @staticmethod
    def erased(lift, classes=(0,)):
        random = np.random.default_rng(2)
        forgotten, members = (
            scores(random, [lift] * 300, classes=classes),
            scores(random, [MEMBER] * 600, classes=[2]),
        )
        return ScoreSets(forgotten, members, scores(random, [UNSEEN] * 900))

    def test_a_lowered_logit_leaves_a_trace_that_scipy_measures_alike(self):
        masked = mapped(self.erased(MEMBER), lambda z, _: z - [50, 0, 0])
        finding, unseen = judge(masked), masked.unseen.margins[masked.unseen.labels == 0]
        assert (finding.verdict, finding.rate, finding.statistics["class_accuracy"]) == (
            "not-forgotten",
            None,
            0,
        )
        distance = stats.ks_2samp(unseen, masked.forgotten.margins, alternative="greater").statistic
        assert finding.statistics["class_distance"] == pytest.approx(distance, abs=1e-3)

    @pytest.mark.parametrize("classes", [(0,), (0, 1)])
    def test_no_trace_is_a_pass_only_if_the_original_shows_one(self, classes):
        clean = self.erased(UNSEEN, classes)
        assert judge(clean, original=original_of(clean)).verdict == "forgotten"
        assert judge(clean).verdict == "inconclusive"
        assert judge(clean, original=rescored(clean, (UNSEEN, MEMBER, UNSEEN))).verdict == "inconclusive"

    def test_rows_pushed_down_are_over_forgotten(self):
        assert judge(self.erased(-2)).verdict == "over-forgotten"

    def test_a_class_masked_with_minus_infinity_is_inconclusive(self):
        original = self.erased(MEMBER)
        finding = judge(mapped(original, lambda z, _: z - [np.inf, 0, 0]), original=original)
        assert (finding.verdict, "masked class" in finding.not_tested) == ("inconclusive", True)

    @pytest.mark.parametrize(
        ("in_class", "in_rows", "verdict"),
        [(0, 0, "forgotten"), (3, 0, "not-forgotten"), (0, 3, "not-forgotten")],
    )
    def test_a_class_and_rows_in_one_request_must_both_pass(self, in_class, in_rows, verdict):
        both = self.erased(UNSEEN, classes=(0, 2))
        forgotten = lifted(both.forgotten, np.where(both.forgotten.labels == 0, in_class, in_rows))
        finding = judge(both._replace(forgotten=forgotten), original=original_of(both))
        assert finding.verdict == verdict
        assert (finding.rate > 0.7) == (in_rows == 0)


class TestGate:
    @pytest.mark.parametrize(
        ("unseen", "reason"),
        [
            (None, "no unseen rows"),
            (RETRAINED.unseen.take(np.arange(0)), "no unseen rows"),
            (RETRAINED.unseen.take(np.arange(12)), "at least 20 people"),
            (RETRAINED.unseen.take(RETRAINED.unseen.labels > 0), "no unseen rows to compare"),
        ],
    )
    def test_missing_references_are_inconclusive(self, unseen, reason):
        finding = judge(RETRAINED._replace(unseen=unseen), strict=False)
        assert (finding.verdict, finding.powered) == ("inconclusive", False)
        assert reason in finding.reason
        assert finding.reason in finding.not_tested.values()

    @given(
        st.integers(0, 10**6),
        st.lists(st.sampled_from([0, 1, 2, 25, 70]), min_size=3, max_size=3),
        st.sampled_from([1, 3, 99]),
    )
    def test_it_never_raises_and_its_finding_survives_json(self, seed, sizes, people):
        random = np.random.default_rng(seed)

        def logits(rows):
            return np.column_stack([random.choice([-np.inf, 0, 1, 1e300], (rows, 2)), np.zeros(rows)])

        odd = ScoreSets(
            *(
                Scores(logits(rows), random.integers(3, size=rows), random.integers(people, size=rows))
                for rows in sizes
            )
        )
        finding = judge(odd, original=mapped(odd, lambda z, _: logits(len(z))), strict=False)
        assert from_json(to_json(finding), Finding, "the finding") == finding

    def test_it_imports_numpy_alone(self):
        code = (
            "import sys; from oblivia.auditing import Finding; assert 'numpy' not in sys.modules;"
            "from tests.auditing.simulated import judge, sets; judge(sets(1));"
            "assert not {'scipy', 'sklearn', 'torch', 'pandas', 'pyarrow', 'matplotlib'} & set(sys.modules)"
        )
        subprocess.run([sys.executable, "-c", code], check=True)


class TestBadInput:
    @pytest.mark.parametrize(
        ("make", "message"),
        [
            (lambda: Scores([[0, 1], [np.nan, 0]], [0, 0]), "index 1.*NaN"),
            (lambda: Scores([[np.inf, 1]], [0]), r"\+infinity"),
            (lambda: Scores([[0, 1]], [2]), "no score column"),
            (lambda: Scores([[0, 1]], ["a"]), "not numbers"),
            (lambda: Scores([0, 1], [0, 1]), "shape"),
            (lambda: Scores([[0, 1]], [0], ["a", "b"]), "ids"),
            (lambda: Scores.from_probabilities([[0.5, 0.5], [0.5, 0.4]], [0, 0]), "index 1.*sum to 1"),
            (lambda: judge(RETRAINED._replace(forgotten=RETRAINED.unseen.take(np.arange(50)))), "overlap"),
            (
                lambda: judge(RETRAINED._replace(unseen=RETRAINED.unseen.take(RETRAINED.unseen.labels > 0))),
                "no unseen row has",
            ),
            (lambda: judge(RETRAINED._replace(unseen=None)), "'unseen' is empty"),
        ],
    )
    def test_is_refused(self, make, message):
        with pytest.raises(InputError, match=message):
            make()

    def test_a_few_shared_rows_only_warn(self):
        f, m, n = RETRAINED
        shared = Scores(np.concatenate([f.logits, n.logits[:40]]), np.concatenate([f.labels, n.labels[:40]]))
        with pytest.warns(ObliviaWarning, match="40 rows"):
            audit_scores(forgotten=shared, members=m, unseen=n)


def test_a_finding_shows_its_text_as_text():
    finding = Finding(verdict=judge(RETRAINED).verdict, reason="<img src=x>", not_tested={"<b>": "<script>"})
    assert "<img" not in finding._repr_html_()
    assert "<script" not in finding._repr_html_()
    assert "no proof" in finding.summary
    assert repr(finding) == "<Finding by witness: forgotten. <img src=x>>"

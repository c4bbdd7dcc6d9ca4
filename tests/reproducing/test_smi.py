import csv
import dataclasses
from functools import partial

import numpy as np
import pytest
import torch
from msgspec.structs import replace

from oblivia import InputError
from oblivia.forgetting.methods import MIN_STEPS
from oblivia.networks.recipe import Recipe
from oblivia.networks.trainer import DivergedError
from oblivia.reproducing import reproduce
from oblivia.reproducing.smi import rulings, settings, training
from oblivia.reproducing.smi.audits import ATTACKS, RATES, AuditSeries, RateFound, TrainedModels, audit_series
from oblivia.reproducing.smi.measuring import DOSES, FEW_ROWS, KERNEL_SERIES, SMI_M, Costs, SettingFigures
from oblivia.reproducing.smi.networks import LAST_LAYER, Backbone
from oblivia.reproducing.smi.settings import PictureSetting
from oblivia.reproducing.smi.shift import Aftermath, AttackShift, chi_squared
from oblivia.reproducing.smi.training import Dose

RESNET = Backbone(family="ResNet", widths=(8,), patch=16)
VIT = Backbone(family="ViT", widths=(8,), patch=16)


def pictures(folder, rows=200, side=32):
    random = np.random.default_rng(0)
    arrays = {"superclass_of": np.zeros(4, int)}
    for part, count in (("train", rows), ("test", 40)):
        arrays[f"x_{part}"] = random.integers(256, size=(count, side, side, 3), dtype=np.uint8)
        arrays[f"y_{part}"] = np.arange(count) % 4
    np.savez(folder / "cifar100_14k.npz", **arrays)
    return folder


def shrink(monkeypatch, name, networks):
    extent = replace(getattr(settings, name), networks=networks, erased_share=0.4, shadows=(4,), draws=1)
    monkeypatch.setattr(settings, name, extent)
    monkeypatch.setattr(settings, "MIN_PICTURES", 200)
    monkeypatch.setattr(training, "Task", partial(training.Task, least_steps=5))
    monkeypatch.setattr("oblivia.auditing.views.RESAMPLES", 2)


@pytest.mark.slow
def test_the_study_rules_on_every_claim_and_resumes(tmp_path, monkeypatch):
    shrink(monkeypatch, "DEFAULT", ((RESNET, Recipe(epochs=8, learning_rate=0.02)),))
    found = reproduce("smi", data=pictures(tmp_path), output=tmp_path / "out", device="cpu")
    assert all("must" in claim.evidence for claim in found.claims)
    assert [sentence.split(". ")[0] for sentence in found.not_run] == [
        "Both networks on CIFAR-10",
        "Both networks on CINIC-10",
    ]
    assert all(len(row) == len(table.header) for table in found.tables for row in table.rows)
    assert [plot.name for plot in found.plots if plot.stat().st_size] == ["shift.png"]
    with (found.output / "errors.csv").open(encoding="utf-8") as file:
        errors = dict(csv.reader(file))
    # Random labels are memorised, which leaves a signal. Always answering ½ would err by 0.3.
    assert float(errors["SMI-M"].split()[0]) < 0.2

    monkeypatch.setattr(training, "Trainer", None)
    assert reproduce("smi", data=tmp_path, output=tmp_path / "out", device="cpu").tables == found.tables


@pytest.mark.slow
def test_the_full_study_uses_every_picture_and_outlives_a_method_that_diverges(tmp_path, monkeypatch):
    recipes = [replace(recipe, epochs=2, warmup_steps=0) for _, recipe in settings.FULL.networks]
    shrink(monkeypatch, "FULL", tuple(zip((RESNET, VIT), recipes, strict=True)))
    monkeypatch.setattr(settings, "FULL", replace(settings.FULL, shadows=(4, 8)))
    usual = training.run_method

    def fragile(name, task):
        if (name == "scrub" and task.rate > 20) or (name == "fisher" and task.seed):
            raise DivergedError("Training diverged.")
        return usual(name, task)

    monkeypatch.setattr(training, "run_method", fragile)
    found = reproduce("smi", data=pictures(tmp_path), output=tmp_path / "out", full=True, device="cpu")
    tables = {table.name: table for table in found.tables}
    assert [row[3] for row in tables["settings"].rows] == ["120", "120"]
    assert ("SCRUB, 3, 15%", "diverged", "diverged") in tables["steps"].rows
    assert {row[1] for row in tables["shift"].rows if row[-1] == "diverged"} == {"Fisher"}
    assert tables["shadows"].rows[0][1].count("/") == 1


@pytest.mark.parametrize(("backbone", "_"), [*settings.DEFAULT.networks, *settings.FULL.networks])
def test_each_network_takes_pixel_bytes(backbone, _):
    model = backbone.build(7).eval()
    assert model(torch.zeros(2, 3, 32, 32, dtype=torch.uint8)).shape == (2, 7)
    assert [name for name, _ in model.named_children()][-2:] == [LAST_LAYER, "head"]


@pytest.mark.parametrize("full", [False, True])
def test_too_few_pictures_are_left_out_before_any_work(tmp_path, full):
    with pytest.raises(
        InputError, match=r"(?s)Nothing could be run.*cifar100_14k.npz holds 200 .* needs 3,200"
    ):
        reproduce("smi", data=pictures(tmp_path), output=tmp_path / "out", full=full, device="cpu")
    assert not (tmp_path / "out").exists()


def test_other_pictures_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "MIN_PICTURES", 200)
    with pytest.raises(InputError, match=r"cifar100_14k.*32 by 32"):
        reproduce("smi", data=pictures(tmp_path, side=16), output=tmp_path / "out", device="cpu")


@pytest.mark.parametrize("extent", [settings.DEFAULT, settings.FULL])
def test_the_fewest_pictures_leave_every_length_to_its_stated_share(extent):
    retained = round(settings.MIN_PICTURES // 2 * (1 - extent.erased_share))
    shortest = min(dose.effort * recipe.steps(retained) for dose in DOSES for _, recipe in extent.networks)
    assert shortest >= MIN_STEPS


class Held:
    def __init__(self, **arrays):
        self.read = lambda: arrays


@pytest.mark.parametrize("rows_a_class", [None, 5])
def test_the_true_rate_is_the_share_of_drawn_rows_that_the_model_never_saw(rows_a_class):
    held = Held(x=np.zeros((320, 1), np.float32), y=np.arange(320) % 2)
    setting = PictureSetting.of("Made up", held, settings.DEFAULT, "cpu")[0]

    def model(left_out):
        seen = (left_out <= setting.scored) & (setting.scored < setting.trained)
        return Held(**{"logits 1.0": 5 * np.eye(2)[setting.scored % 2] * seen[:, None]})

    trained = TrainedModels(setting=setting, models=tuple(map(model, (0, 20, 40))), shadows=())
    found = audit_series((trained, replace(SMI_M, rows_a_class=rows_a_class), 1))
    assert [each.rate for each in found] == pytest.approx([each.truth for each in found])
    assert rows_a_class or tuple(each.truth for each in found) == RATES


def test_the_shift_tells_a_mixture_from_rows_that_are_like_neither():
    members, unseen = np.arange(100.0, 200), np.arange(100.0)
    assert chi_squared(np.r_[members, unseen], members, unseen) == pytest.approx((0, 0))
    assert chi_squared(members, members, unseen) == pytest.approx((1, 0))
    assert chi_squared(np.arange(80.0, 120), members, unseen) == pytest.approx((4, 4))


def test_the_shift_is_finite_when_scores_tie():
    assert chi_squared(np.full(9, 2.0), np.ones(50), np.zeros(50)) == pytest.approx((1, 0))
    assert chi_squared(np.ones(9), np.ones(50), np.ones(50)) == (0, 0)


def audits(error, raw=0.3, spread=0.0):
    return [
        RateFound(truth=1.0, rate=1 - error - off, raw=1 - raw, separation=9.0, seconds=0.01)
        for off in (-spread, spread)
    ]


def aftermath(rate=0.5, *, shift=0.0, raw=0.0, alike_p=0.001, separation=9.0):
    attacks = {"lira": AttackShift(shift=shift, beyond_mixture=0.0, raw=raw)}
    return Aftermath(rate=rate, separation=separation, accuracies=(), alike_p=alike_p, attacks=attacks)


def unlearned(slope=1, **options):
    return {
        dose: aftermath(0.8 if dose.method == "scrub" else 0.4, shift=n, raw=0.5 + slope * n / 50, **options)
        for n, dose in enumerate(DOSES)
    }


def as_claimed():
    series = {each: audits(0.03) for each in (SMI_M, *KERNEL_SERIES.values(), *FEW_ROWS.values())}
    series |= {AuditSeries.of(name): audits(0.05) for name in ATTACKS}
    return SettingFigures(None, series, aftermath(), aftermath(), unlearned(), {}, Costs(0.1, 5.0, 2.0))


def but(**changes):
    figures = as_claimed()
    merged = {k: getattr(figures, k) | v if isinstance(v, dict) else v for k, v in changes.items()}
    return dataclasses.replace(figures, **merged)


@pytest.mark.parametrize(
    ("claim", "contrary"),
    [
        (1, but(unlearned=unlearned(slope=-1))),
        (1, but(unlearned=unlearned(slope=0))),
        (1, but(unlearned=unlearned(alike_p=0.2))),
        (2, but(audits={AuditSeries.of("iam"): audits(0.02)})),
        (2, but(audits={AuditSeries.of("iam"): audits(0.03)})),
        (2, but(audits={AuditSeries.of("ruli"): audits(0.05, raw=0.02)})),
        (2, but(audits={SMI_M: audits(0.15), **{AuditSeries.of(name): audits(0.2) for name in ATTACKS}})),
        (3, but(costs=Costs(0.1, 1.0, 20.0))),
        (4, but(audits={KERNEL_SERIES["laplacian", 4.0]: audits(0.09)})),
        (5, but(audits={FEW_ROWS[20]: audits(0.11)})),
        (6, but(unlearned={Dose.usual("fisher"): aftermath(0.9)})),
        (6, but(unlearned={Dose.usual("finetune"): aftermath(0.8)})),
    ],
)
def test_a_ruling_can_go_either_way(claim, contrary):
    rule = rulings.RULES[claim - 1]
    assert rule([as_claimed(), as_claimed()])[0] is True
    assert rule([as_claimed(), contrary])[0] is False


@pytest.mark.parametrize("scrub", [None, aftermath(1.0, separation=1.0)])
def test_scrub_is_not_ranked_without_a_rate(scrub):
    held, evidence = rulings.scrub_forgets_most([but(unlearned={Dose.usual("scrub"): scrub})])
    assert held is None
    assert "SCRUB none" in evidence


@pytest.mark.parametrize("error", [0.029, 0.031])
def test_a_draw_with_the_best_attack_does_not_make_smi_m_more_accurate(error):
    level = but(audits={AuditSeries.of("rmia"): audits(error, spread=0.01)})
    held, evidence = rulings.most_accurate([as_claimed(), level])
    assert (held, evidence.endswith("level with the best in 1.")) == (False, True)
    assert rulings.most_accurate([as_claimed(), as_claimed(), level])[0] is True

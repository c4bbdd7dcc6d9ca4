"""Counts, quality, audits and hashes, as every text gives them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from oblivia.core.evidence import Guarantee, Verdict

if TYPE_CHECKING:
    from oblivia.auditing.finding import Finding
    from oblivia.ledger.entries import Audit
    from oblivia.models.state import Copy
    from oblivia.targets.quality import Quality

_SHOWN_CLASSES = 12


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def counted_people(count: int) -> str:
    return counted(count, "person", "people")


def audit_text(audit: Finding | Audit, guarantee: Guarantee) -> str:
    text = str(audit.verdict)
    if audit.rate is not None and audit.interval:
        text += f", rate {audit.rate:.2f} (90% interval {audit.interval[0]:.2f} to {audit.interval[1]:.2f})"
    text += f". {audit.reason}"
    if guarantee == Guarantee.EXACT and audit.verdict != Verdict.FORGOTTEN:
        text += " An exact result does not rest on the audit."
    return text


def quality_rows(quality: Quality | None, before: Quality | None = None) -> list[tuple[str, str]]:
    if quality is None:
        return [("Quality", "not measured, which takes held-out rows and a model that gives scores")]

    def moved(old: float | None, new: float | None, form: str = ".3f") -> str:
        return f"{new:{form}}" if old is None else f"{old:{form}} -> {new:{form}}"

    def figure(name: str, form: str = ".3f") -> str:
        return moved(getattr(before, name, None), getattr(quality, name), form)

    where = f"on {quality.rows:,} held-out rows"
    if quality.rmse is not None:
        form = ",.0f" if 1e3 <= quality.rmse < 1e15 else ".4g"
        explained = [] if quality.r2 is None else [("R²", figure("r2"))]
        return [("Error", f"RMSE {figure('rmse', form)}, MAE {figure('mae', form)}, {where}"), *explained]
    if quality.people is not None:
        figures = f"NDCG@100 {figure('ndcg_at_100')}, recall@20 {figure('recall_at_20')}"
        return [("Ranking", f"{figures}, on {counted(quality.people, 'held-out person', 'held-out people')}")]
    if quality.loss is not None:
        return [("Loss", f"{figure('loss', '.4g')}, {where}")]
    worst = sorted(quality.recall, key=quality.recall.__getitem__)[:_SHOWN_CLASSES]
    recall = [
        f"{name}: {moved(before.recall.get(name) if before else None, quality.recall[name])}"
        for name in sorted(worst)
    ]
    balanced = figure("balanced_accuracy")
    more = " (the lowest; --json has all)" if len(quality.recall) > len(worst) else ""
    rows = [
        ("Accuracy", f"{figure('accuracy')}, balanced {balanced}, {where}"),
        ("Recall", ", ".join(recall) + more),
    ]
    if quality.roc_auc is not None:
        rows.append(
            (
                "AUC",
                f"ROC {figure('roc_auc')}, precision-recall {figure('pr_auc')}, for {quality.positive_class}",
            )
        )
    return rows


def model_hash(model_sha256: str | None) -> str:
    return f"SHA-256 {model_sha256}" if model_sha256 else "none is left, for want of rows to learn from"


def stale_notes(copies: tuple[Copy, ...]) -> list[str]:
    return [f"Stale {copy.kind} of {copy.time[:10]}, to delete or replace: {copy.path}" for copy in copies]

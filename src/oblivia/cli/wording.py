"""The workspace's results as text for people."""

from __future__ import annotations

from typing import TYPE_CHECKING

from oblivia.cli.output import columns
from oblivia.core.errors import listing
from oblivia.core.evidence import Guarantee, Verdict

if TYPE_CHECKING:
    from collections.abc import Iterator

    from oblivia.assets.model.results import Addition, Outcome, Status
    from oblivia.auditing.finding import Finding
    from oblivia.ledger.entries import Audit, Entry
    from oblivia.ledger.receipts import CheckedClaim, CheckedReceipt
    from oblivia.models.state import Copy
    from oblivia.targets.quality import Quality
    from oblivia.workspace.agent import AgentOutcome, AgentStatus

_SHOWN_CLASSES, _SHOWN_IDS, _SHOWN_COLUMNS = 12, 20, 200
_LINE_WIDTH = 84
_TYPE_HEADINGS = {kind: kind.title() for kind in ("number", "boolean", "date", "category", "text")}


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def describe_status(status: Status | AgentStatus) -> str:
    from oblivia.assets.model.results import Status

    if not isinstance(status, Status):
        return columns((name, value) for name, value in status.to_dict().items() if value is not None)
    rows = [
        ("Model", f"{status.model}, {_hash(status.model_sha256)}"),
        ("Guarantee", status.guarantee),
        ("Rows", f"{status.rows:,} of {_people(status.people)}, {status.heldout_rows:,} of them held out"),
        *([("Items", f"{status.items:,}")] if status.items else []),
        *_quality(status.quality),
        ("Public key", status.public_key),
    ]
    if status.id_kind != "text":
        rows.append(("Ids", "row numbers" if status.id_kind == "row" else f"of the kind {status.id_kind}"))
    if status.barred_people:
        rows.append(("Kept out", _people(status.barred_people)))
    if status.open_requests:
        overdue = f"{status.overdue_requests:,} overdue" if status.overdue_requests else "none overdue"
        rows.append(
            ("Requests", f"{status.open_requests:,} open, {overdue}, first deadline {status.next_deadline}")
        )
    rows += _types(status)
    notes = [*_stale(status.stale_copies), *map(str, status.misanswered)]
    if status.doubtful_people:
        notes.append(f"Doubtful, because of a twin: {_people(status.doubtful_people)}.")
    if status.doubtful_people or status.misanswered:
        notes.append("Settle each with `oblivia forget --person ID --twins erase` or `--twins distinct`.")
    if status.unsound_answers:
        notes.append(
            f"An earlier version signed 'not found' for {counted(status.unsound_answers, 'id')}, which may "
            "be "
            "false without a person column. Look for their rows with `oblivia forget --where COL=VALUE`."
        )
    if status.retrain_due:
        notes.append(
            f"A retrain is due, after {counted(status.approximate_requests, 'approximate request')}. "
            "Run `oblivia retrain`."
        )
    return "\n".join([columns(rows), *notes])


def _types(status: Status) -> Iterator[tuple[str, str]]:
    """The columns of each type, in lines that fit a terminal."""
    for kind, heading in _TYPE_HEADINGS.items():
        names = [
            f"{name} ({status.units[name]})" if name in status.units else name
            for name, own in status.types.items()
            if own == kind
        ]
        if len(names) > _SHOWN_COLUMNS:
            names[_SHOWN_COLUMNS:] = [f"and {len(names) - _SHOWN_COLUMNS:,} more, which --json lists"]
        line = ""
        for name in names:
            if line and len(line) + len(name) > _LINE_WIDTH:
                yield heading, f"{line},"
                heading = line = ""
            line += f", {name}" if line else name
        if line:
            yield heading, line


def describe_addition(addition: Addition) -> str:
    rows = [
        ("Added", counted(addition.added_rows, "row")),
        ("Skipped", f"{counted(addition.skipped_rows, 'row')} of erased people"),
        ("Rows", f"{addition.rows:,} of {_people(addition.people)}"),
        *_quality(addition.quality)[:1],
        ("Model", _hash(addition.model_sha256)),
    ]
    return columns(rows)


def describe_outcome(outcome: Outcome | AgentOutcome) -> str:
    from oblivia.assets.model.results import Outcome

    return (
        _describe_model_outcome(outcome) if isinstance(outcome, Outcome) else _describe_agent_outcome(outcome)
    )


def _describe_agent_outcome(outcome: AgentOutcome) -> str:
    rows: list[tuple[str, object]] = [("People erased", f"{outcome.people:,}")]
    others = {
        "Answered earlier": outcome.already_erased,
        "Not found": outcome.not_found,
        "Doubtful": len(outcome.doubtful),
    }
    rows += [(label, f"{count:,}") for label, count in others.items() if count]
    if outcome.people:
        rows += [
            ("Episodes erased", f"{outcome.episodes:,}"),
            ("Mode", outcome.mode),
            ("Guarantee", f"{outcome.guarantee}. {outcome.statement}"),
        ]
        if outcome.distance_bound is not None:
            rows.append(("Distance", f"at most {outcome.distance_bound:.3f}, for all erasures so far"))
    return columns([*rows, ("Receipt", outcome.receipt or "none, since no request was open")])


def _describe_model_outcome(outcome: Outcome) -> str:
    amount = f"{counted(outcome.rows, 'row')} and {_people(outcome.people)}"
    lines = []
    if outcome.already_erased:
        lines.append(f"Already dealt with by an earlier request: {_people(outcome.already_erased)}.")
    if outcome.not_found:
        lines.append(
            f"Not found, and {'to be' if outcome.dry_run else 'now'} kept out: {_people(outcome.not_found)}."
        )
    if outcome.doubtful:
        lines.append(f"Doubtful, and not settled: {listing(outcome.doubtful, _SHOWN_IDS)}.")
    if outcome.twins:
        lines.append(f"Twins, whose rows stay: {listing(outcome.twins, _SHOWN_IDS)}.")
    if outcome.dry_run:
        plan = [str(outcome.plan)] if outcome.plan else []
        return "\n".join([f"Would erase {amount}. Nothing was changed.", *lines, *plan])
    receipt = [("Receipt", outcome.receipt)] if outcome.receipt else []
    if not outcome.rows:
        answered = [("Guarantee", outcome.guarantee)] if outcome.not_found or outcome.already_erased else []
        standing = columns([*answered, *receipt]) if receipt else ""
        notes = [*lines, standing, *_stale(outcome.stale_copies)]
        return "\n".join(filter(None, ["No rows were erased.", *notes]))
    rows = [
        ("Guarantee", f"{outcome.guarantee}, by {outcome.method}: {outcome.guarantee.meaning}"),
        ("Audit", _audit(outcome.audit, outcome.guarantee)),
        *([("Overridden", "--accept let a failed check pass, and the receipt says so")] * outcome.accepted),
        *_quality(outcome.quality, outcome.quality_before),
        ("Model", _hash(outcome.model_sha256)),
        *receipt,
        *([("Proof", outcome.proof)] if outcome.proof else []),
    ]
    reminder = "The source file and any backups are yours to clean: see `oblivia filter` and `oblivia scan`."
    head = f"Erased {amount} in {outcome.seconds:.1f} s."
    return "\n".join([head, *lines, columns(rows), *_stale(outcome.stale_copies), reminder])


def describe_entry(entry: Entry) -> str:
    if erasure := entry.erasure:
        verdict = f", audit {erasure.audit.verdict}" if erasure.audit else ""
        absent = f", {erasure.not_found:,} not found" if erasure.not_found else ""
        absent += f", {erasure.doubtful:,} doubtful" if erasure.doubtful else ""
        amount = f"{counted(erasure.rows, _unit(entry))}, {_people(erasure.people)}{absent}"
        return f"{amount}; {erasure.guarantee} by {erasure.method}{verdict}"
    if "changed" in entry.details:
        changed = ", the ".join(entry.details["changed"]).replace("received", "date").replace("_", " ")
        return f"changed the {changed}" + " of 1 request" * ("requests" in entry.details)
    if "readmitted" in entry.details:
        return f"{_people(entry.details['readmitted'])} readmitted"
    if "twins" in entry.details:
        return f"{counted(entry.details['requests'], 'id')}, with --twins {entry.details['twins']}"
    for noun in ("row", "request"):
        if f"{noun}s" in entry.details:
            return counted(entry.details[f"{noun}s"], noun)
    return f"model {entry.model_sha256[:16]}" if entry.model_sha256 else ""


def describe_receipt(receipt: CheckedReceipt) -> str:
    subjects = set(map(_subject, receipt.claims))
    if alike := len(subjects) == 1:
        covers = "" if receipt.claims[0].person is None else f" It covers {subjects.pop()}."
    else:
        covers = " Its parts cover different ids, and nothing that is signed says that they are one person's."
    parts = (_claim(claim, named=not alike) for claim in receipt.claims)
    return "\n\n".join([f"The receipt is valid.{covers}", *parts])


def _subject(claim: CheckedClaim) -> str:
    if claim.person is None:
        return "a whole batch, and names nobody"
    return f"{'the row numbered' if claim.entry.id_kind == 'row' else 'the person'} {claim.person!r}"


def _claim(claim: CheckedClaim, *, named: bool) -> str:
    entry, erasure = claim.entry, claim.entry.erasure
    rows = [
        (
            "Signed",
            f"{entry.time}, as entry {entry.index} ({entry.action}), by the key {claim.key_fingerprint[:16]}",
        )
    ]
    if named:
        rows.insert(0, ("Covers", _subject(claim)))
    readmitted = []
    if again := claim.readmission:
        when = f"on {again.time[:10]}, as entry {again.index}"
        readmitted.append(("Readmitted", f"{when}, so rows under this id may have been added since"))
    if claim.standing == "doubtful":
        unsettled = "this request is not settled yet, and nothing was erased for it"
        return columns([*rows, ("Result", unsettled), *readmitted])
    if claim.standing == "not-found":
        barred = "" if again else ", and none will be taken in"
        rows.append(("Result", f"no rows were held under this id at that time{barred}"))
        if erasure and erasure.guarantee != Guarantee.EXACT:
            rows.append(("Guarantee", f"{erasure.guarantee}: {erasure.guarantee.meaning}"))
    elif erasure:
        by = f", chosen by the column {erasure.column!r}" if erasure.column else ""
        if erasure.selection == "where" and erasure.column is None:
            by = ", chosen by words in their text"
        rows.append(
            ("Erased", f"{counted(erasure.rows, _unit(entry))} and {_people(erasure.people)} in all{by}")
        )
        if erasure.rows:
            rows.append(
                ("Guarantee", f"{erasure.guarantee}, by {erasure.method}: {erasure.guarantee.meaning}")
            )
        if erasure.rows and erasure.audit:
            rows.append(("Audit", _audit(erasure.audit, erasure.guarantee)))
    if entry.model_sha256:
        rows.append(("Model", f"SHA-256 {entry.model_sha256}"))
    if entry.export_sha256:
        rows.append(("Export", f"SHA-256 {entry.export_sha256}"))
    if later := claim.upgrade:
        how = "retrained" if later.model_sha256 else "deleted"
        rows.append(
            (
                "Since then",
                f"{how} on {later.time[:10]}, so now {later.retrained}: {_hash(later.model_sha256)}",
            )
        )
    if claim.rows:
        rows.append(("Rows", claim.rows))
    rows += readmitted
    limits = [f"- {limit}" for limit in erasure.limits] if erasure else []
    return "\n".join([columns(rows), *["Limits:"] * bool(limits), *limits])


def _audit(audit: Finding | Audit, guarantee: Guarantee) -> str:
    text = str(audit.verdict)
    if audit.rate is not None and audit.interval:
        text += f", rate {audit.rate:.2f} (90% interval {audit.interval[0]:.2f} to {audit.interval[1]:.2f})"
    text += f". {audit.reason}"
    if guarantee == Guarantee.EXACT and audit.verdict != Verdict.FORGOTTEN:
        text += " An exact result does not rest on the audit."
    return text


def _quality(quality: Quality | None, before: Quality | None = None) -> list[tuple[str, str]]:
    if quality is None:
        return [("Quality", "not measured, for want of held-out rows or of scores")]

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


def _hash(model_sha256: str | None) -> str:
    return f"SHA-256 {model_sha256}" if model_sha256 else "none is left, for want of rows to learn from"


def _stale(copies: tuple[Copy, ...]) -> list[str]:
    return [f"Stale {copy.kind} of {copy.time[:10]}, to delete or replace: {copy.path}" for copy in copies]


def _unit(entry: Entry) -> str:
    """An agent's entries name its mode, and count episodes."""
    return "episode" if "mode" in entry.details else "row"


def _people(count: int) -> str:
    return counted(count, "person", "people")

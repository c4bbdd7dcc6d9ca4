"""`oblivia proof`: prove a retraining, or verify one."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, Parameter

from oblivia.cli.commands.proof_classic import canary, mark, trial
from oblivia.cli.options import Jobs, Json, OptionalData, People, Scheduler, SigningKey, WorkspacePath
from oblivia.cli.output import columns, emit
from oblivia.cli.reading import PLAIN, Reading
from oblivia.cli.wording.figures import counted, counted_people
from oblivia.core.errors import InputError

if TYPE_CHECKING:
    from oblivia.proofs.auditor import Answer

app = App(
    name="proof",
    help="""Prove a retraining, or verify one.

```
oblivia forget -w ws --person 17 --prove proof
oblivia proof verify proof --key ws/public.pem
```""",
)

Output = Annotated[Path, Parameter(name=["--output", "-o"])]
ProviderKey = Annotated[Path, Parameter(help="The provider's public key.")]
AuditorKey = Annotated[Path, Parameter(help="Your private key, from `proof keygen`.")]
Since = Annotated[
    Path | None,
    Parameter(help="An earlier commitment, log, proof or personal receipt that the log must extend."),
]


@app.command(sort_key=0)
def verify(
    proof: Path,
    /,
    *,
    key: ProviderKey,
    auditor: Path | None = None,
    challenge: Path | None = None,
    spot: int | None = None,
    tolerance: float = 0.0,
    since: Since = None,
    factory: str | None = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    json: Json = False,
) -> int:
    """Replay a proof. Exit 3 if it is wrong, and 4 if it differs on a machine unlike the provider's.

    ```
    oblivia proof verify proof --key provider.pem --auditor auditor.public.pem --jobs 2
    ```

    Args:
        proof: The proof's folder. No workspace is needed.
        auditor: The public key that must have issued the nonce. Without it a proof counts as self-attested.
        challenge: Replay only the segments that this file from `proof challenge` draws.
        spot: Replay only this many segments, drawn afresh.
        tolerance: Let a segment drift by this share of its length, such as 0.01, on another machine.
        factory: The provider's own architecture, as MODULE:FACTORY. This runs its code.
    """
    from oblivia.core.workers import Workers
    from oblivia.models.kinds import is_refitted
    from oblivia.proofs import verification

    found = verification.verify(
        proof,
        key,
        auditor=auditor,
        challenge=challenge,
        spot=spot,
        tolerance=tolerance,
        since=since,
        factory=factory,
        workers=Workers(jobs, scheduler),
    )
    extent = "refitted" if is_refitted(found.model) else f"{len(found.replayed)} of {found.segments} segments"
    closeness = "bit for bit" if found.exact else f"within a drift of {found.largest_drift:.2g}"
    rows = [
        ("Verified", found.attestation),
        ("Model", f"{found.model}, {found.model_sha256}"),
        ("Trained on", f"{counted(found.rows, 'row')} of {counted_people(found.people)}"),
        ("People root", found.people_root),
        (
            "Removed",
            f"{counted(found.removed_rows, 'training row')} (held-out ones do not count) "
            f"and none added, since the rows that the provider dates {found.ingested_at}",
        ),
        ("Earlier tries", _tries(found.retries, found.abandoned)),
        ("Replay", f"{extent}, {closeness}, in {found.seconds:.1f} s"),
        *(("Note", limit) for limit in found.limits),
    ]
    emit(found, columns(rows), json=json)
    return 0


@app.command(sort_key=1)
def keygen(*, output: Output, json: Json = False) -> int:
    """Auditor: make the key that issues your nonces and challenges.

    ```
    oblivia proof keygen -o auditor.pem
    ```

    Args:
        output: The private key. Its public half is written beside it.
    """
    from oblivia.proofs.auditor import make_auditor_key

    public = make_auditor_key(output)
    text = columns(
        [("Private key", f"{output} (whoever reads it can foresee your nonces)"), ("Public key", public)]
    )
    emit({"private_key": output, "public_key": public}, text, json=json)
    return 0


@app.command(sort_key=2)
def commit(
    *,
    workspace: WorkspacePath,
    output: Output,
    person: People = None,
    from_file: Annotated[OptionalData, Parameter(name="--from")] = None,
    pending: Annotated[bool, Parameter(show_default=False)] = False,
    reading: Reading = PLAIN,
    signing_key: SigningKey = None,
    json: Json = False,
) -> int:
    """Provider: commit to the rows of the next model, without the people whom you name.

    With nobody named, it commits to the present rows, which covers earlier erasures.

    ```
    oblivia proof commit -w ws --person 17 -o commitment.json
    ```

    Args:
        output: The file to send to the auditor. It holds no rows.
        from_file: A file of ids.
        pending: Everyone who has an open request.
    """
    from oblivia.workspace.provable import ProvableWorkspace

    if person and from_file:
        raise InputError("Give either --person or --from.")
    provider = ProvableWorkspace(workspace, signing_key=signing_key)
    listed = reading.source(from_file)
    people = provider.read_ids(listed, reading=reading.options()) if listed else person
    made = provider.commit_proof(output, people=people, pending=pending)
    rows = [
        ("Committed to", f"{counted(made.rows, 'training row')} of {counted_people(made.people)}"),
        (
            "Not erased yet",
            f"{counted(made.people_to_erase, 'person', 'people')}, until `oblivia proof retrain`",
        ),
        ("Next", f"Send {output} to the auditor, who answers it with `oblivia proof nonce`."),
    ]
    emit(made, columns(rows), json=json)
    return 0


@app.command(sort_key=3)
def nonce(
    commitment: Path,
    /,
    *,
    key: ProviderKey,
    auditor_key: AuditorKey,
    output: Output,
    since: Since = None,
    json: Json = False,
) -> int:
    """Auditor: answer a commitment with the nonce that fixes its training.

    ```
    oblivia proof nonce commitment.json --key provider.pem --auditor-key auditor.pem -o nonce.json
    ```

    Args:
        commitment: The file from `proof commit`.
        output: The file to send back.
    """
    from oblivia.proofs.auditor import issue_nonce

    answer = issue_nonce(commitment, output, key=key, auditor_key=auditor_key, since=since)
    return _emit_answer(answer, f"Send {output} to the provider, who runs `oblivia proof retrain`.", json)


@app.command(sort_key=4)
def retrain(
    *,
    workspace: WorkspacePath,
    nonce: Path,
    output: Output,
    signing_key: SigningKey = None,
    json: Json = False,
) -> int:
    """Provider: erase whom the commitment left out, retrain under the auditor's nonce, and write the proof.

    ```
    oblivia proof retrain -w ws --nonce nonce.json -o proof
    ```

    Args:
        nonce: The file from `proof nonce`.
        output: A new folder. It will hold the retained rows.
    """
    from oblivia.workspace.provable import ProvableWorkspace

    proved = ProvableWorkspace(workspace, signing_key=signing_key).answer_nonce(nonce, output)
    rows = [("Proof", proved.proof), ("Model", proved.model_sha256)]
    if erasure := proved.erasure:
        rows += [
            ("Erased", f"{counted(erasure.rows, 'row')} of {counted(erasure.people, 'person', 'people')}"),
            ("Receipt", str(erasure.receipt)),
        ]
        rows += [
            (f"Stale {copy.kind}", f"{copy.path} holds erased data. Delete it.")
            for copy in erasure.stale_copies
        ]
    emit(proved, columns(rows), json=json)
    return 0


@app.command(sort_key=5)
def challenge(
    proof: Path,
    /,
    *,
    key: ProviderKey,
    auditor_key: AuditorKey,
    output: Output,
    checks: int = 5,
    json: Json = False,
) -> int:
    """Auditor: draw the segments of a spot check, in a signed file that others can verify with.

    ```
    oblivia proof challenge proof --key provider.pem --auditor-key auditor.pem --checks 8 -o challenge.json
    ```

    Args:
        proof: The proof's folder, or the provider's `proof log` after the retraining.
        output: The file for `proof verify --challenge`.
        checks: How many segments to draw.
    """
    from oblivia.proofs.auditor import issue_challenge

    answer = issue_challenge(proof, output, key=key, auditor_key=auditor_key, checks=checks)
    return _emit_answer(answer, f"Give {output} to `oblivia proof verify --challenge`.", json)


@app.command(sort_key=6)
def log(*, workspace: WorkspacePath, output: Output, json: Json = False) -> int:
    """Provider: write the log of commitments and runs, which anyone may see.

    ```
    oblivia proof log -w ws -o proof-log.json
    ```

    Args:
        output: The file to write.
    """
    from oblivia.workspace.provable import ProvableWorkspace

    messages = ProvableWorkspace(workspace).export_proof_log(output)
    emit(
        {"path": output, "messages": messages}, f"Wrote {messages:,} signed messages to {output}.", json=json
    )
    return 0


@app.command(sort_key=7)
def compare(earlier: Path, later: Path, /, *, key: ProviderKey, json: Json = False) -> int:
    """Check that the log only grew between two heads. Exit 3 if it was forked or cut short.

    ```
    oblivia proof compare receipt.json proof-log.json --key provider.pem
    ```

    Args:
        earlier: A personal receipt, commitment, log or proof.
        later: A commitment, log or proof.
    """
    from oblivia.proofs.auditor import compare_logs

    found = compare_logs(earlier, later, key=key)
    emit(
        found,
        f"The log of {found.messages:,} messages extends the one of {found.earlier_messages:,}.",
        json=json,
    )
    return 0


app.command(mark, sort_key=8)
app.command(canary, sort_key=9)
app.command(trial, sort_key=10)


def _tries(retries: int, abandoned: int) -> str:
    return f"{counted(retries, 'run')} on the same rows, {counted(abandoned, 'commitment')} given up"


def _emit_answer(answer: "Answer", next_step: str, json: bool) -> int:
    rows = [
        ("Committed", f"{counted(answer.rows, 'training row')} of {counted_people(answer.people)}"),
        ("Removed", f"{counted(answer.removed_rows, 'row')} of the training set, since rows were last added"),
        ("Earlier tries", _tries(answer.retries, answer.abandoned)),
        ("Next", next_step),
    ]
    emit(answer, columns(rows), json=json)
    return 0

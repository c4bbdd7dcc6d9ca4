"""What a proof that passed has not established, in the sentences that `verify` prints."""

from oblivia.ledger.keys import PublicKey, fingerprint
from oblivia.proofs import dates
from oblivia.proofs.messages import Ingest, Log, Nonce
from oblivia.proofs.replay import Replayed
from oblivia.proofs.terms import NetworkTerms, Terms


def limits_of(
    log: Log,
    terms: Terms,
    replayed: Replayed,
    *,
    provider: PublicKey,
    audited: bool,
    known: int | None,
    chance: float,
) -> tuple[str, ...]:
    """`known` is the number of messages that the verifier had seen before, if it gave `--since`."""
    signer, seeded = log.latest(Nonce)[1].draw.signer, isinstance(terms.model, NetworkTerms)
    sentences = {
        f"The nonce is from the key {fingerprint(signer)[:12]}. If that is your auditor's, add --auditor.": (
            not audited and signer != provider
        ),
        **(_about_the_seed(log, provider) if seeded else {}),
        **(_about_the_code(log, replayed) if replayed.own_code else {}),
        f"One bad segment can swap the model, and this spot check finds one with a chance of {chance:.0%}.": (
            chance < 1
        ),
        "The replay was close but not exact, which cannot vouch for single rows.": (
            max(replayed.drifts.values()) > 0
        ),
        "The temperature is from held-out rows, and is not proved. It changes no class.": (
            not seeded and not terms.layout.task
        ),
        "The dates are the provider's own, so it is not established when the rows came in.": True,
        "The log's dates run backwards or lie in the future, so some of them are wrong.": (
            not dates.are_possible(log)
        ),
        "The rows were logged anew after the file that you gave with --since, so some may be new.": (
            known is not None and log.latest(Ingest)[0] >= known
        ),
        "A proof names nobody, so it is not established who was removed. To check for one person, run "
        "`receipt check` on their receipt, and give that receipt here with --since.": True,
        "A copy of an erased row that came in under another person's name would pass.": True,
    }
    return tuple(sentence for sentence, applies in sentences.items() if applies)


def _about_the_seed(log: Log, provider: PublicKey) -> dict[str, bool]:
    own = log.latest(Nonce)[1].draw.signer == provider
    elsewhere = sum(
        nonce.draw.signer != provider and not log.repeats(run) for nonce, run in log.earlier_runs()
    )
    better = "Each may have been a try for a better seed."
    return {
        "The provider chose the nonce, and could have tried many for one that suits it.": own,
        f"{log.abandoned} commitment(s) were given up. {better}": log.abandoned > 0,
        f"{log.retries} earlier run(s) were on the same rows. {better}": log.retries > 0,
        f"{elsewhere} earlier run(s) had an auditor's nonce and other rows. Erasing or adding one row "
        "is enough to get another seed.": elsewhere > 0,
        "It is not established that the provider asked for no other nonce, later or on a copy of this log. "
        "The auditor can tell, by `proof compare` of each commitment they answered with this proof.": not own,
    }


def _about_the_code(log: Log, replayed: Replayed) -> dict[str, bool]:
    versions = {message.body.code_sha256 for message in log.messages if isinstance(message.body, Ingest)}
    return {
        "It is not established that the factory's code was fixed before the nonce: no hash of it was "
        "logged, or yours has no source file to compare.": not replayed.same_code,
        "The factory's source was logged before the nonce. Installed packages, and whatever it reads as "
        "it runs, were not, and may have changed since.": replayed.same_code,
        "The factory's code was changed or first logged after the first rows, so it may have been written "
        "with knowledge of erased ones.": len(versions) > 1,
    }

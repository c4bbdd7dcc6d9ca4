"""Which workspaces may run the commands or import the factories that they name.

The permission is kept in the user's own settings, for one folder and one exact code, so it cannot travel
with a copy.
"""

from collections.abc import Sequence
from pathlib import Path

from oblivia.core.errors import InputError
from oblivia.core.hashing import digest
from oblivia.store.snapshot import Snapshot


def allow(snapshot: Snapshot, code: Sequence[str]) -> None:
    if code:
        mark = _mark(snapshot, code)
        mark.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        mark.touch()


def is_allowed(snapshot: Snapshot, code: Sequence[str]) -> bool:
    return not code or _mark(snapshot, code).exists()


def require(snapshot: Snapshot, code: Sequence[str]) -> None:
    if not is_allowed(snapshot, code):
        lines = "".join(f"\n  {line}" for line in code)
        raise InputError(
            f"{snapshot.root} was made elsewhere or by someone else, and would run:{lines}\n"
            f"If you trust that, run: oblivia trust -w {snapshot.root}"
        )


def _mark(snapshot: Snapshot, code: Sequence[str]) -> Path:
    from platformdirs import user_config_path

    name = digest("trust", bytes(snapshot.root.resolve()), snapshot.manifest.ledger_id, *code)
    return user_config_path("oblivia") / "trusted" / name.hex()

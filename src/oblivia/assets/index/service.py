"""Stopping the process that has a store open, and starting it again."""

import os
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from oblivia.assets.index.settings import Service
from oblivia.core.errors import InputError, warn
from oblivia.models.script.commands import split_command

TIMEOUT_SECONDS = 600


def service_of(stop: str | Sequence[str] | None, start: str | Sequence[str] | None) -> Service | None:
    if stop is None and start is None:
        return None
    if stop is None or start is None:
        raise InputError("--stop-command and --start-command go together. Give both, or neither.")
    return Service(stop=split_command(stop), start=split_command(start), folder=str(Path.cwd()))


def code_of(service: Service | None) -> tuple[str, ...]:
    commands = (service.stop, service.start) if service else ()
    return tuple(f"{shlex.join(words)} (in {service.folder})" for words in commands if service)


@contextmanager
def paused(service: Service | None) -> Iterator[None]:
    """Neither failure stops an erasure: after a kill it is stopped already, and an open store is refused."""
    if service is None:
        yield
        return
    try:
        _run(service.stop, service.folder, "The store may have been in use.")
        yield
    finally:
        _run(service.start, service.folder, "Whatever uses the store may be down. Start it yourself.")


def _run(words: tuple[str, ...], folder: str, advice: str) -> None:
    """What it starts must outlive us, so it gets a session of its own and none of our pipes."""
    environment = {key: value for key, value in os.environ.items() if key != "OBLIVIA_SIGNING_KEY"}
    try:
        subprocess.run(
            words,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            timeout=TIMEOUT_SECONDS,
            check=True,
        )
    except subprocess.CalledProcessError as cause:
        warn(f"`{shlex.join(words)}` failed with exit code {cause.returncode}. {advice}")
    except (subprocess.TimeoutExpired, OSError) as cause:
        what = f"could not be run: {cause.strerror}" if isinstance(cause, OSError) else "did not end in time"
        warn(f"`{shlex.join(words)}` {what}. {advice}")

"""Running the user's own commands: with no shell, with a time limit, and leaving no process behind."""

import os
import shlex
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress

from oblivia.core.errors import InputError

DEFAULT_TIMEOUT_SECONDS = 6 * 3600.0

_TAIL_CHARACTERS = 2000
_SHELL_WORDS = {"|", "||", "&&", ";", "<", ">", ">>", "&"}


def split_command(command: str | Sequence[str]) -> tuple[str, ...]:
    try:
        words = tuple(shlex.split(command) if isinstance(command, str) else map(str, command))
    except ValueError as cause:
        raise InputError(f"Cannot read the command {command!r}: {cause}. Check its quotes.") from None
    if not words or (isinstance(command, str) and _SHELL_WORDS.intersection(words)):
        raise InputError(f"The command {command!r} must be one program and its arguments: no shell runs it.")
    return words


def run_command(
    command: Sequence[str], folder: str, variables: Mapping[str, str], timeout_seconds: float
) -> str:
    """Returns the end of the command's output, worded to close an error message."""
    name = shlex.join(command)
    # The script has no business with the key that signs for it.
    inherited = {key: value for key, value in os.environ.items() if key != "OBLIVIA_SIGNING_KEY"}
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=inherited | dict(variables),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
    except OSError as cause:
        raise InputError(f"Cannot run `{name}` in {folder}: {cause.strerror}. Check the command.") from None
    # Only the end is kept, and only in memory, since a script may print rows.
    tail: deque[int] = deque(maxlen=_TAIL_CHARACTERS)
    reader = threading.Thread(target=_drain, args=(process, tail), daemon=True)
    reader.start()
    try:
        failure = f"failed with exit code {process.returncode}" if process.wait(timeout_seconds) else None
    except subprocess.TimeoutExpired:
        failure = f"ran past its limit of {timeout_seconds:g} seconds (--timeout) and was stopped"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    reader.join(timeout=1)
    text = bytes(tail.copy()).decode(errors="replace").strip()
    output = f" Its output ended with:\n{text}" if text else " It printed nothing."
    if failure:
        raise InputError(f"`{name}` {failure}. Nothing was changed.{output}")
    return output


def _drain(process: "subprocess.Popen[bytes]", tail: deque[int]) -> None:
    assert process.stdout is not None
    with process.stdout as pipe:
        while chunk := pipe.read(2**16):
            tail.extend(chunk[-_TAIL_CHARACTERS:])

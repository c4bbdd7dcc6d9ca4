"""Failures at the nth call that changes the disk."""

import errno
import itertools
import os
from contextlib import contextmanager

import pytest

from oblivia.store import store, transaction


class Killed(BaseException):
    """Stands for the death of the process: from then on nothing reaches the disk."""


@contextmanager
def failing_at(step, *, killed):
    """Yields a list that fills if the failure strikes. Without `killed`, the disk is full once."""
    calls, struck = [], []

    def guarded(original, partly=None):
        def call(*arguments, **options):
            calls.append(original)
            if len(calls) == step:
                struck.append(original)
                if partly:
                    partly(*arguments)
                raise Killed if killed else OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            if struck and killed:
                raise Killed
            return original(*arguments, **options)

        return call

    def half_written(path, content, _):
        path.write_bytes(content[: len(content) // 2])

    with pytest.MonkeyPatch.context() as patch:
        for module in (store, transaction):
            patch.setattr(module, "write_new", guarded(module.write_new, half_written))
            patch.setattr(module, "sync", guarded(module.sync))
        for name in ("replace", "unlink", "rmdir", "mkdir"):
            patch.setattr(os, name, _sparing_the_lock(guarded(getattr(os, name)), getattr(os, name)))
        try:
            yield struck
        except Killed:
            assert killed


def _sparing_the_lock(guarded, original):
    """The kernel frees a dead process's lock, so freeing it here must not fail."""
    return lambda path, *rest, **options: (original if str(path).endswith("lock") else guarded)(
        path, *rest, **options
    )


def dies_at(step, work):
    """Run `work`, which must give something true, in a process that ends abruptly at that step on disk.

    Returns False if it has fewer steps.
    """
    if (child := os.fork()) == 0:
        steps = itertools.count()

        def fatal(call):
            return lambda *args, **kwargs: os._exit(9) if next(steps) == step else call(*args, **kwargs)

        try:
            for name in ("fsync", "rename", "replace", "unlink", "rmdir", "link"):
                setattr(os, name, fatal(getattr(os, name)))
            os._exit(not work())
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, 9)
    return code == 9

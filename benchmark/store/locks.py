"""Which process is training a run. A dead process's lock is always freed."""

import errno
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

LEASE_SECONDS = 30.0


def try_lock(path: Path) -> BaseFileLock | None:
    """The lock, unless a living process has it."""
    try:
        try:
            lock: BaseFileLock = FileLock(path, blocking=False, fallback_to_soft=False)
            lock.acquire()
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise
            # This file system has no flock, so the holder must keep showing that it is alive.
            lock = _lease(path.absolute().with_suffix(".lease"))
            lock.acquire()
    except Timeout:
        return None
    return lock


@cache
def _lease(path: Path) -> BaseFileLock:
    """The same object every time, since it measures how long the holder has been silent."""
    return SoftFileLease(path, lease_duration=LEASE_SECONDS, blocking=False)

"""An exclusive lock on an output directory. The operating system releases it when the process exits."""

from pathlib import Path
from typing import Self

import filelock

from keras_nmt.errors import Parameter, UserError


class DirectoryLock:
    """A context manager that locks `directory` on entry if it has a lock file, so that a second run fails early.

    Call `acquire` once a new directory exists.
    """

    def __init__(self, directory: Path) -> None:
        self.path = directory / ".lock"
        self._lock = filelock.FileLock(self.path, blocking=False)

    def __enter__(self) -> Self:
        if self.path.exists():
            self.acquire()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._lock.release(force=True)

    def acquire(self) -> None:
        """Take the lock. Raises `UserError` if another process holds it."""
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise UserError(
                t"Another run is training in {self.path.parent}. Wait for it, or choose another {Parameter('out')}."
            ) from None

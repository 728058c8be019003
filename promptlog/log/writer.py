"""Appending whole lines to a rotating file that other processes write too."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from promptlog.log import private
from promptlog.log.settings import backup_of

_PATIENCE_SECONDS = 2.0


def lock_of(file: Path) -> Path:
    # A dot name keeps it out of `"$LOG"*`.
    return file.with_name(f".{file.name}.lock")


class Writer:
    """Holds nothing open between writes, so the files may be moved, truncated or deleted at any time."""

    def __init__(self, file: Path, rotate_bytes: int | None) -> None:
        self.file = file
        self.rotate_bytes = rotate_bytes
        self._patience = _PATIENCE_SECONDS

    def append(self, line: bytes) -> None:
        """Write `line`, which ends in a newline. Raises OSError."""
        private.make_folder(self.file.parent)
        with self._lock() as locked:
            if locked:
                self._rotate()
            with open(self.file, "a+b", buffering=0, opener=private.opener) as log:
                size = log.seek(0, os.SEEK_END)
                if size:
                    log.seek(size - 1)
                    if log.read(1) != b"\n":
                        line = b"\n" + line
                try:
                    rest = memoryview(line)
                    while rest:
                        rest = rest[log.write(rest) :]
                except OSError:
                    if locked:
                        with suppress(OSError):
                            log.truncate(size)
                    raise

    @contextmanager
    def _lock(self) -> Iterator[bool]:
        """Without the lock a line is still appended, in one write; only rotation has to wait."""
        lock = FileLock(lock_of(self.file), mode=0o600)
        try:
            lock.acquire(timeout=self._patience, poll_interval=0.001)
        except (OSError, NotImplementedError):
            self._patience = 0.02
        else:
            self._patience = _PATIENCE_SECONDS
        try:
            yield lock.is_locked
        finally:
            lock.release()

    def _rotate(self) -> None:
        # Windows refuses the rename while a reader has the file open; the next write tries again.
        with suppress(FileNotFoundError, PermissionError):
            if self.rotate_bytes and self.file.is_file() and self.file.stat().st_size >= self.rotate_bytes:
                self.file.replace(backup_of(self.file))

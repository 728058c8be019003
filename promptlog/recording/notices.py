"""Reporting capture's failures on stderr without flooding it."""

import atexit
import sys
import threading
import time
from contextlib import suppress

from promptlog.errors import PromptlogError

_QUIET_SECONDS = 60.0


class Notices:
    """Says each thing at once, then at most once a minute and at exit, with how often it happened."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._said: dict[str, float] = {}
        self._unsaid: dict[str, int] = {}

    def say(self, message: str) -> None:
        with self._lock:
            now = time.monotonic()
            if now - self._said.get(message, -_QUIET_SECONDS) >= _QUIET_SECONDS:
                self._said[message] = now
                _print(message, self._unsaid.pop(message, 0) + 1)
                return
            if not self._unsaid:
                atexit.register(self.flush)
            self._unsaid[message] = self._unsaid.get(message, 0) + 1

    def flush(self) -> None:
        with self._lock:
            while self._unsaid:
                message, times = self._unsaid.popitem()
                _print(message, times, more=True)


def cause_of(error: Exception) -> str:
    if isinstance(error, PromptlogError):
        return str(error)
    return error.strerror if isinstance(error, OSError) and error.strerror else f"{type(error).__name__}: {error}"


def _print(message: str, times: int, more: bool = False) -> None:
    tally = f" ({times} more {'time' if times == 1 else 'times'})" if more or times > 1 else ""
    with suppress(Exception):  # Stderr may be closed, or on the disk that is full.
        sys.stderr.write(f"promptlog: {message}{tally}\n")

"""Work that is too slow for the screen's own thread: it reports at a pace, and stops when it is cancelled."""

import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar

from textual.dom import DOMNode
from textual.worker import Worker, get_current_worker

_SECONDS_FOR_A_KEY = 0.05
_is_long = ContextVar("is_long", default=False)
"""Whether this work keeps a Pace. Other work is what the user is waiting for."""


class _Cancelled(Exception):
    pass


def in_thread(owner: DOMNode, work: Callable[[], None], group: str = "default") -> Worker[None]:
    """Cancels the owner's earlier work in that group. So does closing the owner."""

    def run() -> None:
        _is_long.set(False)  # Textual reuses its threads, and their context.
        with suppress(_Cancelled):
            stop_if_cancelled()
            work()

    return owner.run_worker(run, thread=True, exclusive=True, group=group)


def stop_if_cancelled() -> None:
    if get_current_worker().is_cancelled:
        raise _Cancelled


def wait_until(condition: Callable[[], object]) -> None:
    while not condition():
        stop_if_cancelled()
        time.sleep(0.02)


class Pace:
    _quiet_until = 0.0

    def __init__(self, first: float = 0.1) -> None:
        self._due = time.monotonic() + first
        self._reported = False

    @classmethod
    def give_way(cls) -> None:
        """Pause all long work while a key is answered. Each time that the screen's thread waits, it loses the GIL."""
        cls._quiet_until = time.monotonic() + _SECONDS_FOR_A_KEY

    @classmethod
    def wait_for_keys(cls) -> None:
        if _is_long.get() and (pause := cls._quiet_until - time.monotonic()) > 0:
            time.sleep(pause)

    def due(self) -> bool:
        """Whether it is time to report again. Ends the work if it was cancelled."""
        _is_long.set(True)
        if self._reported:
            self.wait_for_keys()
        stop_if_cancelled()
        if due := time.monotonic() >= self._due:
            self._due, self._reported = time.monotonic() + 0.1, True
        return due

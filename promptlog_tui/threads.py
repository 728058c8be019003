"""Work that is too slow for the screen's own thread: it reports at a pace, and stops when it is cancelled."""

import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar

from textual.dom import DOMNode
from textual.worker import Worker, get_current_worker

_SECONDS_FOR_A_KEY = 0.05
_SECONDS_FOR_A_BOX = 0.1
_SECONDS_BETWEEN_KEYS = 0.3
_SECONDS_TO_NOTICE_A_KEY = 0.002
_BREATH, _BETWEEN_BREATHS = 0.0003, 0.004
_began = ContextVar("began", default=0.0)
"""When this thread's work did. Zero on the screen's own."""
_is_long = ContextVar("is_long", default=False)
"""Whether this work keeps a Pace. Other work is what the user is waiting for."""


class _Cancelled(Exception):
    pass


def in_thread(owner: DOMNode, work: Callable[[], None], group: str = "default") -> Worker[None]:
    """Cancels the owner's earlier work in that group. So does closing the owner."""

    def run() -> None:
        _is_long.set(False)  # Textual reuses its threads, and their context.
        _began.set(time.monotonic())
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
    _last_key = 0.0

    def __init__(self, first: float = 0.1) -> None:
        self._due = time.monotonic() + first
        self._reported = False
        self._breath_due = 0.0

    @classmethod
    def give_way(cls) -> None:
        """Pause all long work while a key is answered. Each time that the screen's thread waits, it loses the GIL."""
        cls._last_key = time.monotonic()

    @classmethod
    def wait_for_a_lull(cls) -> None:
        """Before a stage that will hold the GIL. A key that came during the last one has yet to be read."""
        if not _began.get():
            return
        time.sleep(_SECONDS_TO_NOTICE_A_KEY)
        if _is_long.get() or cls._last_key > _began.get():
            end = time.monotonic() + cls._left_of(_SECONDS_BETWEEN_KEYS if _is_long.get() else _SECONDS_FOR_A_BOX)
            wait_until(lambda: time.monotonic() >= end)
        stop_if_cancelled()  # Else its successors would queue behind it, and use up Textual's few threads.

    @classmethod
    def _left_of(cls, seconds: float) -> float:
        return max(0.0, cls._last_key + seconds - time.monotonic())

    def due(self) -> bool:
        """Whether it is time to report again. Ends the work if it was cancelled."""
        _is_long.set(True)
        if self._reported and (pause := self._left_of(_SECONDS_FOR_A_KEY)):
            time.sleep(pause)
        elif time.monotonic() >= self._breath_due:
            # A thread that reads often takes the GIL back before one that waits for it has woken, and starves that one.
            time.sleep(_BREATH)
            self._breath_due = time.monotonic() + _BETWEEN_BREATHS
        stop_if_cancelled()
        if due := time.monotonic() >= self._due:
            self._due, self._reported = time.monotonic() + 0.1, True
        return due

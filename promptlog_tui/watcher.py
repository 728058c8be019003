"""Keeping the timeline level with the disk, in a thread."""

import gc
from dataclasses import dataclass

from textual.message import Message
from textual.widget import Widget
from textual.worker import Worker

from promptlog.errors import PromptlogError
from promptlog.sources.timeline import Timeline
from promptlog_tui.browsing import Tree
from promptlog_tui.threads import Pace, in_thread

POLL_SECONDS = 0.5
_FREEZE_AFTER_BYTES = 64 * 2**20


@dataclass
class Scanning(Message):
    share: float


@dataclass
class Refreshed(Message):
    tree: Tree


@dataclass
class Failed(Message):
    reason: str


class Watcher:
    def __init__(self, timeline: Timeline, listener: Widget) -> None:
        self._timeline, self._listener = timeline, listener
        self._worker: Worker[None] | None = None
        self._stale = True
        self._failure = ""

    def look(self) -> None:
        if self._worker is None or self._worker.is_finished:
            self._worker = in_thread(self._listener, self._refresh, "scan")

    def _refresh(self) -> None:
        pace, done = Pace(), 0

        def advance(count: int) -> None:
            nonlocal done
            done += count
            if pace.due():
                self._stale = True
                gc.freeze()  # Walking this many records, the collector would hold up a key.
                self._listener.post_message(Scanning(done / max(1, self._timeline.size)))

        try:
            if self._timeline.refresh(advance) or self._stale:
                tree = self._timeline.tree()
                if done > _FREEZE_AFTER_BYTES:
                    gc.freeze()
                self._stale, self._failure = False, ""
                self._listener.post_message(Refreshed(tree))
        except PromptlogError as error:
            if str(error) != self._failure:
                self._stale, self._failure = True, str(error)
                self._listener.post_message(Failed(self._failure))

"""One use of the filter box: the list follows the typing, enter keeps it so, and escape puts all back."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from textual.worker import Worker

from promptlog_tui.filters import Filter
from promptlog_tui.panes.status import show_status
from promptlog_tui.screens.ask import Ask
from promptlog_tui.screens.frame import Frame
from promptlog_tui.threads import Pace, in_thread


class Filtering:
    def __init__(self, frame: Frame) -> None:
        self._frame, self._browsing = frame, frame.browsing
        self._region = "sessions" if frame.focused is frame.sessions else "timeline"
        self._listing = frame.sessions if self._region == "sessions" else frame.timeline
        self._wanted = self._before = self._browsing.filters[self._region]
        self._request, self._was_following = self._browsing.request, self._browsing.following
        self._work: Worker[None] | None = None

    def ask(self) -> None:
        box = Ask(f"Filter the {self._region}", self._before.HINT, self._before.text, typing=self._typed)
        self._frame.app.push_screen(box, self._closed)

    def _typed(self, text: str) -> None:
        if text == self._wanted.text:
            return
        self._wanted = wanted = type(self._before)(text)
        if wanted and (rows := wanted.slow_rows(self._browsing.timeline)):
            self._work = in_thread(self._frame, partial(self._judge, wanted, rows), "filter")
        else:
            self._show(wanted)

    def _closed(self, text: str | None) -> None:
        if text is not None:
            self._typed(text)
            if self._work and not self._work.is_finished:
                self._frame.app.hold_keys(self._work)
            return
        if self._request and self._request is not self._browsing.request and not self._browsing.following:
            self._frame.select(self._request)
        self._wanted = self._before
        self._show(self._before)
        self._browsing.following = self._was_following
        show_status(self._frame.status, self._browsing)

    def _judge(self, chosen: Filter[Any], rows: Sequence[object]) -> None:
        pace = Pace(first=0.2)
        for done, row in enumerate(rows):
            chosen.passes(row)
            if done % 64 == 0 and pace.due():
                self._frame.call_later(self._tell, chosen, done / len(rows))
        self._frame.call_later(self._show, chosen)

    def _tell(self, chosen: Filter[Any], share: float) -> None:
        if chosen is self._wanted:
            self._listing.border_title = f"Filtering: {share:.0%}"

    def _show(self, chosen: Filter[Any]) -> None:
        if chosen is self._wanted:
            self._frame.workers.cancel_group(self._frame, "filter")
            self._browsing.filters[self._region] = chosen
            self._frame.show_lists()
            if not self._listing.on_cursor and chosen is not self._before:
                self._listing.go(self._listing.cursor)

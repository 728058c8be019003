"""Totals over the whole log."""

from collections.abc import Iterator
from typing import ClassVar

from textual.binding import Binding, BindingType

from promptlog.analysis.stats import GROUPINGS, totals
from promptlog.present.folds import Fold, line, paragraph
from promptlog.present.stats import stats_table
from promptlog.sources.request import TRANSCRIPT, Request
from promptlog_tui.browsing import Browsing
from promptlog_tui.screens.report import Progress, Report


class Stats(Report):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,l,tab,t", "regroup(1)", "Next grouping", id="stats.next", priority=True),
        Binding("left,h,shift+tab", "regroup(-1)", "Previous grouping", id="stats.previous", priority=True),
    ]

    def __init__(self, browsing: Browsing) -> None:
        super().__init__("Totals by session", self._table, "← → regroup · esc closes")
        self._browsing, self._by = browsing, "session"

    def action_regroup(self, step: int) -> None:
        names = list(GROUPINGS)
        self._by = names[(names.index(self._by) + step) % len(names)]
        self.ask(f"Totals by {self._by}", self._table)

    def _table(self, progress: Progress) -> list[Fold]:
        timeline, by = self._browsing.timeline, self._by
        requests = [request for request in timeline.requests if request.kind != TRANSCRIPT]

        def counted() -> Iterator[Request]:
            for done, request in enumerate(requests):
                progress(done / len(requests))
                yield request

        lines = stats_table(totals(timeline, counted(), by, self._browsing.pricer), by, timeline).lines()
        return [line((lines[0], "dim")), *map(line, lines[1:])] if lines else [paragraph("There are no requests.")]

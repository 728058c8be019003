"""The pane that shows one request, a tab at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from textual.content import Content
from textual.message import Message
from textual.timer import Timer

from promptlog.analysis.explain import Explanation
from promptlog.model import Place
from promptlog.present.folds import Fold, paragraph
from promptlog.present.safe import one_line
from promptlog.sources.prompts import ONE_AT_A_TIME
from promptlog_tui.panes.tabs import TABS, Options, Page, page_of, tab_folds
from promptlog_tui.render.outline import Outline
from promptlog_tui.threads import Pace, in_thread
from promptlog_tui.widgets.bars import Bar, Item
from promptlog_tui.widgets.document import Document, Position

_PATIENCE = 0.01
"""Seconds. A page that is complete by then is shown only once."""


class Detail(Document):
    @dataclass
    class Built(Message, bubble=False):
        explanation: Explanation
        tab: str
        page: Page
        outline: Outline
        complete: bool

    def __init__(self, tabs: Bar) -> None:
        super().__init__("detail")
        self.tab = "System"
        self.exact = False
        self.explanation: Explanation | None = None
        self.page: Page | None = None
        self._tabs = tabs
        self._positions = {tab: Position() for tab in TABS}
        self._bound_for: Place | None = None
        self._overdue: Timer | None = None
        self._waiting: list[Callable[[], None]] | None = None

    def open(self, explanation: Explanation, tab: str | None = None, place: Place | None = None) -> None:
        self.explanation, self.tab, self._bound_for = explanation, tab or self.tab, place
        tab, exact, self._waiting = self.tab, self.exact, []
        pause = Pace.wait_for_a_lull if explanation.request.size > ONE_AT_A_TIME else lambda: None

        def built(folds: list[Fold], complete: bool = False) -> Detail.Built:
            outline = Outline(folds, self._positions[tab].toggled, overview=tab == "System")
            outline.prepare()
            return self.Built(explanation, tab, page_of(explanation, folds), outline, complete)

        def build() -> None:
            pace, is_first = Pace(first=_PATIENCE), True

            def meanwhile(so_far: Callable[[], list[Fold]]) -> None:
                nonlocal is_first
                if pace.due():
                    self.post_message(built(so_far()))
                elif is_first:  # The next word may be long in coming, if a large record is in the way.
                    self.call_later(self.set_timer, _PATIENCE, partial(self._show_if_none_yet, built(so_far())))
                is_first = False

            self.post_message(built(tab_folds(explanation, tab, Options(exact, meanwhile, pause)), complete=True))

        in_thread(self, build, "page")
        # The last request's text must not stand under this one's name for long.
        self._overdue = self._overdue or self.set_timer(0.2, lambda: self.say([paragraph("Reading…")]))

    def when_shown(self, action: Callable[[], None]) -> None:
        """Act on the page that was last asked for, not on the one that it is about to replace."""
        if self._waiting is None:
            action()
        else:
            self._waiting.append(action)

    def close(self, folds: Sequence[Fold]) -> None:
        """There is no request to show."""
        self.explanation = self._waiting = None
        self.say(folds)

    def say(self, folds: Sequence[Fold]) -> None:
        self._stop_waiting()
        self.page = None
        self.border_title = self.border_subtitle = None
        self.show(folds)
        self._show_tabs()

    def on_detail_built(self, built: Built) -> None:
        if built.explanation is not self.explanation or built.tab != self.tab:
            return
        self._stop_waiting()
        self.page, request = built.page, built.explanation.request
        self.show_outline(built.outline, self._positions[built.tab])
        if self._bound_for:
            self.go_to(self._bound_for)
        self.border_title = Content(one_line(f"{request.ref} · {request.session_id}"))
        self.border_subtitle = Content(one_line("; ".join(built.page.notes))) if built.page.notes else None
        self._show_tabs()
        if built.complete:
            waiting, self._waiting = self._waiting, None
            for action in waiting or ():
                action()

    def _show_if_none_yet(self, built: Built) -> None:
        if self._overdue:
            self.on_detail_built(built)

    def _stop_waiting(self) -> None:
        if self._overdue:
            self._overdue.stop()
        self._overdue = None

    def _show_tabs(self) -> None:
        counts = self.page.counts if self.page else {}
        items: list[Item] = [([(" ", "")], "")]
        for tab in TABS:
            count = f" {counts[tab]}" if tab in counts else ""
            chosen = tab == self.tab and self.explanation is not None
            spans = [(f" {tab}{count} ", "tab")] if chosen else [(f" {tab}", ""), (f"{count} ", "dim")]
            items.append((spans, f"tab('{tab}')"))
        if not self.page or not self.explanation:
            self._tabs.show(items)
            return
        view = (self.page.view, "warn" if self.page.notes or self.page.view != "sent" else "good")
        self._tabs.show(items, [view, (f" · {self.explanation.request.who.model} ", "dim")], [view, (" ", "")])

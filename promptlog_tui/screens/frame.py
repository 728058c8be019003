"""The browser's layout, and keeping its regions in step with the selection and the log."""

from collections.abc import Callable

from textual import getters
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content

from promptlog.analysis.explain import Explanation
from promptlog.model import Place
from promptlog.present.folds import paragraph
from promptlog.present.safe import one_line
from promptlog.sources.preview import preview
from promptlog.sources.request import TRANSCRIPT, Request
from promptlog_tui import watcher
from promptlog_tui.browsing import Browsing
from promptlog_tui.panes.detail import Detail
from promptlog_tui.panes.sessions import SessionList
from promptlog_tui.panes.status import empty_folds, show_status
from promptlog_tui.panes.tabs import NEED_NO_HISTORY, TAB_OF_SECTION
from promptlog_tui.panes.timeline import RequestList
from promptlog_tui.prices import PriceLoader
from promptlog_tui.screens.talking import Talking
from promptlog_tui.type_ahead import OrderedKeys
from promptlog_tui.widgets.bars import Bar, keys
from promptlog_tui.widgets.document import Document

_KEYS = keys(
    ("d", "diff", "diff"),
    ("m", "mark", "mark"),
    ("s", "skill", "skill"),
    ("/", "search", "search"),
    ("f", "follow", "follow"),
    ("y", "copy", "copy"),
    ("z", "zoom", "zoom"),
    ("?", "help", "app.help"),
    ("q", "quit", "app.quit"),
)


class Frame(Talking):
    app = getters.app(OrderedKeys)
    AUTO_FOCUS = "#timeline"
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (100, "wide")]  # noqa: RUF012 - Textual declares it

    def __init__(self, browsing: Browsing) -> None:
        super().__init__()
        self.browsing = browsing
        self.key_hints = _KEYS
        self.status, self.tabs, self.keys = Bar("title"), Bar("tabs"), Bar("keys", _KEYS)
        self.sessions, self.timeline, self.detail = SessionList(id="sessions"), RequestList(browsing), Detail(self.tabs)
        self._watcher = watcher.Watcher(browsing.timeline, self)
        self._prices = PriceLoader(browsing.pricer, self)
        self._shown: tuple[object, ...] = ()
        self._early: Explanation | None = None
        self._once_scanned: Callable[[], object] | None = None

    def compose(self) -> ComposeResult:
        yield from (
            self.status,
            Horizontal(self.sessions, self.timeline, id="lists"),
            self.tabs,
            self.detail,
            self.keys,
        )

    def on_mount(self) -> None:
        show_status(self.status, self.browsing, 0.0)
        self.show_lists()
        if early := preview(self.browsing.timeline):
            self._early = Explanation(*early, self.browsing.pricer)
            self.detail.open(self._early)
            self.call_after_refresh(self._watcher.look)
        else:
            self._watcher.look()
        self.set_interval(watcher.POLL_SECONDS, self._watcher.look)

    def on_scanning(self, scanning: watcher.Scanning) -> None:
        show_status(self.status, self.browsing, scanning.share)

    def on_refreshed(self, refreshed: watcher.Refreshed) -> None:
        browsing = self.browsing
        before = [browsing.marked, None if browsing.following else browsing.request]
        browsing.catch_up(refreshed.tree)
        if lost := next((request for request in before if request and not browsing.again(request)), None):
            self.say(f"Request {lost.ref} is no longer in the log.", warn=True)
        was_empty = self.has_class("empty")
        self.set_class(browsing.request is None, "empty")
        if was_empty and browsing.request and not self.has_class("zoomed"):
            self.set_focus(self.timeline)
        show_status(self.status, browsing)
        self.show_lists()
        self.show_request()
        action, self._once_scanned, self._early = self._once_scanned, None, None
        if action and self.is_active:
            action()

    def when_scanned(self, action: Callable[[], object]) -> None:
        """For what needs the whole log. Only the last one asked for waits."""
        if self.browsing.scanned:
            action()
        else:
            self._once_scanned = action
            self.say("One moment: the log is still being read.")

    def on_failed(self, failed: watcher.Failed) -> None:
        if self.browsing.request:
            self.say(failed.reason, warn=True)
        else:
            self.add_class("empty")
            self.detail.close([paragraph(failed.reason, "bad")])
        show_status(self.status, self.browsing)

    def on_session_list_picked(self, picked: SessionList.Picked) -> None:
        if not self.browsing.request or picked.session.id != self.browsing.request.session_id:
            self.select(self.browsing.entry_to(picked.session), move_sessions=False)

    def on_request_list_picked(self, picked: RequestList.Picked) -> None:
        # A click or a refresh may have moved the cursor on since this was sent.
        if self.timeline.requests[self.timeline.cursor : self.timeline.cursor + 1] == [picked.request]:
            self.browsing.request = picked.request
            self._stop_following()
            self.show_request()

    def on_document_followed(self, followed: Document.Followed) -> None:
        self.go_to(followed.place)

    def select(self, request: Request, place: Place | None = None, move_sessions: bool = True) -> None:
        if not (current := self.browsing.again(request)):
            self.say(f"Request {request.ref} is no longer in the log.", warn=True)
            return
        self.browsing.request = current
        self._stop_following()
        self.show_lists(move_sessions)
        if place:
            self.go_to(place)
        else:
            self.show_request()

    def go_to(self, place: Place | None) -> None:
        if place:
            self.show_request(TAB_OF_SECTION[place.section], place)
            self.set_focus(self.detail)

    def show_lists(self, move_sessions: bool = True) -> None:
        browsing = self.browsing
        if move_sessions:
            self.sessions.show(browsing.sessions(), browsing.request.session_id if browsing.request else "")
        self.timeline.show(browsing.requests())
        for region in (self.sessions, self.timeline):
            words = browsing.filters[region.id or ""].text.strip()
            filtered = f" · filter: {words}" + " · no match" * (not region.length) if words else ""
            region.border_title = Content(one_line(f"{region.id}".capitalize() + filtered))
        marked = browsing.marked
        self.timeline.border_subtitle = Content(f"A is {marked.ref}: pick another, then d") if marked else None

    def show_request(self, tab: str | None = None, place: Place | None = None) -> None:
        request = self.browsing.request
        shown = (request, request and len(request.records), self.browsing.view, self.detail.exact)
        if request is None:
            self.detail.tab = tab or self.detail.tab
            if self.browsing.scanned:
                self.detail.close(empty_folds(self.browsing.timeline))
            elif self._early and tab in NEED_NO_HISTORY:
                self.detail.open(self._early, tab)
            elif tab:
                self.detail.close([paragraph("Reading the log…")])
        elif tab or shown != self._shown:
            self.keys.show(self.key_hints)  # A find's count was of the last page.
            self.detail.open(
                self.browsing.explain(request), "Messages" if request.kind == TRANSCRIPT and not tab else tab, place
            )
            if request.response or self.timeline.has_shown_a_miss:
                self._prices.expect(request)
        self._shown = shown

    def _stop_following(self) -> None:
        if self.browsing.following:
            self.browsing.following = False
            show_status(self.status, self.browsing)

"""The browser's actions for moving about and reading. The others are in `dialogs` and `keeping`."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual.binding import BindingType

from promptlog.analysis.explain import Explanation
from promptlog.errors import PromptlogError
from promptlog.sources.request import Request
from promptlog_tui import keymap
from promptlog_tui.browsing import Browsing
from promptlog_tui.panes.status import show_status
from promptlog_tui.screens.keeping import Keeping
from promptlog_tui.threads import in_thread, stop_if_cancelled

_SOUGHT: dict[str, Callable[[Explanation], object]] = {
    "break": lambda explanation: explanation.cache_break or explanation.cache_miss,
    "error": lambda explanation: explanation.request.error,
}


class Browser(Keeping):
    BINDINGS: ClassVar[list[BindingType]] = [*keymap.BINDINGS]

    def __init__(self, browsing: Browsing) -> None:
        super().__init__(browsing)
        self._problem: tuple[Request | None, int] = (None, -1)

    def action_tab(self, tab: str) -> None:
        self.show_request(tab)

    def action_step(self, step: int) -> None:
        if request := next(self.browsing.neighbours(step), None):
            self.select(request)

    def action_seek(self, sought: str, step: int) -> None:
        start = self.browsing.request

        def seek() -> None:
            for request in self.browsing.neighbours(step):
                stop_if_cancelled()
                if _SOUGHT[sought](self.browsing.explain(request)):
                    self.call_later(self._if_still_on, start, partial(self.select, request))
                    return
            noun = "cache break" if sought == "break" else sought
            where = "that passes the filter" if self.browsing.filters["timeline"] else "in this session"
            self.say(f"No {'later' if step > 0 else 'earlier'} {noun} {where}.")

        worker = in_thread(self, seek, "seek")
        self.set_timer(0.5, lambda: self.say("Still looking; esc stops.") if worker.is_running else None)

    def action_problem(self) -> None:
        def find(request: Request) -> None:
            try:
                problems = self.browsing.explain(request).problems
            except PromptlogError as error:
                self.say(str(error), warn=True)
                return
            if not problems:
                self.say("No problem found in this request's prompt.")
                return
            number = (self._problem[1] + 1) % len(problems) if self._problem[0] is request else 0
            self._problem = (request, number)
            self.say(f"{number + 1} of {len(problems)}: {problems[number].message}", warn=True)
            self.call_later(self._if_still_on, request, partial(self.go_to, problems[number].place))

        if request := self.browsing.request:
            in_thread(self, lambda: find(request), "seek")

    def _if_still_on(self, request: Request | None, action: Callable[[], None]) -> None:
        if self.browsing.request is request:
            action()

    def action_follow(self) -> None:
        following = not self.browsing.following
        if following and (newest := self.browsing.newest()):
            self.select(newest)
        self.browsing.following = following
        show_status(self.status, self.browsing)

    def action_mark(self) -> None:
        self.browsing.marked = None if self.browsing.marked is self.browsing.request else self.browsing.request
        self.show_lists()

    def action_diff(self) -> None:
        from promptlog_tui.screens.diff import DiffScreen

        def compare() -> None:
            if request := self.browsing.request:
                marked = self.browsing.marked
                self.app.push_screen(DiffScreen(self.browsing, None if marked is request else marked, request))

        self.when_scanned(compare)

    def action_view(self) -> None:
        request, shown = self.browsing.request, self.detail.page.view if self.detail.page else None
        if request and not self.browsing.view and not (request.http and request.assembled):
            self.say(f"There is no other view: this request has no {'assembled' if request.http else 'http'} record.")
            return
        self.browsing.view = None if self.browsing.view else "sent" if shown == "assembled" else "assembled"
        self.timeline.forget()
        self.show_request()

    def action_exact(self) -> None:
        self.detail.exact = not self.detail.exact
        self.show_request("Raw")

    def action_unfold(self) -> None:
        self.detail.when_shown(self.detail.toggle_all)

    def action_zoom(self) -> None:
        self.toggle_class("zoomed")
        self.set_focus(self.detail if self.has_class("zoomed") else self.timeline)

    def action_back(self) -> None:
        self.workers.cancel_group(self, "seek")
        self.workers.cancel_group(self, "filter")
        if self.detail.pattern:
            self.detail.pattern = None
            self.detail.refresh()
            self.keys.show(self.key_hints)
        elif self.has_class("zoomed"):
            self.action_zoom()
        elif any(self.browsing.filters.values()):
            self.browsing.clear_filters()
        else:
            self.browsing.marked = None
        self.show_lists()

    def action_light_or_dark(self) -> None:
        self.app.theme = "promptlog-light" if self.app.current_theme.dark else "promptlog-dark"

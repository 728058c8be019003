"""The browser's actions for moving about and reading. Those that open a dialog are in `dialogs`."""

from collections.abc import Callable
from typing import ClassVar

from textual.binding import BindingType

from promptlog.analysis.explain import Explanation
from promptlog.errors import PromptlogError
from promptlog.log.codec import well_formed
from promptlog.present import units
from promptlog.sources.request import Request
from promptlog_tui import keymap
from promptlog_tui.browsing import Browsing
from promptlog_tui.panes.status import show_status
from promptlog_tui.screens.dialogs import Dialogs
from promptlog_tui.threads import in_thread, stop_if_cancelled

_SOUGHT: dict[str, Callable[[Explanation], object]] = {
    "break": lambda explanation: explanation.cache_break or explanation.cache_miss,
    "error": lambda explanation: explanation.request.error,
}


class Browser(Dialogs):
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
        def seek() -> None:
            for request in self.browsing.neighbours(step):
                stop_if_cancelled()
                if _SOUGHT[sought](self.browsing.explain(request)):
                    self.call_later(self.select, request)
                    return
            noun = "cache break" if sought == "break" else sought
            self.say(f"No {'later' if step > 0 else 'earlier'} {noun} in this session.")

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
            self.call_later(self.go_to, problems[number].place)

        if request := self.browsing.request:
            in_thread(self, lambda: find(request), "seek")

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

        request, marked = self.browsing.request, self.browsing.marked
        if request is None:
            return
        other = marked if marked and marked is not request else self.browsing.timeline.predecessor(request)
        if other:
            self.app.push_screen(DiffScreen(self.browsing, other, request))
        else:
            self.say("This is the first request of its conversation. Mark one with m, pick another, then press d.")

    def action_view(self) -> None:
        shown = self.detail.page.view if self.detail.page else None
        self.browsing.view = None if self.browsing.view else "sent" if shown == "assembled" else "assembled"
        self.timeline.forget()
        self.show_request()

    def action_exact(self) -> None:
        self.detail.exact = not self.detail.exact
        self.show_request("Raw")

    def action_unfold(self) -> None:
        self.detail.toggle_all()

    def action_zoom(self) -> None:
        self.toggle_class("zoomed")
        (self.detail if self.has_class("zoomed") else self.timeline).focus()

    def action_back(self) -> None:
        self.workers.cancel_group(self, "seek")
        if self.detail.pattern:
            self.detail.pattern = None
            self.detail.refresh()
            self.keys.show(self.key_hints)
        elif self.has_class("zoomed"):
            self.action_zoom()
        elif any(self.browsing.filters.values()):
            self.browsing.filters = dict.fromkeys(self.browsing.filters, "")
        else:
            self.browsing.marked = None
        self.show_lists()

    def action_copy(self) -> None:
        text = self.get_selected_text() or (self.detail.here() if self.focused is self.detail else self.pane_text())
        if text:
            self.app.copy_to_clipboard(well_formed(text))
            self.say(
                f"Copied {units.plural(len(text), 'character')}. If your terminal has no clipboard, w saves a file."
            )

    def action_light_or_dark(self) -> None:
        self.app.theme = "promptlog-light" if self.app.current_theme.dark else "promptlog-dark"

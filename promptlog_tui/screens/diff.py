"""Two requests side by side."""

from dataclasses import dataclass
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.screen import Screen

from promptlog.analysis.diff import SECTIONS, Diff, comparable, compare
from promptlog.errors import PromptlogError
from promptlog.model import View
from promptlog.present import units
from promptlog.present.diff import summary_of
from promptlog.present.listing import label
from promptlog.sources.request import Request
from promptlog_tui.browsing import Browsing
from promptlog_tui.render.spans import Span, fit
from promptlog_tui.threads import in_thread
from promptlog_tui.widgets.bars import Bar, Item, keys
from promptlog_tui.widgets.side_by_side import SideBySide

_KEYS = keys(
    ("n", "next change", "step(1)"),
    ("N", "previous", "step(-1)"),
    ("a", "unfold all", "unfold"),
    ("r", "swap", "swap"),
    ("v", "view", "view"),
    ("esc", "back", "dismiss"),
)


class DiffScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n,right_square_bracket", "step(1)", "Next change", id="diff.next"),
        Binding("N,p,left_square_bracket", "step(-1)", "Previous change", id="diff.previous"),
        Binding("a", "unfold", "Unfold or fold what is equal", id="diff.unfold"),
        Binding("r", "swap", "Swap the sides", id="diff.swap"),
        Binding("v", "view", "Compare as sent or as assembled", id="diff.view"),
        Binding("escape,q,d", "dismiss", "Close the diff", id="diff.close"),
    ]

    @dataclass
    class Compared(Message):
        diff: Diff | PromptlogError

    def __init__(self, browsing: Browsing, a: Request, b: Request) -> None:
        super().__init__()
        self.pair = (a, b)
        self.diff: Diff | None = None
        self._view: View | None = browsing.view
        self._sessions = browsing.timeline.sessions
        self._summary, self._names, self._sides = Bar("title"), Bar(), SideBySide()

    def compose(self) -> ComposeResult:
        yield from (self._summary, self._names, self._sides, Bar("keys", _KEYS))

    def on_mount(self) -> None:
        self._compare()

    def on_unmount(self) -> None:
        self.diff = None

    def _compare(self) -> None:
        def work() -> None:
            try:
                self.post_message(self.Compared(compare(*comparable(*self.pair, self._view))))
            except PromptlogError as error:
                self.post_message(self.Compared(error))

        self._summary.show([([(" Comparing…", "dim")], "")])
        in_thread(self, work)

    def on_diff_screen_compared(self, compared: Compared) -> None:
        if isinstance(compared.diff, PromptlogError):
            self._summary.show([([(f" {compared.diff}", "bad")], "")])
            return
        diff = self.diff = compared.diff
        items: list[Item] = [([(" Diff ", "assistant")], "")]
        for section in diff.sections:
            items.append(([(f" {section} ", "warn strong"), (f"{summary_of(diff, section)} ", "")], ""))
        same = [section for section in SECTIONS if section not in diff.sections]
        rest: Span = (f" same: {', '.join(same)}" * bool(same), "dim") if diff.sections else (" identical", "good")
        self._summary.show([*items, ([rest], "")])
        self._sides.show(diff)
        self.on_resize()

    def on_resize(self) -> None:
        if self.diff:
            half = (self.size.width - 3) // 2
            sides = zip("AB", ("bad", "good"), self.pair, (self.diff.a.view, self.diff.b.view), strict=True)
            self._names.show([(fit(self._caption(*side), half + 1), "") for side in sides])

    def _caption(self, letter: str, tone: str, request: Request, view: str) -> list[Span]:
        session = self._sessions.get(request.session_id)
        facts = [view, units.local_time(request.at, "%H:%M:%S"), request.kind, session.title if session else ""]
        return [
            (f"  {letter} ", f"{tone} strong"),
            (label(request), "strong"),
            ("".join(f" · {f}" for f in facts), "dim"),
        ]

    def action_step(self, direction: int) -> None:
        if not self._sides.step(direction):
            self.notify("No more changes that way.", timeout=1.5)

    def action_unfold(self) -> None:
        self._sides.toggle_all()

    def action_swap(self) -> None:
        self.pair = self.pair[::-1]
        self._compare()

    def action_view(self) -> None:
        self._view = None if self._view else "assembled"
        self._compare()

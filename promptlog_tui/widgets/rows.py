"""The base of every list and text view: rows, a cursor, keys and the mouse."""

import gc
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from promptlog_tui.render.palette import palette_of
from promptlog_tui.render.spans import Span, fit, marked, strip

_Row = TypeVar("_Row")
_CHUNK = 500
_SLICE_SECONDS = 0.02
_ROWS_PER_FREEZE = 50_000


class Rows(ScrollView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)", "Down", id="rows.down"),
        Binding("up,k", "move(-1)", "Up", id="rows.up"),
        Binding("pagedown,ctrl+d", "page(1)", "Page down", id="rows.page-down"),
        Binding("pageup,ctrl+u", "page(-1)", "Page up", id="rows.page-up"),
        Binding("home,g", "first", "First", id="rows.first"),
        Binding("end,G", "last", "Last", id="rows.last"),
        Binding("enter,space", "choose", "Open, fold or go there", id="rows.choose"),
    ]
    ALLOW_SELECT = False
    HEADER_ROWS: ClassVar[int] = 0

    cursor = 0
    on_cursor = True
    """False while what is chosen is not among the rows, so that none of them passes for it."""

    @property
    def length(self) -> int:
        raise NotImplementedError

    def spans(self, index: int, width: int) -> Sequence[Span]:
        """The row at `index`; -1 is the header, in a view that has one."""
        raise NotImplementedError

    def moved(self) -> None:
        """The user moved the cursor."""

    def action_choose(self) -> None:
        """The user pressed Enter on the cursor's row."""

    @property
    def room(self) -> int:
        return max(1, self.scrollable_content_region.height - self.HEADER_ROWS)

    @property
    def columns(self) -> int:
        """The width of a row: less the cursor's mark, and a cell of margin."""
        return max(1, self.scrollable_content_region.width - 2)

    def update_length(self) -> None:
        self.virtual_size = Size(0, self.length + self.HEADER_ROWS)
        self.refresh()

    def put_cursor(self, index: int, top: int | None = None) -> None:
        """Move the cursor and keep it in sight, or scroll to `top`."""
        self.cursor = max(0, min(index, self.length - 1))
        if top is None:
            top = min(self.cursor, max(self.scroll_offset.y, self.cursor - self.room + 1))
        self.scroll_target_y = self.scroll_y = max(0, min(top, self.length - self.room))
        self.refresh()

    def go(self, index: int, top: int | None = None) -> None:
        if self.length:
            self.on_cursor = True
            self.put_cursor(index, top)
            self.moved()

    def action_move(self, step: int) -> None:
        top = self.scroll_offset.y
        self.go(min(max(self.cursor, top), top + self.room - 1) + step)

    def action_page(self, pages: int) -> None:
        self.go(self.cursor + pages * self.room, self.scroll_offset.y + pages * self.room)

    def action_first(self) -> None:
        self.go(0)

    def action_last(self) -> None:
        self.go(self.length - 1)

    def row_at(self, event: events.MouseEvent) -> int | None:
        offset = event.get_content_offset(self)
        index = offset.y - self.HEADER_ROWS + self.scroll_offset.y if offset and offset.y >= self.HEADER_ROWS else None
        return index if index is not None and index < self.length else None

    def on_click(self, event: events.Click) -> None:
        if (index := self.row_at(event)) is not None:
            self.go(index)

    def render_line(self, y: int) -> Strip:
        index = -1 if y < self.HEADER_ROWS else y - self.HEADER_ROWS + self.scroll_offset.y
        width, palette, base = self.columns + 2, palette_of(self.app.current_theme), self.rich_style
        if index >= self.length:
            return Strip.blank(width, base)
        here = index == self.cursor and self.on_cursor and (self.has_focus or not self.ALLOW_SELECT)
        if here:
            base += palette["cursor" if self.has_focus and not self.ALLOW_SELECT else "cursor-blurred"]
        spans = [("▌" if here else " ", "tag" if self.has_focus else "dim"), *self.spans(index, self.columns)]
        if not self.ALLOW_SELECT:
            return strip(spans, width, palette, base)
        if self.text_selection and (chosen := self.text_selection.get_span(index)):
            spans = marked(fit(spans, width), [(chosen[0], width if chosen[1] < 0 else chosen[1], "selection")])
        return strip(spans, width, palette, base).apply_offsets(0, index)


class LazyRows(Rows, Generic[_Row]):
    """Wrapped text. The rows in sight are laid out at once, and the rest between key presses."""

    ALLOW_SELECT = True

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.rows: list[_Row] = []
        self._pending: Iterator[_Row] | None = None
        self._laid_out_for = 0
        self._filling = False
        self._goal: tuple[Callable[[], bool], Callable[[], None]] | None = None

    def lay_out(self, width: int) -> Iterator[_Row]:
        raise NotImplementedError

    def selected(self, index: int, start: int, end: int | None) -> str:
        """The text of a row between two columns, with a newline if its line ends there."""
        return "".join(text for text, _ in [(" ", ""), *self.spans(index, self.columns)])[start:end].rstrip() + "\n"

    @property
    def length(self) -> int:
        return len(self.rows)

    def reflow(self, cursor: int, top: int) -> None:
        self._laid_out_for = self.columns if self.size.width else 0
        self.rows, self._pending = [], self.lay_out(self.columns) if self.size.width else None
        self.pull(3 * self.room)
        self.reach(lambda: self.length >= max(cursor, top) + 3 * self.room, lambda: self.put_cursor(cursor, top))

    def reach(self, there: Callable[[], bool], then: Callable[[], None]) -> None:
        """Lay out rows until `there()` or the end, and `then` act. Far off, that takes a while; a move calls it off."""
        self._goal = (there, then)
        self._advance()
        if self._goal:
            self.put_cursor(self.cursor, self.scroll_offset.y)

    def _advance(self) -> None:
        deadline = time.monotonic() + _SLICE_SECONDS
        while self._goal and time.monotonic() < deadline:
            there, then = self._goal
            if there() or not self.pull():
                self._goal = None
                then()

    def pull(self, count: int = _CHUNK) -> bool:
        """Lay out more rows, and say whether there were any."""
        known = len(self.rows)
        self.rows += islice(self._pending or (), count)
        if len(self.rows) // _ROWS_PER_FREEZE > known // _ROWS_PER_FREEZE:
            gc.freeze()  # Walking this many rows, the collector would hold up a key. They are freed without it.
        if len(self.rows) < known + count:
            self._pending = None
        elif not self._filling:
            self._filling = True
            self.set_timer(0.05, self._fill)
        if self._pending is None or self.virtual_size.height < self.scroll_offset.y + 4 * self.room or not known:
            self.update_length()
        return len(self.rows) > known

    def _fill(self) -> None:
        if self._goal:
            self._advance()
        else:
            self.pull(6 * _CHUNK)
        self._filling = bool(self._pending or self._goal)
        if self._filling:
            self.set_timer(0.002, self._fill)

    def put_cursor(self, index: int, top: int | None = None) -> None:
        if self.virtual_size.height != self.length:
            self.update_length()
        super().put_cursor(index, top)

    def moved(self) -> None:
        self._goal = None

    def action_last(self) -> None:
        self.reach(lambda: False, super().action_last)

    def on_unmount(self) -> None:
        # A closed screen lingers until the collector runs; its text need not.
        self.rows, self._pending, self._goal = [], None, None

    def on_resize(self) -> None:
        if self.columns != self._laid_out_for:
            self.resized()

    def resized(self) -> None:
        self.reflow(self.cursor, self.scroll_offset.y)

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        first, last = selection.start.y if selection.start else 0, selection.end.y if selection.end else self.length
        chosen = ((index, selection.get_span(index)) for index in range(first, min(last + 1, self.length)))
        pieces = (self.selected(index, span[0], None if span[1] < 0 else span[1]) for index, span in chosen if span)
        return "".join(pieces).removesuffix("\n"), "\n"

    def selection_updated(self, selection: Selection | None) -> None:
        self.refresh()

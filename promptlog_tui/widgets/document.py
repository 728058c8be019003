"""A document of folds, to read, fold and find in."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message

from promptlog.model import Place
from promptlog.present.folds import Fold
from promptlog_tui.render.outline import TITLE, Outline, Row
from promptlog_tui.render.spans import Span
from promptlog_tui.render.wrap import showable
from promptlog_tui.widgets.rows import LazyRows


@dataclass
class Position:
    """What a pane keeps from one request to the next."""

    toggled: dict[str, bool] = field(default_factory=dict)
    cursor: int = 0
    top: int = 0


def literal(text: str) -> re.Pattern[str] | None:
    """Case counts only if `text` has a capital."""
    return re.compile(re.escape(showable(text)), re.IGNORECASE if text.islower() else 0) if text else None


class Document(LazyRows[Row]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h", "shut", "Fold", id="document.shut"),
        Binding("right,l", "open", "Unfold", id="document.open"),
    ]

    @dataclass
    class Followed(Message):
        place: Place

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id)
        self.position = Position()
        self.outline = Outline([], {})
        self.pattern: re.Pattern[str] | None = None
        self._match: tuple[int, int] | None = None
        self._placing = False

    def show(self, folds: Sequence[Fold], position: Position | None = None) -> None:
        self.position = position or Position()
        self.outline, self._match = Outline(folds, self.position.toggled), None
        self.resized()

    def resized(self) -> None:
        # A short document cannot scroll as far; the position is kept for the next one that can.
        self._placing = True
        self.reflow(self.position.cursor, self.position.top)
        self._placing = False

    def lay_out(self, width: int) -> Iterator[Row]:
        return self.outline.rows(width)

    def spans(self, index: int, width: int) -> Sequence[Span]:
        return self.outline.spans(self.rows[index], width, self.pattern)

    def selected(self, index: int, start: int, end: int | None) -> str:
        row = self.rows[index]
        if row.start == TITLE:
            return super().selected(index, start, end)
        (indent, _), *_ = self.spans(index, self.columns)
        first, last = (None if edge is None else max(0, edge - len(indent) - 1) for edge in (start, end))
        return self.outline.text(row.fold)[row.start : row.end][first:last] + "\n" * (row.end == row.line_end)

    def moved(self) -> None:
        super().moved()
        self.position.cursor, self.position.top, self._match = self.cursor, self.scroll_offset.y, None

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if not self._placing:
            self.position.top = round(new_value)

    def on_click(self, event: events.Click) -> None:
        if (index := self.row_at(event)) is not None and self.rows[index].start == TITLE and not self.text_selection:
            self.go(index)
            self.action_choose()
            event.prevent_default()

    def action_choose(self) -> None:
        if not self.rows:
            return
        index = self.rows[self.cursor].fold
        if target := self.outline.folds[index].target:
            self.post_message(self.Followed(target))
        elif (fold := self._fold_here()) is not None:
            self._set_shut(fold, not self.outline.is_shut(fold))

    def action_shut(self) -> None:
        if (fold := self._fold_here(only_open=True)) is not None:
            self._set_shut(fold, True)

    def action_open(self) -> None:
        if (fold := self._fold_here()) is not None and self.outline.is_shut(fold):
            self._set_shut(fold, False)

    def toggle_all(self) -> None:
        indexes = range(len(self.outline.folds))
        shut = any(self.outline.can_fold(i) and not self.outline.is_shut(i) for i in indexes)
        for index in indexes:
            self.outline.set_shut(index, shut)
        if self.rows:
            top = [*self.outline.lineage(self.rows[self.cursor].fold)][-1]
            self.resized()
            self.go(self._row_of(top, TITLE))

    def here(self) -> str:
        """The text of the fold under the cursor."""
        return self.outline.plain(self.outline.extent(self.rows[self.cursor].fold)) if self.rows else ""

    def everything(self) -> str:
        return self.outline.plain(range(len(self.outline.folds)))

    def find(self, step: int) -> str:
        """Go to the next or previous match of `pattern`, and say which it is."""
        matches = self.outline.matches(self.pattern) if self.pattern and self.rows else []
        self.refresh()
        if not matches:
            return "no match"
        here = self._match or self.rows[self.cursor][:2]
        after = bisect_right(matches, here) if self._match else bisect_left(matches, here)
        number = (after if step > 0 else bisect_left(matches, here) - 1) % len(matches)
        self._reveal(*matches[number])
        self._match = matches[number]
        return f"{number + 1:,} of {len(matches):,}"

    def go_to(self, place: Place) -> None:
        if found := self.outline.locate(place, self.pattern):
            self._reveal(*found)

    def _reveal(self, index: int, offset: int) -> None:
        shut = [fold for fold in self.outline.lineage(index) if self.outline.is_shut(fold)]
        for fold in shut:
            self.outline.set_shut(fold, False)
        if shut:
            self.resized()
        row, top = self._row_of(index, offset), self.scroll_offset.y
        self.go(row, top if top <= row < top + self.room - 2 else row - self.room // 3)

    def _row_of(self, index: int, offset: int) -> int:
        while (not self.rows or self.rows[-1][:2] <= (index, offset)) and self.pull():
            pass
        self.pull(self.room)
        first = bisect_left(self.rows, (index, TITLE), key=lambda row: row[:2])
        return max(first, bisect_right(self.rows, (index, offset), key=lambda row: row[:2]) - 1)

    def _fold_here(self, only_open: bool = False) -> int | None:
        lineage = self.outline.lineage(self.rows[self.cursor].fold) if self.rows else ()
        return next(
            (i for i in lineage if self.outline.can_fold(i) and not (only_open and self.outline.is_shut(i))), None
        )

    def _set_shut(self, index: int, shut: bool) -> None:
        self.moved()
        self.outline.set_shut(index, shut)
        self.resized()
        self.go(self._row_of(index, TITLE))

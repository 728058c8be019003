"""A document of folds, to read, fold and find in."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message

from promptlog.model import Place
from promptlog.present.folds import Fold
from promptlog_tui.render.matches import Matches, Spot
from promptlog_tui.render.outline import TITLE, Outline, Row
from promptlog_tui.render.spans import Span
from promptlog_tui.threads import in_thread, stop_if_cancelled
from promptlog_tui.widgets.rows import LazyRows


@dataclass
class Position:
    """What a pane keeps from one request to the next."""

    toggled: dict[str, bool] = field(default_factory=dict)
    cursor: int = 0
    top: int = 0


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
        self.hit: tuple[Place, re.Pattern[str] | None] | None = None
        """A search hit's place is in the decoded text, so it comes with a pattern that finds it as it is shown."""
        self._matches: Matches | None = None
        self._match: Spot | None = None
        self._placing = False

    def show(self, folds: Sequence[Fold]) -> None:
        position = Position()
        self.show_outline(Outline(folds, position.toggled), position)

    def show_outline(self, outline: Outline, position: Position) -> None:
        self.outline, self.position, self._matches, self._match = outline, position, None, None
        self.resized()

    def on_resize(self) -> None:
        if any(map(self.outline.is_excerpt, range(len(self.outline.folds)))):  # Its length depends on the height.
            self.resized()

    def resized(self) -> None:
        self.reflow(self.position.cursor, self.position.top)

    def put_cursor(self, index: int, top: int | None = None) -> None:
        # A short document cannot scroll as far; the position is kept for the next one that can.
        self._placing = True
        super().put_cursor(index, top)
        self._placing = False

    def reflow(self, cursor: int, top: int) -> None:
        self._placing = True
        super().reflow(cursor, top)
        self._placing = False

    def lay_out(self, width: int) -> Iterator[Row]:
        return self.outline.rows(width, self.room)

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
        index = self.row_at(event)
        if index is not None and (self.rows[index].start == TITLE or self.rows[index].more) and not self.text_selection:
            self.go(index)
            self.action_choose()
            event.prevent_default()

    def action_choose(self) -> None:
        if not self.rows:
            return
        index = self.rows[self.cursor].fold
        if self.rows[self.cursor].more:
            self._unfold_rest(index)
        elif target := self.outline.folds[index].target:
            self.post_message(self.Followed(target))
        elif (fold := self._fold_here()) is not None:
            self._set_shut(fold, not self.outline.is_shut(fold))

    def action_shut(self) -> None:
        if (fold := self._fold_here(only_open=True)) is not None:
            self._set_shut(fold, True)

    def action_open(self) -> None:
        if (fold := self._fold_here()) is not None and self.outline.is_shut(fold):
            self._set_shut(fold, False)
        elif fold is not None and self.outline.is_excerpt(fold):
            self._unfold_rest(fold)

    def _unfold_rest(self, index: int) -> None:
        self.moved()
        self.outline.set_shut(index, False)
        self.resized()

    def toggle_all(self) -> None:
        indexes = range(len(self.outline.folds))
        shut = any(self.outline.can_fold(i) and not self.outline.is_shut(i) for i in indexes)
        for index in indexes:
            self.outline.set_shut(index, shut)
        if self.rows:
            top = [*self.outline.lineage(self.rows[self.cursor].fold)][-1]
            self.resized()
            self._at_row_of(top, TITLE, self.go)

    def here(self) -> range:
        """The fold under the cursor, and those inside it."""
        return self.outline.extent(self.rows[self.cursor].fold) if self.rows else range(0)

    def find(self, step: int, tell: Callable[[str], None]) -> None:
        """Go to the next or previous match of `pattern`, and `tell` which it is."""

        def collect(matches: Matches) -> None:
            for _ in matches.collect():
                stop_if_cancelled()
            self.call_later(visit, matches)

        def visit(matches: Matches) -> None:
            if matches.outline is not self.outline or matches.pattern is not self.pattern:
                return
            self._matches = matches
            if not matches or not self.rows:
                tell("no match")
                return
            number = matches.nearest(self._match or self.rows[self.cursor][:2], step, inclusive=not self._match)
            self._reveal(*matches[number], is_match=True)
            tell(f"{number + 1:,} of {len(matches):,}")

        self.refresh()
        if self._matches is not None and self._matches.pattern is self.pattern:
            visit(self._matches)
        elif self.pattern:
            tell("finding…")
            fresh = Matches(self.outline, self.pattern)
            in_thread(self, lambda: collect(fresh), "find")

    def go_to(self, place: Place) -> None:
        context = self.hit[1] if self.hit and self.hit[0] == place else None
        if found := self.outline.locate(place, context, self.pattern):
            self._reveal(*found)

    def _reveal(self, index: int, offset: int, is_match: bool = False) -> None:
        def arrive(row: int) -> None:
            top = self.scroll_offset.y
            self.go(row, top if top <= row < top + self.room - 2 else row - self.room // 3)
            self._match = (index, offset) if is_match else None

        outline = self.outline
        shut = [fold for fold in outline.lineage(index) if outline.is_shut(fold) or outline.is_excerpt(fold)]
        for fold in shut:
            outline.set_shut(fold, False)
        if shut:
            self.resized()
        self._at_row_of(index, offset, arrive)

    def _at_row_of(self, index: int, offset: int, then: Callable[[int], None]) -> None:
        def arrive() -> None:
            self.pull(self.room)
            first = bisect_left(self.rows, (index, TITLE), key=lambda row: row[:2])
            then(max(first, bisect_right(self.rows, (index, offset), key=lambda row: row[:2]) - 1))

        self.reach(lambda: bool(self.rows) and self.rows[-1][:2] > (index, offset), arrive)

    def _fold_here(self, only_open: bool = False) -> int | None:
        lineage = self.outline.lineage(self.rows[self.cursor].fold) if self.rows else ()
        return next(
            (i for i in lineage if self.outline.can_fold(i) and not (only_open and self.outline.is_shut(i))), None
        )

    def _set_shut(self, index: int, shut: bool) -> None:
        self.moved()
        self.outline.set_shut(index, shut)
        self.resized()
        self._at_row_of(index, TITLE, self.go)

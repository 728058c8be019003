"""A line of text with parts that can be clicked: the title bar, the tabs and the keys."""

from collections.abc import Sequence

from textual import events
from textual.strip import Strip
from textual.widget import Widget

from promptlog_tui.render.palette import palette_of
from promptlog_tui.render.spans import Span, spread, strip, width_of

Item = tuple[Sequence[Span], str]
"""What it shows, and the screen's action that a click on it runs."""


class Bar(Widget):
    ALLOW_SELECT = False

    def __init__(self, id: str | None = None, items: Sequence[Item] = ()) -> None:
        super().__init__(id=id)
        self._items = items
        self._right: Sequence[Sequence[Span]] = ()

    def show(self, items: Sequence[Item], *right: Sequence[Span]) -> None:
        """Of the forms given for the right edge, the first that fits is shown."""
        if (items, right) != (self._items, self._right):
            self._items, self._right = items, right
            self.refresh()

    def render_line(self, y: int) -> Strip:
        left, width = [span for spans, _ in self._items for span in spans], self.size.width
        fitting = (form for form in self._right if width_of(left) + width_of(form) < width)
        spans = spread(left, next(fitting, self._right[-1] if self._right else ()), width)
        return strip(spans, width, palette_of(self.app.current_theme), self.rich_style)

    async def on_click(self, event: events.Click) -> None:
        edge = 0
        for spans, action in self._items:
            edge += width_of(spans)
            if event.x < edge:
                if action:
                    await self.app.run_action(action, self.screen)
                return


def keys(*hints: tuple[str, str, str]) -> list[Item]:
    """Each hint is a key, its word and its action."""
    return [([(f" {key} ", "accent strong"), (f"{word} ", "dim")], action) for key, word, action in hints]

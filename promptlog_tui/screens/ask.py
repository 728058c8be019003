"""A question on one line, at the foot of the screen."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import ModalScreen
from textual.suggester import SuggestFromList
from textual.widgets import Input

from promptlog.present.safe import one_line
from promptlog_tui.widgets.field import Field


class Ask(ModalScreen[str | None]):
    """Gives the answer, or None if the user backs out. `typing` hears each change to it."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)", "Cancel", id="ask.cancel")]

    def __init__(
        self,
        question: str,
        hint: str = "",
        value: str = "",
        suggestions: list[str] | None = None,
        typing: Callable[[str], None] | None = None,
    ) -> None:
        super().__init__()
        self._typing = typing
        offered = SuggestFromList([one_line(text) for text in suggestions or ()])
        self._input = Field(value, placeholder=one_line(hint), suggester=offered)
        self._input.border_title = Content(one_line(question))
        self._input.border_subtitle = "enter accepts · esc cancels"

    def compose(self) -> ComposeResult:
        yield self._input

    def on_input_changed(self, event: Input.Changed) -> None:
        if self._typing:
            self._typing(event.value)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)

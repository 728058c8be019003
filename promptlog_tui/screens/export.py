"""Choosing what to export. The export itself runs in a report, with its progress."""

import os
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, RadioButton, RadioSet

from promptlog.exports import FORMATS, export
from promptlog.present.folds import Fold, paragraph
from promptlog.sources.request import Request
from promptlog.sources.selection import Selection
from promptlog_tui.browsing import Browsing
from promptlog_tui.screens.report import Answer, Progress

_SCOPES = ("This session", "This request", "Everything")


class ExportDialog(ModalScreen[Answer | None]):
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)", "Cancel", id="export.cancel")]

    def __init__(self, browsing: Browsing, request: Request) -> None:
        super().__init__()
        self._timeline, self._request = browsing.timeline, request
        self._scope, self._format = (
            RadioSet(*(RadioButton(name, not index) for index, name in enumerate(names)))
            for names in (_SCOPES, FORMATS)
        )
        self._path = Input(self._suggestion(0))

    def compose(self) -> ComposeResult:
        box = Vertical(Horizontal(self._scope, self._format), self._path)
        box.border_title, box.border_subtitle = (
            "Export, redacted",
            "tab moves · enter in the path exports · esc cancels",
        )
        self._path.border_title = "To"
        yield box

    def _suggestion(self, index: int) -> str:
        return f"promptlog-{self._request.ref}{list(FORMATS.values())[index].suffix if index < 2 else ''}"

    def on_radio_set_changed(self) -> None:
        if self._path.value in map(self._suggestion, range(len(FORMATS))):
            self._path.value = self._suggestion(self._format.pressed_index)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        timeline, request = self._timeline, self._request
        scope, form = self._scope.pressed_index, list(FORMATS)[self._format.pressed_index]

        def run(progress: Progress) -> list[Fold]:
            selection = Selection(request.session_id if scope == 0 else None)
            requests = [request] if scope == 1 else list(selection.of(timeline, subagents=True))
            done = 0

            def advance(count: int) -> None:
                nonlocal done
                done += count
                progress(done / len(requests))

            destination = Path(os.path.expanduser(event.value))  # noqa: PTH111 - Path.expanduser can raise
            return [paragraph(str(export(timeline, requests, form, destination, advance=advance)), "")]

        if event.value:
            self.dismiss(run)

"""An answer in a box over the browser."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.screen import ModalScreen

from promptlog.errors import PromptlogError
from promptlog.model import Place
from promptlog.present.folds import Fold, paragraph
from promptlog.present.safe import one_line
from promptlog_tui.threads import Pace, in_thread, stop_if_cancelled
from promptlog_tui.widgets.document import Document

Progress = Callable[[float], None]
"""Told the share of the work that is done. Ends the work once the box is closed."""
Answer = Callable[[Progress], Sequence[Fold]]


class Report(ModalScreen[Place | None]):
    """The answer is worked out in a thread. Gives the place that the user chose to go to, if any."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q,question_mark", "dismiss(None)", "Close", id="report.close")
    ]

    @dataclass
    class Answered(Message):
        folds: Sequence[Fold]

    def __init__(self, title: str, answer: Answer, hint: str = "esc closes") -> None:
        super().__init__()
        self.document = Document()
        self.document.border_subtitle = hint
        self._question = (title, answer)

    def compose(self) -> ComposeResult:
        yield self.document

    def on_mount(self) -> None:
        self.ask(*self._question)

    def ask(self, title: str, answer: Answer) -> None:
        self.document.border_title = Content(one_line(title))
        self.document.show([paragraph("Working…")])
        in_thread(self, lambda: self._work(answer))

    def _work(self, answer: Answer) -> None:
        pace = Pace()

        def progress(share: float) -> None:
            if pace.due():
                bar = f"{'━' * round(share * 20):─<20} {share:.0%}  esc cancels"
                self.post_message(self.Answered([paragraph(bar, "accent")]))

        try:
            folds = answer(progress)
        except (PromptlogError, OSError) as error:
            folds = [paragraph(str(error), "bad")]
        stop_if_cancelled()
        self.post_message(self.Answered(folds))

    def on_report_answered(self, answered: Answered) -> None:
        self.document.show(answered.folds)

    def on_document_followed(self, followed: Document.Followed) -> None:
        self.dismiss(followed.place)

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.dismiss(None)

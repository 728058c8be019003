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
from textual.worker import get_current_worker

from promptlog.errors import PromptlogError
from promptlog.model import Place
from promptlog.present.folds import Fold, paragraph
from promptlog.present.safe import one_line
from promptlog_tui.widgets.document import Document

Progress = Callable[[float], None]
"""Told the share of the work that is done. Raises Cancelled once the box is closed."""
Answer = Callable[[Progress], Sequence[Fold]]


class Cancelled(Exception):
    pass


class Report(ModalScreen[Place | None]):
    """The answer is worked out in a thread. Gives the place that the user chose to go to, if any."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss(None)", "Close", id="report.close")]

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
        self.run_worker(lambda: self._work(answer), thread=True, exclusive=True)

    def _work(self, answer: Answer) -> None:
        worker, told = get_current_worker(), 0

        def progress(share: float) -> None:
            nonlocal told
            if worker.is_cancelled:
                raise Cancelled
            if int(share * 20) > told:
                told = int(share * 20)
                self.post_message(self.Answered([paragraph(f"{'━' * told:─<20} {share:.0%}  esc cancels", "accent")]))

        try:
            folds = answer(progress)
        except Cancelled:
            return
        except (PromptlogError, OSError) as error:
            folds = [paragraph(str(error), "bad")]
        if not worker.is_cancelled:
            self.post_message(self.Answered(folds))

    def on_report_answered(self, answered: Answered) -> None:
        self.document.show(answered.folds)

    def on_document_followed(self, followed: Document.Followed) -> None:
        self.dismiss(followed.place)

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.dismiss(None)

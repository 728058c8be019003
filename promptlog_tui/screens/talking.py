"""What the browser and a diff both do for the user: say, ask, copy and save."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from textual.screen import Screen

from promptlog.errors import PromptlogError
from promptlog.log import codec, private
from promptlog.present import units
from promptlog.present.safe import printable
from promptlog_tui.threads import in_thread

Read = Callable[[], str]
"""Gives a text. It may be slow, and may raise PromptlogError."""

_MOST_COPIED = 1_000_000
"""Characters. A terminal drops a longer clipboard sequence without a word, or hangs on it."""


class Talking(Screen[None]):
    def say(self, message: str, warn: bool = False) -> None:
        self.app.call_later(self._toast, message, warn)

    def ask(self, question: str, then: Callable[[str], None], **options: Any) -> None:
        from promptlog_tui.screens.ask import Ask

        self.app.clear_notifications()  # They stand where the question does.
        self.app.push_screen(Ask(question, **options), lambda answer: then(answer) if answer else None)

    def copy(self, read: Read) -> None:
        def work() -> None:
            try:
                self.call_later(self._to_clipboard, read())
            except PromptlogError as error:
                self.say(f"Not copied: {error}", warn=True)

        in_thread(self, work, "copy")

    def save(self, read: Read, name: str) -> None:
        in_thread(self, partial(self._write, read, name), f"save {name}")

    def _toast(self, message: str, warn: bool) -> None:
        self.app.clear_notifications()  # A pile of them would hide the pane.
        self.notify(
            printable(message), severity="warning" if warn else "information", timeout=5 if warn else 2.5, markup=False
        )

    def _to_clipboard(self, text: str) -> None:
        amount = units.plural(len(text), "character")
        if len(text) > _MOST_COPIED:
            self.say(f"Not copied: {amount} are too many for a terminal's clipboard. w saves a file.", warn=True)
        elif text:
            self.app.copy_to_clipboard(codec.well_formed(text))
            self.say(f"Copied {amount}. If your terminal has no clipboard, w saves a file.")

    def _write(self, read: Read, name: str) -> None:
        try:
            data = codec.to_bytes(read())
            with open(Path(name).expanduser(), "xb", opener=private.opener) as file:
                file.write(data)
        except (OSError, RuntimeError, ValueError, PromptlogError) as error:
            self.say(f"Not saved to {name}: {getattr(error, 'strerror', error)}", warn=True)
        else:
            self.say(f"Saved {name}. It is not redacted; X exports a redacted copy.")

"""The browser's actions that take text out of it: copy, save and export."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from promptlog.errors import PromptlogError
from promptlog.log import codec, private
from promptlog.present import units
from promptlog.present.request import raw_text
from promptlog_tui.screens.dialogs import Dialogs
from promptlog_tui.threads import in_thread

_MOST_COPIED = 1_000_000
"""Characters. A terminal drops a longer clipboard sequence without a word, or hangs on it."""


class Keeping(Dialogs):
    def action_copy(self) -> None:
        def copy(read: Callable[[], str]) -> None:
            try:
                self.call_later(self._copy, read())
            except PromptlogError as error:
                self.say(f"Not copied: {error}", warn=True)

        def start() -> None:
            in_thread(self, partial(copy, self._pane_text(whole=self.focused is not self.detail)), "copy")

        if selected := self.get_selected_text():
            self._copy(selected)
        else:
            self.detail.when_shown(start)

    def _copy(self, text: str) -> None:
        amount = units.plural(len(text), "character")
        if len(text) > _MOST_COPIED:
            self.say(f"Not copied: {amount} are too many for a terminal's clipboard. w saves a file.", warn=True)
        elif text:
            self.app.copy_to_clipboard(codec.well_formed(text))
            self.say(f"Copied {amount}. If your terminal has no clipboard, w saves a file.")

    def action_save(self) -> None:
        # The text is fixed now: a followed log may move on while the name is typed.
        source: list[Callable[[], str]] = []

        def write(name: str) -> None:
            try:
                data = codec.to_bytes(source[0]())
                with open(Path(name).expanduser(), "xb", opener=private.opener) as file:
                    file.write(data)
            except (OSError, RuntimeError, ValueError, PromptlogError) as error:
                self.say(f"Not saved to {name}: {getattr(error, 'strerror', error)}", warn=True)
            else:
                self.say(f"Saved {name}. It is not redacted; X exports a redacted copy.")

        def save(name: str) -> None:
            if source:
                in_thread(self, partial(write, name), f"save {name}")
            else:
                self.say("Not saved: the pane is still being read.", warn=True)

        if explanation := self.detail.explanation:
            self.detail.when_shown(lambda: source.append(self._pane_text()))
            tab = self.detail.tab
            name = f"{explanation.request.ref}-{tab.lower()}.{'json' if tab == 'Raw' else 'txt'}"
            self.ask("Save this pane as", lambda name: self.detail.when_shown(partial(save, name)), value=name)

    def _pane_text(self, whole: bool = True) -> Callable[[], str]:
        """How to read what the pane shows now, or the fold under its cursor. Reading may be slow."""
        explanation, outline = self.detail.explanation, self.detail.outline
        if explanation and self.detail.tab == "Raw":  # The pretty form shows images by their size.
            return partial(raw_text, explanation.request, explanation.view)
        return partial(outline.plain, range(len(outline.folds)) if whole else self.detail.here())

    def action_export(self) -> None:
        from promptlog_tui.screens.export import ExportDialog

        def choose() -> None:
            if request := self.browsing.request:
                dialog = ExportDialog(self.browsing, request)
                self.app.push_screen(dialog, lambda job: self.report("Export", job) if job else None)

        self.when_scanned(choose)

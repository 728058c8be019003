"""The browser's actions that take text out of it: copy, save and export."""

from functools import partial

from promptlog.present.request import raw_text
from promptlog_tui.screens.dialogs import Dialogs
from promptlog_tui.screens.talking import Read


class Keeping(Dialogs):
    def action_copy(self) -> None:
        if selected := self.get_selected_text():
            self.copy(lambda: selected)
        else:
            self.detail.when_shown(lambda: self.copy(self._pane_text(whole=self.focused is not self.detail)))

    def action_save(self) -> None:
        # The text is fixed now: a followed log may move on while the name is typed.
        source: list[Read] = []

        def save(name: str) -> None:
            if source:
                self.save(source[0], name)
            else:
                self.say("Not saved: the pane is still being read.", warn=True)

        if explanation := self.detail.explanation:
            self.detail.when_shown(lambda: source.append(self._pane_text()))
            tab = self.detail.tab
            name = f"{explanation.request.ref}-{tab.lower()}.{'json' if tab == 'Raw' else 'txt'}"
            self.ask("Save this pane as", lambda name: self.detail.when_shown(partial(save, name)), value=name)

    def _pane_text(self, whole: bool = True) -> Read:
        """How to read what the pane shows now, or the fold under its cursor. Reading may be slow."""
        explanation, outline = self.detail.explanation, self.detail.outline
        if explanation and self.detail.tab == "Raw":  # The pane may leave out images.
            return partial(raw_text, explanation.request, explanation.view)
        return partial(outline.plain, range(len(outline.folds)) if whole else self.detail.here())

    def action_export(self) -> None:
        from promptlog_tui.screens.export import ExportDialog

        def choose() -> None:
            if request := self.browsing.request:
                dialog = ExportDialog(self.browsing, request)
                self.app.push_screen(dialog, lambda job: self.report("Export", job) if job else None)

        self.when_scanned(choose)

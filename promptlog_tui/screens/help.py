"""The list of keys."""

from textual.binding import Binding

from promptlog.present.folds import Fold, heading, line
from promptlog_tui import keymap
from promptlog_tui.screens.diff import DiffScreen
from promptlog_tui.screens.report import Report


def help_box(first: str) -> Report:
    """The section named `first` comes first."""
    sections = keymap.help_sections(binding for binding in DiffScreen.BINDINGS if isinstance(binding, Binding))
    folds: list[Fold] = []
    for title, rows in sorted(sections.items(), key=lambda section: section[0] != first):
        folds += [heading(title), *(line((f"{key:<11}", "accent"), text, depth=1) for key, text in rows)]
    return Report("Keys", lambda _: folds)

"""The browser's actions. The bindings, the help and the command palette are all made from this table."""

from collections.abc import Iterable

from textual.binding import Binding

from promptlog_tui.panes.tabs import TABS

_NAMES = {
    "left_square_bracket": "[",
    "right_square_bracket": "]",
    "slash": "/",
    "question_mark": "?",
    "exclamation_mark": "!",
    "escape": "esc",
}


def _key(keys: str, action: str, description: str) -> Binding:
    return Binding(keys, action, description, tooltip=description, id=f"browser.{action}")


GROUPS = {
    "Move": [
        _key("tab", "app.focus_next", "Next region: sessions, timeline, pane"),
        _key("shift+tab", "app.focus_previous", "Previous region"),
        _key("right_square_bracket", "step(1)", "Next request"),
        _key("left_square_bracket", "step(-1)", "Previous request"),
        _key("b", "seek('break', 1)", "Next cache break"),
        _key("B", "seek('break', -1)", "Previous cache break"),
        _key("e", "seek('error', 1)", "Next error"),
        _key("E", "seek('error', -1)", "Previous error"),
        _key("p", "problem", "Go to this request's next problem"),
        _key("F", "filter", "Filter the timeline, or the sessions when in them"),
        _key("f", "follow", "Follow the newest request"),
    ],
    "Ask": [
        _key("d", "diff", "Diff with the marked request, else with the predecessor"),
        _key("m", "mark", "Mark this request for a diff, or unmark it"),
        _key("s", "skill", "Was a skill advertised?"),
        _key("c", "check", "Did a file, tool or text reach the model?"),
        _key("slash", "search", "Search the whole log"),
        _key("t", "stats", "Totals: tokens and cost"),
        _key("exclamation_mark", "damage", "List damaged lines"),
    ],
    "Read": [
        *(_key(str(number), f"tab('{tab}')", f"{tab} pane") for number, tab in enumerate(TABS, 1)),
        _key("ctrl+f", "find", "Find in the pane"),
        _key("n", "find_again(1)", "Next match"),
        _key("N", "find_again(-1)", "Previous match"),
        _key("a", "unfold", "Fold or unfold everything"),
        _key("v", "view", "Switch between sent and assembled"),
        _key("x", "exact", "Raw body: pretty or exact"),
        _key("z", "zoom", "Zoom the pane"),
        _key("escape", "back", "Leave the zoom, the find, the filters or the mark"),
    ],
    "Keep": [
        _key("y", "copy", "Copy the selection, else the fold under the cursor"),
        _key("w", "save", "Save the pane to a file"),
        _key("X", "export", "Export the session, redacted"),
    ],
    "Other": [
        _key("T", "light_or_dark", "Light or dark theme"),
        _key("question_mark", "app.help", "Help"),
        _key("q", "app.quit", "Quit"),
    ],
}
BINDINGS = [binding for group in GROUPS.values() for binding in group]
IN_A_SEARCH = [
    Binding("ctrl+r", "regex", "Literal or regex", id="search.regex"),
    Binding("down", "app.focus_next", "To the hits", id="search.hits"),
    Binding("slash", "app.focus_previous", "To the query", id="search.query"),
    Binding("question_mark", "app.help('In a search')", "Help, from the hits", id="search.help"),
    Binding("escape,q", "stop", "Stop the search, or close it", id="search.stop"),
]
_EVERYWHERE = (
    ("↑ ↓ j k", "Move; also PgUp, PgDn, g and G"),
    ("enter ← →", "Fold, unfold, or go to what a line names"),
    ("ctrl+p", "Command palette"),
    ("ctrl+c", "Copy the selected text, else quit"),
)
_SIGNS = (("↯", "a cache break or miss"), ("✗", "an error"), ("~", "an estimate"), ("≈", "a transcript, not a capture"))


def key_name(binding: Binding) -> str:
    return " ".join(_NAMES.get(key, key) for key in binding.key.split(","))


def help_sections(diff_bindings: Iterable[Binding]) -> dict[str, list[tuple[str, str]]]:
    groups = {**GROUPS, "In a diff": list(diff_bindings), "In a search": IN_A_SEARCH}
    listed = {title: [(key_name(binding), binding.description) for binding in group] for title, group in groups.items()}
    return {"Everywhere": list(_EVERYWHERE), **listed, "Signs": list(_SIGNS)}

"""Gemini CLI. The user's GEMINI.md ends the system prompt, and the project's is in the first message.

Its skills are an `<available_skills>` list, which xml_skills reads.
"""

import re
from collections.abc import Iterator

from promptlog.analysis.agents.dialect import Dialect, Section
from promptlog.analysis.agents.tiling import with_context

_FILE = re.compile(r"--- Context from: (.{1,1024}) ---\n")
_END = re.compile(r"\n--- End of Context from: (.{1,1024}) ---")
_IMPORT = re.compile(r"<!-- (Imported|End of import) from: (.{1,1024}?) -->")
_INSERTED = ("<session_context>", "\n<loaded_context>\n")


def _as_saved(content: str) -> str:
    """With each import as the `@path` that it stands for."""
    pieces, position, inside = [], 0, ""
    for mark in _IMPORT.finditer(content):
        if mark[1] == "Imported" and not inside:
            pieces.append(content[position : mark.start()])
            position, inside = mark.start(), mark[2]
        elif mark[1] != "Imported" and mark[2] == inside:
            pieces.append(f"@{inside}")
            position, inside = mark.end(), ""
    return "".join(pieces) + content[position:]


def _files(text: str) -> Iterator[Section]:
    position = 0
    # The last of each name, since a file may quote its own end.
    endings = {found[1]: found.span() for found in _END.finditer(text)}
    while endings and (heading := _FILE.search(text, position)):
        end, position = endings.get(heading[1], (-1, -1))
        if end < heading.end() - 1:
            return
        yield Section(
            "file", heading[1], heading.start(), position, content=_as_saved(text[heading.end() : end]), alone=True
        )


def _sections(text: str) -> Iterator[Section]:
    return with_context(text, "Session context", _files(text)) if text.startswith(_INSERTED) else _files(text)


def _inserted(text: str) -> Iterator[tuple[int, int, str]]:
    if text.startswith(_INSERTED) and text.rstrip().endswith("_context>"):
        yield 0, len(text), text


DIALECT = Dialect(_sections, _inserted, summary_openings=("<state_snapshot>",))

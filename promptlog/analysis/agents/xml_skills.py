"""The `<available_skills>` list that OpenCode, OpenClaw and others write. It is not XML: nothing in it is escaped."""

import re
from collections.abc import Iterator
from functools import lru_cache

from promptlog.analysis.agents.dialect import Dialect, Listed, Section

_LIST = re.compile(r"<available_skills>(?=\s*(?:<skill>|</available_skills>))")
_LIST_END = re.compile(r"\s*</available_skills>")
_ENTRY = re.compile(r"(\s*+)<skill>(\r?\n)?")
_FIELD = re.compile(r"\s*<(\w+)>")


def read_entries(text: str, position: int) -> tuple[tuple[Listed, ...], int]:
    """The run of `<skill>` entries at `position`, and where it ends."""
    entries = []
    while opening := _ENTRY.match(text, position):
        # An entry that is spread over lines ends on a line of its own, whatever its description holds.
        own_line = "\n" + opening[1].rpartition("\n")[2] + "</skill>"
        spread = opening[2] and _last(text, own_line) >= opening.end() - 1
        if _last(text, "</skill>") < opening.end():
            break
        end = text.find("</skill>", text.find(own_line, opening.end() - 1) if spread else opening.end())
        fields = fields_of(text[opening.end() : end])
        if skill_id := fields.get("id") or fields.get("name"):
            entries.append(Listed(skill_id, *(fields.get(key, "") for key in ("name", "description", "location"))))
        position = end + len("</skill>")
    return tuple(entries), position


@lru_cache(maxsize=8)
def _last(text: str, mark: str) -> int:
    """Saves each of many unclosed entries from searching to the end."""
    return text.rfind(mark)


def fields_of(entry: str) -> dict[str, str]:
    fields: dict[str, str] = {}
    position = 0
    while tag := _FIELD.match(entry, position):
        closing = f"</{tag[1]}>"
        end = entry.rfind(closing, tag.end()) if tag[1] == "description" else entry.find(closing, tag.end())
        if end < 0:
            break
        fields.setdefault(tag[1], entry[tag.end() : end].strip())
        position = end + len(closing)
    return fields


def lists(text: str, position: int = 0) -> Iterator[Section]:
    while opening := _LIST.search(text, position):
        skills, position = read_entries(text, opening.end())
        if closing := _LIST_END.match(text, position):
            position = closing.end()
        yield Section("skills", "Skills", opening.start(), position, listed=skills)


DIALECT = Dialect(lists)

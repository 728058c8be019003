"""Light highlighting, worked out only for the lines in sight."""

import re
from bisect import bisect_right
from functools import lru_cache

from promptlog_tui.render.spans import Mark

_LONGEST_LINE = 2**20
_PATTERNS = {
    "json": re.compile(
        r'(?P<good>"(?:[^"\\]++|\\.)*+"?)(?P<key>(?=\s*:))?|(?P<accent>-?\b\d[\d.eE+-]*)|(?P<tag>\b(?:true|false|null)\b)'
    ),
    "markdown": re.compile(
        r"(?P<user>^#{1,6} .*)|(?P<tag></?[a-zA-Z][\w-]*(?: [^<>]{0,200})?>)|(?P<accent>`[^`]{1,200}`)"
    ),
}


def marks_in(syntax: str, text: str, line_start: int, line_end: int, start: int, end: int) -> list[Mark]:
    """Those of the row `text[start:end]`, counted from its start."""
    if syntax not in _PATTERNS or line_end - line_start > _LONGEST_LINE:
        return []
    marks = _line_marks(syntax, text, line_start, line_end)
    first, last = bisect_right(marks, start, key=lambda m: m[1]), bisect_right(marks, end, key=lambda m: m[0])
    return [(begin - start, stop - start, tone) for begin, stop, tone in marks[first:last]]


@lru_cache(maxsize=8)
def _line_marks(syntax: str, text: str, start: int, end: int) -> list[Mark]:
    matches = _PATTERNS[syntax].finditer(text[start:end])
    return [(start + match.start(), start + match.end(), match.lastgroup or "") for match in matches]

"""Finding the records of a log that went through `jq .` or `jq -s`, where a line is no longer a record."""

import re
from collections.abc import Iterator
from typing import BinaryIO

import ijson

from promptlog.log import codec
from promptlog.log.lines import BLOCK, read_at

_OPENING = re.compile(rb'\s*(\[\s*(\{|\]\s*\Z)|\{\r?\n\s*")')
_BETWEEN = re.compile(rb"[\s,\[\]]*")
# Only after these can a record end, so the parser is asked nowhere else.
_POSSIBLE_END = re.compile(rb'\}(?=[\s,\[\]]*+(?:\{\s*"|\Z))')


def is_spread(first_bytes: bytes) -> bool:
    return bool(_OPENING.match(first_bytes))


def find_values(file: BinaryIO, start: int, end: int, line: int) -> Iterator[tuple[int, int, int]]:
    """Yield the offset, size and line number of each record, or of the damage that stands in its place."""
    text, at = b"", 0
    while True:
        whole = start + len(text) >= end or len(text) - at > codec.MAX_BYTES
        gap = _BETWEEN.match(text, at)
        first = gap.end() if gap else at
        last = _end_of_value(text, first, whole) if first < len(text) else None
        if last is not None:
            line += text.count(b"\n", at, first)
            yield start + first, last - first, line
            line += text.count(b"\n", first, last)
            at = last
        elif start + len(text) >= end:
            return
        else:
            more = read_at(file, start + len(text), min(max(4 * BLOCK, len(text) - at), end - start - len(text)))
            if not more:
                end = start + len(text)
            start, text, at = start + at, text[at:] + more, 0


def _end_of_value(text: bytes, first: int, whole: bool) -> int | None:
    found = ijson.sendable_list()
    parser = ijson.items_coro(found, "", use_float=True)
    fed = first
    try:
        for close in _POSSIBLE_END.finditer(text, first):
            parser.send(text[fed : close.end()])
            fed = close.end()
            if found:
                return fed
    except (ijson.JSONError, ValueError):
        pass
    # ijson cannot go on after damage, nor after half a surrogate pair. Indentation still shows the next record.
    indent = text[text.rfind(b"\n", max(first - 16, 0), first) + 1 : first]
    following = re.compile(rb"\n(?:%b)?\{" % (indent if indent.isspace() else b"")).search(text, first)
    if following is None and not whole:
        return None
    return first + max(1, len(text[first : following.start() if following else None].rstrip(b" \t\r\n,]")))

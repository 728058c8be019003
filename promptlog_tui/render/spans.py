"""Lines as runs of text with tones. Every line that is painted passes through `strip`, which makes it printable."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from promptlog.present.safe import printable
from promptlog_tui.render.palette import Palette

Span = tuple[str, str]
"""Text, and its tones from the palette, separated by spaces."""
Mark = tuple[int, int, str]


def flat(text: str) -> str:
    return printable(text).replace("\n", "↵").replace("\t", " ")


def width_of(spans: Iterable[Span]) -> int:
    return sum(cell_len(flat(text)) for text, _ in spans)


def fit(spans: Iterable[Span], width: int, padding: str = "") -> list[Span]:
    """Exactly `width` cells: padded in the tone `padding`, or cut with an ellipsis."""
    fitted: list[Span] = []
    room = max(0, width)
    for raw, tone in spans:
        text = flat(raw[: 4 * width + 8])
        if (cells := cell_len(text)) > room:
            if not room and fitted:
                text, tone = fitted.pop()
                room = cell_len(text)
            return [*fitted, (set_cell_size(text, room - 1) + "…" if room else "", tone)]
        if text:
            fitted.append((text, tone))
        room -= cells
    return [*fitted, (" " * room, padding)]


def spread(left: Sequence[Span], right: Sequence[Span], width: int) -> list[Span]:
    """`right` against the right edge, unless that would leave `left` less than half the line."""
    needed = width_of(right) + 1
    if needed == 1 or width - needed < min(width // 2, width_of(left)):
        return fit(left, width)
    return [*fit(left, width - needed), (" ", ""), *right]


def marked(spans: Sequence[Span], marks: Iterable[Mark]) -> list[Span]:
    """Lay further tones over ranges of characters."""
    marks, result, position = list(marks), [], 0
    if not marks:
        return list(spans)
    for text, tone in spans:
        end = position + len(text)
        inside = [mark for mark in marks if mark[0] < end and mark[1] > position]
        edges = sorted({position, end, *(edge for mark in inside for edge in mark[:2] if position < edge < end)})
        for start, stop in pairwise(edges):
            over = [name for first, last, name in inside if first <= start < last]
            result.append((text[start - position : stop - position], " ".join([tone, *over])))
        position = end
    return result


def found_in(pattern: re.Pattern[str] | None, text: str, start: int, end: int) -> list[Mark]:
    """The matches of a literal that touch the row `text[start:end]`, counted from its start."""
    reach = len(pattern.pattern) if pattern else 0
    found = pattern.finditer(text, max(0, start - reach), end + reach) if pattern else ()
    return [(match.start() - start, match.end() - start, "found") for match in found if match.start() < end]


def strip(spans: Iterable[Span], width: int, palette: Palette, base: Style) -> Strip:
    segments = [
        Segment(flat(text), sum((palette[tone] for tone in tones.split()), base)) for text, tones in spans if text
    ]
    return Strip(segments).adjust_cell_length(width, base)

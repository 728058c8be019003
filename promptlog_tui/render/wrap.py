"""Wrapping a line into rows, as ranges of its characters."""

from collections.abc import Iterator

from rich.cells import cell_len

from promptlog.present.safe import printable

STRIDE = 2**17
"""Characters to give one regular expression call. It holds up every other thread until it returns."""


def showable(text: str) -> str:
    """Printable, and with a fixed width for each character."""
    pieces = (text[start : start + STRIDE] for start in range(0, len(text), STRIDE))
    return "".join(printable(piece).replace("\t", "    ") for piece in pieces)


def wrap(text: str, start: int, end: int, width: int) -> Iterator[tuple[int, int]]:
    """Break `text[start:end]`, which has no newline, at spaces where one is near. An empty line is one row."""
    width = max(2, width)
    while True:
        stop = min(end, start + width)
        if not (piece := text[start:stop]).isascii():
            while (over := cell_len(piece) - width) > 0:
                piece = piece[: -((over + 1) // 2)]
            stop = start + max(1, len(piece))
        if stop >= end:
            yield start, end
            return
        stop = text.rfind(" ", start + (stop - start) // 2, stop) + 1 or stop
        yield start, stop
        start = stop

"""Finding line ends in blocks, without holding a long line in memory."""

from collections.abc import Iterator
from typing import BinaryIO

BLOCK = 2**20
SHORT = 16 * 2**10

Line = tuple[int, int, memoryview | None]
"""A line's offset, its size without the newline, and its bytes if one block holds them, until the next batch."""


def find_lines(file: BinaryIO, start: int, end: int, block: int = BLOCK) -> Iterator[list[Line]]:
    """Yield the lines of `file[start:end]`, a batch for each block. The last may have no newline."""
    buffer = bytearray(min(block, max(end - start, 1)))
    view, find = memoryview(buffer), buffer.find
    position = line_start = start
    while position < end:
        file.seek(position)  # The caller reads from the same file between batches.
        count = file.readinto(view[: end - position])  # type: ignore[attr-defined]
        if not count:
            break
        batch: list[Line] = []
        first = line_start - position
        last = find(b"\n", 0, count)
        while last >= 0:
            size = last - first
            batch.append((position + first, size, view[first:last] if first >= 0 else None))
            first = last + 1
            last = find(b"\n", first, count)
        line_start = position + first
        position += count
        yield batch
    if line_start < position:
        yield [(line_start, position - line_start, None)]


def read_at(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)

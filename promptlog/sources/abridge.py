"""Reading a very large record without the base64 that makes it so. Parsing that would stall every thread."""

import re
import zlib

from promptlog.log.records import Record
from promptlog.model import Json
from promptlog.model.prompt import ABRIDGED

LARGE = 16 * 2**20
_STRIDE = 2**19
_KEPT = 64
_BASE64 = re.compile(rb"[A-Za-z0-9+/]{512}")
_MEDIA = re.compile(rb'(?:"(?:data|bytes)\\?": ?\\?"|;base64,)\Z')


def load_abridged(record: Record) -> tuple[dict[str, Json], int]:
    """The record with the middle of each large image left out, and how many there were. Raises Unreadable."""
    if record.size < LARGE:
        return record.load(), 0
    raw = record.store.read(record)
    pieces, kept_from, probe = [], 0, _STRIDE
    while probe < len(raw):
        if found := _BASE64.match(raw, probe) and _media_around(raw, probe):
            start, end = found
            checksum = zlib.crc32(memoryview(raw)[start:end])
            pieces += [raw[kept_from : start + _KEPT], f"{ABRIDGED}{end - start}:{checksum:08x}{ABRIDGED}".encode()]
            kept_from, probe = end - _KEPT, end
        probe += _STRIDE
    return record.store.load(record, b"".join([*pieces, raw[kept_from:]]) if pieces else None), len(pieces) // 2


def _media_around(raw: bytes, probe: int) -> tuple[int, int] | None:
    reach = max(0, probe - 2 * _STRIDE)
    start = max(raw.rfind(b'"', reach, probe), raw.rfind(b",", reach, probe)) + 1
    if not _MEDIA.search(raw[max(0, start - 16) : start]) or (end := raw.find(b'"', probe)) < 0:
        return None
    end -= raw[end - 1] == ord("\\")
    return (start, end) if raw.find(b"\\", start, end) < 0 else None

"""Ruling records out of a search by their bytes, so that few need to be parsed."""

import re
from collections.abc import Callable

from promptlog.analysis.patterns import Pattern
from promptlog.log.records import Record

_BULK = re.compile(rb'"(?:system|messages|tools|body)":')
_HEAD = 4096
_REMEMBERED_BYTES = 5 * 2**20
_WORTH_REMEMBERING = range(32 * 2**10, 8 * 2**20)
_STEP = 256
# A hit is new too when the text beside it has changed.
_CONTEXT = 512


class Sieve:
    """A record repeats the last one of its conversation, which was searched. Only what it adds can hold a new hit."""

    def __init__(self, pattern: Pattern) -> None:
        self._pattern = pattern
        self._last: dict[tuple[str, str, str], tuple[bytes, int]] = {}

    def passes(self, record: Record) -> bool:
        """False only if the record has no hit that an earlier one lacked. Raises Unreadable."""
        reach = self._pattern.reach
        if reach is None:
            return True
        raw = record.store.read(record)
        if len(raw) not in _WORTH_REMEMBERING:
            return self._pattern.may_be_in(raw)
        # The small fields differ every time, and are not searched.
        start = bulk.start() if (bulk := _BULK.search(raw, 0, _HEAD)) else 0
        key = (record.who.session_id, record.type, record.who.url)
        earlier, earlier_start = self._last.pop(key, (b"", 0))
        self._last[key] = (raw, start)
        while len(self._last) > 2 and sum(len(kept) for kept, _ in self._last.values()) > _REMEMBERED_BYTES:
            del self._last[next(iter(self._last))]
        old = memoryview(earlier)[earlier_start:]
        most = min(len(old), len(raw) - start)
        ahead = _shared(most, lambda low, high: raw.startswith(old[low:high], start + low))
        behind = _shared(
            most - ahead, lambda low, high: raw.endswith(old[len(old) - high : len(old) - low], 0, len(raw) - low)
        )
        margin = reach + _CONTEXT
        return self._pattern.may_be_in(
            raw[start + ahead - margin if ahead > margin else 0 : len(raw) - behind + margin]
        )

    def forget(self) -> None:
        """A record that passed could not be searched after all."""
        self._last.clear()


def _shared(most: int, same: Callable[[int, int], bool]) -> int:
    """How many bytes two records share from one end, to within a step."""
    low, high = 0, most + 1
    while high - low > _STEP:
        middle = (low + high) // 2
        low, high = (middle, high) if same(low, middle) else (low, middle)
    return low

"""Redacted messages, kept in memory between searches: redacting is most of a search's work."""

import sys
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import islice

from promptlog.recall.clean import Cleaner
from promptlog.recall.past import PastSession

_KEPT_BYTES = 48 * 2**20
_BYTES_PER_MESSAGE = 250

Text = tuple[str, str, str, str]
"""A message's id, role and time, and its clean text."""


@dataclass(frozen=True, slots=True)
class _Kept:
    revision: Hashable
    texts: list[Text]
    is_all: bool
    size: int


class Texts:
    def __init__(self, clean: Cleaner) -> None:
        self._clean = clean
        self._kept: dict[tuple[str, bool], _Kept] = {}
        self._in_use: set[tuple[str, bool]] = set()
        self._size = 0

    def begin(self) -> None:
        """A search starts. It may push out what earlier ones kept, but not its own: that way nothing would stay."""
        self._in_use = set()

    def latest(self, session: PastSession, count: int, tool_calls: bool) -> list[Text]:
        """Up to `count` messages that have something to show, newest first."""
        key, revision = (session.id, tool_calls), session.revision()
        kept = self._kept.pop(key, None)
        self._size -= kept.size if kept else 0
        if not kept or kept.revision != revision or (len(kept.texts) < count and not kept.is_all):
            entries = ((entry, "\n".join(self._clean.parts(entry, tool_calls))) for entry in session.entries())
            texts = list(islice(((entry.id, entry.role, entry.at, text) for entry, text in entries if text), count))
            size = sum(sys.getsizeof(text[3]) + _BYTES_PER_MESSAGE for text in texts)
            kept = _Kept(revision, texts, len(texts) < count, size)
        if revision is not None and self._make_room(kept.size):
            self._kept[key] = kept
            self._size += kept.size
            self._in_use.add(key)
        return kept.texts[:count]

    def _make_room(self, size: int) -> bool:
        while self._size + size > _KEPT_BYTES:
            oldest = next(iter(self._kept), None)
            if oldest is None or oldest in self._in_use:
                return False
            self._size -= self._kept.pop(oldest).size
        return True

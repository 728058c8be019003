"""Joining records into requests."""

from collections import Counter
from collections.abc import Iterable

from promptlog.errors import Unreadable
from promptlog.log.records import Record
from promptlog.protocols.kinds import infer_kind
from promptlog.sources.prompts import PromptReader
from promptlog.sources.request import Request


class Joiner:
    """By `requestID`; without one, a record joins the latest request of its session and kind that still lacks it."""

    def __init__(self, reader: PromptReader) -> None:
        self.requests: list[Request] = []
        self._reader = reader
        self._by_id: dict[tuple[str, str], Request] = {}
        self._unsent: dict[tuple[str, str], list[Request]] = {}
        self._latest: dict[tuple[str, str], Request] = {}
        self._first_stamped: dict[str, Request] = {}
        self._twins: Counter[tuple[str, str, str]] = Counter()

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            who = record.who
            if record.request_id:
                request = self._by_id.get((who.session_id, record.request_id))
                if request is None or getattr(request, record.type):
                    request = self._start(record, who.kind or self._infer_kind(record))
                    self._by_id[who.session_id, record.request_id] = request
                setattr(request, record.type, record)
                continue
            key = (who.session_id, who.kind or self._infer_kind(record))
            if record.type == "assembled":
                request = self._latest[key] = self._start(record, key[1])
                request.assembled = record
                self._unsent.setdefault(key, []).append(request)
            elif record.type == "http":
                unsent = self._unsent.get(key)
                request = self._latest[key] = unsent.pop() if unsent else self._start(record, key[1])
                request.http = record
                if not unsent:
                    self._unsent.pop(key, None)
            else:
                (self._latest.pop(key, None) or self._start(record, key[1])).response = record

    def _start(self, record: Record, kind: str) -> Request:
        request, stamp = Request(record, kind, self._reader), record.request_id or record.at
        # Few share a stamp, and only those are counted: a key for each request would be a tenth of a log's memory.
        if (first := self._first_stamped.setdefault(stamp, request)) is not request:
            identity = (stamp, request.session_id, kind)
            request.twin = self._twins[identity] + (identity == (stamp, first.session_id, first.kind))
            self._twins[identity] += 1
        self.requests.append(request)
        return request

    def _infer_kind(self, record: Record) -> str:
        if record.type == "response":
            waiting = [r for (session, _), r in self._latest.items() if session == record.who.session_id]
            return max(waiting, key=lambda request: request.at).kind if waiting else "context"
        try:
            return infer_kind(self._reader.read(record), record.who.url)
        except Unreadable:
            return "context"

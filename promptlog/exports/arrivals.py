"""Joining records into requests as they are logged, in bounded memory."""

from collections.abc import Iterator
from itertools import takewhile

from promptlog.log.records import Record, Store, make_record
from promptlog.log.settings import Settings
from promptlog.model import Json
from promptlog.sources import open_timeline
from promptlog.sources.prompts import PromptReader
from promptlog.sources.request import Request

_MOST_WAITING = 32
_MOST_REMEMBERED = 4096

_Key = tuple[str, str]


class _Held(Store):
    """The store of one record that is in memory."""

    def __init__(self, fields: dict[str, Json]) -> None:
        self._fields = fields

    def load(self, record: Record, raw: bytes | None = None) -> dict[str, Json]:
        return dict(self._fields)


class Arrivals:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._waiting: dict[_Key, Request] = {}
        self._done: dict[_Key, None] = {}

    def add(self, fields: dict[str, Json]) -> list[Request]:
        """The requests that are complete now, or never will be, oldest first."""
        record = make_record(fields, _Held(fields), 0, 0, 0)
        if record is None:
            return []
        key = (record.who.session_id, record.request_id or record.who.kind)
        if record.request_id and key in self._done:
            return []
        over = [self._finish(key)] if key in self._waiting and getattr(self._waiting[key], record.type) else []
        if key not in self._waiting:
            self._waiting[key] = self._begin(record)
        setattr(self._waiting[key], record.type, record)
        if record.type == self._last_type():
            over += map(self._finish, list(self._given_up_for(key)))
        if len(self._waiting) > _MOST_WAITING:
            over.append(self._finish(next(iter(self._waiting))))
        return over

    def rest(self) -> list[Request]:
        return [self._finish(key) for key in list(self._waiting)]

    def _last_type(self) -> str:
        return "response" if self._settings.responses else "http" if self._settings.http else "assembled"

    def _begin(self, record: Record) -> Request:
        earlier = self._missed_before(record)
        request = Request((*earlier, record)[0], record.who.kind or "context", PromptReader())
        for missed in earlier:
            setattr(request, missed.type, missed)
        return request

    def _missed_before(self, record: Record) -> list[Record]:
        """If this process started in the middle of a request, the log has the records that it was not given."""
        session_id = record.who.session_id
        if record.type == "assembled" or not record.request_id:
            return []
        if any(session_id == seen for seen, _ in (*self._done, *self._waiting)):
            return []
        timeline = open_timeline([self._settings.file])
        timeline.refresh()
        requests = timeline.sessions[session_id].requests if session_id in timeline.sessions else []
        records = (logged for r in requests if r.first.request_id == record.request_id for logged in r.records)
        return list(takewhile(lambda logged: logged.type != record.type, records))

    def _given_up_for(self, key: _Key) -> Iterator[_Key]:
        """An agent's loop sends one request at a time, so those before this one will get no response. Then `key`."""
        for other, request in self._waiting.items():
            if other == key:
                break
            if other[0] == key[0] and request.kind == self._waiting[key].kind == "context":
                yield other
        yield key

    def _finish(self, key: _Key) -> Request:
        self._done[key] = None
        if len(self._done) > _MOST_REMEMBERED:
            del self._done[next(iter(self._done))]
        return self._waiting.pop(key)

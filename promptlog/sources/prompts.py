"""Reading prompts from records, each distinct message once.

A request repeats nearly all of its predecessor. So the bytes of the last history read in a conversation are kept as
a stem; a record that holds the same bytes has them cut out before it is parsed, and shares the parsed messages.
"""

import os
import threading
from bisect import bisect_left
from collections import OrderedDict
from dataclasses import dataclass
from typing import Generic, TypeVar

import orjson

from promptlog import protocols
from promptlog.errors import BadJson, Unreadable
from promptlog.log import codec
from promptlog.log.records import Record
from promptlog.model import Json, Message, Prompt
from promptlog.model.prompt import ABRIDGED
from promptlog.protocols import assembled
from promptlog.protocols.shapes import Protocol, seq
from promptlog.sources.abridge import LARGE, load_abridged

_WORTH_A_STEM = range(24 * 2**10, LARGE)
_KEPT_BYTES = 6 * 2**20
# Stands in for the cut. Finding it first in the history proves that the cut was made in the right place.
_STAND_IN = os.urandom(12).hex()

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class _Recent(Generic[_Key, _Value]):
    """The latest values up to a total size, and always the last two."""

    def __init__(self) -> None:
        self._items: OrderedDict[_Key, tuple[_Value, int]] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, key: _Key) -> _Value | None:
        with self._lock:
            if key not in self._items:
                return None
            self._items.move_to_end(key)
            return self._items[key][0]

    def put(self, key: _Key, value: _Value, size: int) -> None:
        with self._lock:
            self._size += size - self._items.pop(key, (None, 0))[1]
            self._items[key] = (value, size)
            while len(self._items) > 2 and (self._size > _KEPT_BYTES or len(self._items) > 64):
                self._size -= self._items.popitem(last=False)[1][1]


@dataclass(frozen=True)
class _Stem:
    protocol: Protocol
    text: bytes
    """The first messages as the record spells them, each with the comma after it."""
    ends: list[int]
    messages: list[Message]

    def shared_with(self, raw: bytes, start: int) -> int:
        if raw.startswith(self.text, start):
            return len(self.ends)
        text = memoryview(self.text)
        return bisect_left(self.ends, True, key=lambda end: not raw.startswith(text[:end], start))


class PromptReader:
    def __init__(self) -> None:
        self._prompts: _Recent[Record, Prompt] = _Recent()
        self._stems: _Recent[tuple[str, str, bool], _Stem] = _Recent()

    def read(self, record: Record) -> Prompt:
        """Raises Unreadable."""
        prompt = self._prompts.get(record)
        if prompt is None:
            prompt = self._read_with_stem(record) if record.size in _WORTH_A_STEM else None
            prompt, weight = (prompt, record.size) if prompt else _read_alone(record)
            self._prompts.put(record, prompt, weight)
        return prompt

    def _read_with_stem(self, record: Record) -> Prompt | None:
        raw = record.store.read(record)
        key = (record.who.session_id, record.type, record.who.kind == "title")
        stem = self._stems.get(key)
        try:
            resumed = _resume(record, raw, stem) if stem else None
            protocol, body, known = resumed or (*_content(record, record.store.load(record, raw)), [])
        except Unreadable:
            return None
        if protocol is None:
            return protocols.raw_prompt(body)
        history = known + protocols.read_history(protocol, seq(body.get(protocol.history))[len(known) :])
        if not stem or not known or len(history) - 1 > len(known):
            stem = _grow(stem if stem and known else _Stem(protocol, b"", [], []), record, raw, history, len(known))
            self._stems.put(key, stem, len(stem.text))
        return protocol.prompt(body, record.who.url, history)


def _read_alone(record: Record) -> tuple[Prompt, int]:
    """The prompt, and about how many bytes it holds."""
    fields, images = load_abridged(record)
    prompt = _prompt(record, *_content(record, fields))
    if not images:
        return prompt, record.size
    if sum(ABRIDGED in item.data[:100] for _, _, part in prompt.parts() for item in (part, *part.media)) == images:
        return prompt, sum(message.chars for message in prompt.messages)
    return _prompt(record, *_content(record, record.load())), record.size  # Some of it was text after all.


def _content(record: Record, fields: dict[str, Json]) -> tuple[Protocol | None, Json]:
    if record.type == "assembled":
        return assembled.PROTOCOL, fields
    body = fields.get("body")
    if body is None or body == "":
        raise Unreadable("the body is empty")
    if isinstance(body, str):
        if body.startswith("unreadable: "):
            raise Unreadable(f"the body is {body[:200]}")
        try:
            body = codec.decode(body)
        except BadJson as error:
            if body.startswith(("{", "[")) or "\ufffd" in body[:200]:
                cause = "compressed bytes that were logged as text" if "\ufffd" in body[:4] else error
                raise Unreadable(f"the body is unreadable: {cause}") from None
    return protocols.detect(record.who.url, body), body


def _prompt(record: Record, protocol: Protocol | None, body: Json) -> Prompt:
    if protocol is None:
        return protocols.raw_prompt(body)
    return protocol.prompt(body, record.who.url, protocols.read_history(protocol, seq(body.get(protocol.history))))


def _spell(record: Record, text: bytes) -> bytes:
    """JSON as it stands in a record: a body is JSON inside a JSON string."""
    return text if record.type == "assembled" else orjson.dumps(text.decode())[1:-1]


def _history_start(record: Record, raw: bytes, protocol: Protocol) -> int:
    opening = _spell(record, b'"%b":[' % protocol.history.encode())
    return raw.find(opening) + len(opening)


def _resume(record: Record, raw: bytes, stem: _Stem) -> tuple[Protocol, Json, list[Message]] | None:
    start = _history_start(record, raw, stem.protocol)
    shared = stem.shared_with(raw, start)
    if not shared:
        return None
    cut = raw[:start] + _spell(record, b'"%b",' % _STAND_IN.encode()) + raw[start + stem.ends[shared - 1] :]
    body = _content(record, record.store.load(record, cut))[1]
    history = body.get(stem.protocol.history) if isinstance(body, dict) else None
    if not isinstance(history, list) or history[:1] != [_STAND_IN]:
        return None
    known = stem.messages[:shared]
    history[:1] = [message.raw for message in known]
    same = record.type == "assembled" or protocols.detect(record.who.url, body) is stem.protocol
    return (stem.protocol, body, known) if same else None


def _grow(stem: _Stem, record: Record, raw: bytes, history: list[Message], known: int) -> _Stem:
    start = _history_start(record, raw, stem.protocol)
    ends = stem.ends[:known]
    size = ends[-1] if ends else 0
    for message in history[known:-1]:
        try:
            text = _spell(record, orjson.dumps(message.raw) + b",")
        except orjson.JSONEncodeError:
            text = _spell(record, codec.encode(message.raw).encode("utf-8", "backslashreplace") + b",")
        if not raw.startswith(text, start + size):
            break
        size += len(text)
        ends.append(size)
    return _Stem(stem.protocol, raw[start : start + size], ends, history[: len(ends)])

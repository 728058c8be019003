"""A record as the reader keeps it: its small fields, and where the rest is."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import Literal, NamedTuple

from promptlog.errors import BadJson, Unreadable
from promptlog.log import codec, times
from promptlog.model import Json, Usage
from promptlog.model.reply import is_amount

RecordType = Literal["assembled", "http", "response"]
_TYPES: dict[str, RecordType] = {"assembled": "assembled", "http": "http", "response": "response"}
SMALL_FIELDS = (
    *("at", "type", "kind", "sessionID", "agent", "model", "requestID", "parentID", "title", "directory", "url"),
    *("status", "durationMs", "firstByteMs", "error", "usage"),
)
"""All that `make_record` reads."""
BLOCK_OF_A_RECORD = 2**18


class Who(NamedTuple):
    """The fields that repeat from record to record, kept once. A missing one is ""."""

    kind: str
    """As in `assembled`: `primary` is read as `context`."""
    session_id: str
    agent: str
    provider: str
    model: str
    variant: str
    parent_id: str
    title: str
    directory: str
    url: str


@dataclass(frozen=True, slots=True)
class Outcome:
    """The small fields of a `response` record."""

    status: int | None
    duration_ms: float | None
    first_byte_ms: float | None
    error: str
    usage: Usage | None


@dataclass(frozen=True, slots=True)
class Damage:
    path: Path
    line: int
    reason: str

    def __str__(self) -> str:
        return f"{self.path.name} line {self.line}: {self.reason}"


class Store(ABC):
    """Where records' text lives. Each method raises Unreadable."""

    __slots__ = ()

    @abstractmethod
    def load(self, record: "Record", raw: bytes | None = None) -> dict[str, Json]:
        """Parse the record, or `raw` in its place, and make sure that it is still this record."""

    def read(self, record: "Record") -> bytes:
        """The record as JSON in the log's format. Unchecked: show only what `load` gives."""
        return codec.to_bytes(codec.encode(self.load(record)))

    def blocks(self, record: "Record") -> Iterator[bytes]:
        """What `read` gives, in pieces."""
        raw = self.read(record)
        return (raw[start : start + BLOCK_OF_A_RECORD] for start in range(0, len(raw), BLOCK_OF_A_RECORD))


@dataclass(slots=True, eq=False)
class Record:
    type: RecordType
    at: str
    who: Who
    request_id: str
    _outcome: tuple[Json, ...]
    store: Store
    offset: int
    size: int
    line: int

    def outcome(self) -> Outcome:
        """Of a response. Its values are checked here, since that takes longer than the rest of the record's scan."""
        return _checked_outcome(*self._outcome)

    def load(self) -> dict[str, Json]:
        try:
            return self.store.load(self)
        except MemoryError:
            raise self.too_large() from None

    def too_large(self) -> Unreadable:
        return Unreadable(f"the record at line {self.line} is {codec.NO_MEMORY}")

    def is_described_by(self, fields: Json) -> bool:
        other = make_record(fields, self.store, self.offset, self.size, self.line)
        return other is not None and _identity(other) == _identity(self)


_identity = attrgetter("type", "at", "who.session_id", "who.kind", "request_id")


def written_kind(record_type: str, kind: str) -> str:
    """The log calls the agent's loop `context` in an `assembled` record, and `primary` in the others."""
    if kind in ("context", "primary"):
        return "context" if record_type == "assembled" else "primary"
    return kind


def make_record(fields: Json, store: Store, offset: int, size: int, line: int) -> Record | None:
    """None for a record of a type that we do not know. Raises BadJson for what is no record at all."""
    try:
        kind_of_record = _TYPES.get(fields["type"])
    except (KeyError, TypeError):
        raise BadJson("not a log record: it has no type") from None
    if kind_of_record is None:
        return None
    get = fields.get
    at, model, request_id = get("at"), get("model"), get("requestID", "")
    if type(at) is not str or at[10::13] != "TZ":
        at = times.normalise(at)
    if type(model) is not dict:
        model = {"id": model}
    values = (
        get("kind"),
        get("sessionID"),
        get("agent"),
        model.get("providerID"),
        model.get("id"),
        model.get("variant"),
        get("parentID"),
        get("title"),
        get("directory"),
        get("url"),
    )
    try:
        who = _who(values)
    except TypeError:
        who = _who(tuple(map(_word, values)))
    if type(request_id) is not str:
        request_id = _word(request_id)
    outcome: tuple[Json, ...] = ()
    if kind_of_record == "response":
        outcome = (get("status"), get("durationMs"), get("firstByteMs"), get("error"), get("usage"))
    return Record(kind_of_record, at, who, request_id, outcome, store, offset, size, line)


@lru_cache(maxsize=1024)
def _who(values: tuple[Json, ...]) -> Who:
    kind, session_id, *rest = ["" if value is None else sys.intern(_word(value)) for value in values]
    return Who("context" if kind == "primary" else kind, session_id or "unknown", *rest)


def _word(value: Json) -> str:
    return str(value) if type(value) in (str, int) else ""


def _checked_outcome(status: Json, duration: Json, first_byte: Json, error: Json, usage: Json) -> Outcome:
    if isinstance(status, str) and len(status) == 3 and status.isdecimal():
        status = int(status)
    if isinstance(error, dict):
        error = error.get("message") or error
    return Outcome(
        int(status) if status and is_amount(status) else None,
        duration if is_amount(duration) else None,
        first_byte if is_amount(first_byte) else None,
        str(error or ""),
        Usage.from_json(usage),
    )

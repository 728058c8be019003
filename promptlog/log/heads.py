"""A record's small fields without its bulk: a long record's from its two ends, any other's by passing over the rest."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import BinaryIO, TypedDict

import ijson

from promptlog.log import codec
from promptlog.log.lines import SHORT, read_at
from promptlog.log.records import SMALL_FIELDS
from promptlog.model import Json

_HEAD = 2048
_BULK = re.compile(rb', ?"(?:system|messages|tools|body)":')
_LEADING = ["at", "type", "kind", "sessionID"]


def skim(text: bytes | memoryview) -> Json:
    """Check a record's syntax, but build only its small fields. Raises BadJson."""
    try:
        return _skimmer()(text)
    except (ValueError, RecursionError):
        return codec.decode(bytes(text))


@cache
def _skimmer() -> Callable[[bytes | memoryview], Json]:
    import msgspec

    small = TypedDict("small", dict.fromkeys(SMALL_FIELDS, Json), total=False)  # type: ignore[misc]
    return msgspec.json.Decoder(small).decode


def small_fields(file: BinaryIO, offset: int, size: int) -> dict[str, Json] | None:
    """None unless the record is laid out as its writers lay it out: small fields, then bulk, then the end."""
    fields = _leading_fields(read_at(file, offset, _HEAD))
    if fields is None or list(fields)[:4] != _LEADING or not ("model" in fields or "requestID" in fields):
        return None
    if fields["type"] == "assembled":
        tail = read_at(file, offset + size - SHORT, SHORT)
        whole = _is_last_field(tail[tail.rfind(b'"tools"') :])
    else:
        whole = ("url" in fields or "status" in fields) and _ends_in_body(read_at(file, offset + size - _HEAD, _HEAD))
    return fields if whole else None


def _leading_fields(head: bytes) -> dict[str, Json] | None:
    """A bulk key inside a small field leaves the head unbalanced, which the parser refuses."""
    if not (bulk := _BULK.search(head)):
        return None
    found = ijson.sendable_list()
    try:
        # Without use_float, a very long integer crashes the C parser.
        ijson.items_coro(found, "", use_float=True).send(head[: bulk.start()] + b"}")
    except (ijson.JSONError, ValueError):
        return None
    return found[0] if found and isinstance(found[0], dict) else None


@lru_cache(maxsize=16)
def _is_last_field(text: bytes) -> bool:
    ending = codec.decode_or_none(b"{" + text)
    return isinstance(ending, dict) and len(ending) == 1


def _ends_in_body(tail: bytes) -> bool:
    # The window may open in the middle of an escape.
    text = tail.lstrip(b"\\")[1:].replace(b"\\\\", b"").rstrip()
    return text.endswith(b'"}') and not text.endswith(b'\\"}') and text.count(b'"') - text.count(b'\\"') == 1

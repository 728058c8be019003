"""A long record's small fields, read from its two ends."""

import re
from typing import BinaryIO

import ijson

from promptlog.log import codec
from promptlog.log.lines import SHORT, read_at
from promptlog.model import Json

_HEAD = 2048
_BULK = re.compile(rb', ?"(?:system|messages|tools|body)":')
_LEADING = ["at", "type", "kind", "sessionID"]
_ESCAPE = re.compile(rb"\\.", re.DOTALL)


def small_fields(file: BinaryIO, offset: int, size: int) -> dict[str, Json] | None:
    """None unless the record is laid out as its writers lay it out: small fields, then bulk, then the end."""
    fields = _leading_fields(read_at(file, offset, _HEAD))
    if fields is None or list(fields)[:4] != _LEADING or not ("model" in fields or "requestID" in fields):
        return None
    if fields["type"] == "assembled":
        whole = _ends_with_tools(read_at(file, offset + size - SHORT, SHORT))
    else:
        whole = ("url" in fields or "status" in fields) and _ends_in_body(read_at(file, offset + size - _HEAD, _HEAD))
    return fields if whole else None


def _leading_fields(head: bytes) -> dict[str, Json] | None:
    """A bulk key inside a small field leaves the head unbalanced, which the parser refuses."""
    if not (bulk := _BULK.search(head)):
        return None
    try:
        # Without use_float, a very long integer crashes the C parser.
        return dict(ijson.kvitems(head[: bulk.start()] + b"}", "", use_float=True))
    except (ijson.JSONError, ValueError):
        return None


def _ends_with_tools(tail: bytes) -> bool:
    ending = codec.decode_or_none(b"{" + tail[tail.rfind(b'"tools"') :])
    return isinstance(ending, dict) and len(ending) == 1


def _ends_in_body(tail: bytes) -> bool:
    # The window may open in the middle of an escape.
    bare = _ESCAPE.sub(b"", tail.lstrip(b"\\")[1:]).rstrip()
    return bare.endswith(b'"}') and bare.count(b'"') == 1

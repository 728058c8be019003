"""JSON in and out: orjson, msgspec for a very long text, and the standard library for what they refuse or round."""

import json
from collections.abc import Callable

import orjson

from promptlog.errors import BadJson
from promptlog.model import Json

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 500
CUT_OFF = "cut off before its end"
NO_MEMORY = "too large for the memory that is left"
TOO_DEEP = f"nested deeper than {MAX_DEPTH}"

_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_PAST_64_BITS = b"0" * 19
_NOTABLE = frozenset((dict, list, float))
# In this little text, looking at the bytes is quicker than walking the value.
_FEW_BYTES = 4096
# To read or write a text, orjson reserves up to this many times its size, and ends the process if it cannot have that.
_ROOM = 16
_MANY_BYTES = 16 * 2**20
_longest_read = 0


def decode(text: bytes | str) -> Json:
    """Parse JSON exactly, keeping half surrogate pairs and long integers."""
    raw = text.encode("utf-8", "surrogatepass") if isinstance(text, str) else text
    try:
        value = orjson.loads(raw) if len(raw) < _MANY_BYTES else _decode_frugally(raw)
    except (ValueError, RecursionError):
        _inspect(value := _decode_slowly(raw))
        return value
    short = len(raw) <= _FEW_BYTES and raw.count(b"[") + raw.count(b"{") <= MAX_DEPTH
    if short and _PAST_64_BITS not in raw.translate(_DIGITS_AS_ZERO):
        return value
    return _decode_slowly(raw) if _inspect(value) else value


def decode_or_none(text: bytes | str) -> Json:
    try:
        return decode(text)
    except BadJson:
        return None


def encode(
    value: Json, *, pretty: bool = False, sort: bool = False, default: Callable[[object], Json] | None = None
) -> str:
    """JSON text. Half a surrogate pair stays in it: see `well_formed` and `to_bytes`."""
    option = orjson.OPT_NON_STR_KEYS | orjson.OPT_INDENT_2 * pretty | orjson.OPT_SORT_KEYS * sort
    try:
        return _encode_quickly(value, default, option).decode()
    except (orjson.JSONEncodeError, MemoryError):
        return json.dumps(
            value,
            ensure_ascii=False,
            indent=2 if pretty else None,
            separators=(",", ": " if pretty else ":"),
            sort_keys=sort,
            default=default,
        )


def encode_line(value: Json) -> bytes:
    """A line of NDJSON, in UTF-8 that jq accepts."""
    try:
        return _encode_quickly(value, option=orjson.OPT_APPEND_NEWLINE)
    except (orjson.JSONEncodeError, MemoryError):
        return to_bytes(encode(value) + "\n")


def encode_losslessly(value: Json) -> bytes:
    """JSON in UTF-8, with half a surrogate pair as an escape, which is how JavaScript writes it."""
    try:
        return _encode_quickly(value)
    except (orjson.JSONEncodeError, MemoryError):
        return encode(value).encode("utf-8", "backslashreplace")


def well_formed(text: str) -> str:
    """Half a surrogate pair becomes U+FFFD, as it does on the wire."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def to_bytes(text: str) -> bytes:
    """UTF-8 that jq accepts."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return well_formed(text).encode()


def _encode_quickly(value: Json, default: Callable[[object], Json] | None = None, option: int = 0) -> bytes:
    bytes(_ROOM * _longest_read)  # Raises MemoryError if the room is not there, and touches none of it.
    return orjson.dumps(value, default, option)


def _decode_frugally(raw: bytes) -> Json:
    import msgspec

    global _longest_read
    _longest_read = max(_longest_read, len(raw))
    return msgspec.json.decode(raw)


def _decode_slowly(raw: bytes) -> Json:
    try:
        return json.loads(raw.decode("utf-8", "surrogatepass"))
    except UnicodeDecodeError as error:
        raise BadJson(f"not UTF-8 at byte {error.start + 1}") from None
    except json.JSONDecodeError as error:
        cut = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
        raise BadJson(CUT_OFF if cut else f"not valid JSON at character {error.pos + 1}") from None
    except RecursionError:
        raise BadJson(TOO_DEEP) from None
    except ValueError:
        raise BadJson("holds a number with thousands of digits") from None


def _inspect(value: Json) -> bool:
    """Whether it holds a float that may be a long integer, which orjson rounds. Raises BadJson if it is too deep."""
    level: list[Json] = [[value]]
    rounded = False
    for _ in range(MAX_DEPTH + 1):
        found = [
            child
            for node in level
            for child in (node.values() if type(node) is dict else node)
            if type(child) in _NOTABLE
        ]
        level = [child for child in found if type(child) is not float]
        rounded = rounded or (len(level) < len(found) and any(type(x) is float and abs(x) >= 2**63 for x in found))
        if not level:
            return rounded
    raise BadJson(TOO_DEEP)

"""JSON in and out: orjson, and the standard library for what orjson refuses or rounds."""

import json
from collections.abc import Callable

import orjson

from promptlog.errors import BadJson
from promptlog.model import Json

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 500
TOO_DEEP = f"nested deeper than {MAX_DEPTH}"

_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_PAST_64_BITS = b"0" * 19
_WINDOW = 2**20
# In this little text, counting brackets is quicker than walking the value.
_FEW_BYTES = 4096


def decode(text: bytes | str) -> Json:
    """Parse JSON exactly, keeping half surrogate pairs and long integers."""
    raw = text.encode("utf-8", "surrogatepass") if isinstance(text, str) else text
    try:
        value = _decode_slowly(raw) if _has_long_number(raw) else orjson.loads(raw)
    except orjson.JSONDecodeError:
        value = _decode_slowly(raw)
    if (len(raw) > _FEW_BYTES or raw.count(b"[") + raw.count(b"{") > MAX_DEPTH) and _too_deep(value):
        raise BadJson(TOO_DEEP)
    return value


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
        return orjson.dumps(value, default, option).decode()
    except orjson.JSONEncodeError:
        return json.dumps(
            value,
            ensure_ascii=False,
            indent=2 if pretty else None,
            separators=(",", ": " if pretty else ":"),
            sort_keys=sort,
            default=default,
        )


def well_formed(text: str) -> str:
    """Half a surrogate pair becomes U+FFFD, as it does on the wire."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def to_bytes(text: str) -> bytes:
    """UTF-8 that jq accepts."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return well_formed(text).encode()


def _has_long_number(raw: bytes) -> bool:
    for at in range(0, len(raw), _WINDOW):
        if _PAST_64_BITS in raw[at : at + _WINDOW + 19].translate(_DIGITS_AS_ZERO):
            return True
    return False


def _decode_slowly(raw: bytes) -> Json:
    try:
        return json.loads(raw.decode("utf-8", "surrogatepass"))
    except UnicodeDecodeError as error:
        raise BadJson(f"not UTF-8 at byte {error.start + 1}") from None
    except json.JSONDecodeError as error:
        cut = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
        raise BadJson("cut off before its end" if cut else f"not valid JSON at character {error.pos + 1}") from None
    except RecursionError:
        raise BadJson(TOO_DEEP) from None
    except ValueError:
        raise BadJson("holds a number with thousands of digits") from None


def _too_deep(value: Json) -> bool:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(MAX_DEPTH):
        if not level:
            return False
        level = [
            child
            for node in level
            for child in (node.values() if type(node) is dict else node)
            if type(child) is dict or type(child) is list
        ]
    return bool(level)

"""The one place where text from a log is made safe to show."""

import re

# Controls, line separators, direction overrides and half surrogate pairs: all would act, or crash, rather than show.
_BEYOND_C0 = "\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069"
_UNSAFE = re.compile(f"[\x00-\x08\x0b-\x1f{_BEYOND_C0}\ud800-\udfff]")
_UNSAFE_IN_JSON = re.compile(f"[{_BEYOND_C0}]")
_PICTURES = 0x2400


def printable(text: str) -> str:
    """Each unsafe character becomes a visible one, such as ␛, or an escape. Newlines and tabs stay."""
    return text if text.isprintable() else _UNSAFE.sub(_picture, text)


def one_line(text: str, limit: int = 200) -> str:
    """Printable, with each run of white space as one space, and cut to `limit` characters."""
    line = printable(" ".join(text[: limit * 8].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def printable_json(text: str) -> str:
    """The same JSON value, with what JSON leaves unescaped but a terminal would obey written as an escape."""
    return _UNSAFE_IN_JSON.sub(_escape, text)


def _picture(match: re.Match[str]) -> str:
    return chr(_PICTURES + ord(match[0])) if match[0] < " " else _escape(match)


def _escape(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"

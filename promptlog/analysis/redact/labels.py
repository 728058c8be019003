"""Secrets that are known by their label: telling `password: hunter2` from `password: str`."""

import re
from functools import lru_cache
from typing import Literal

Label = Literal["password", "credential", "token", "maybe"]
"""From "any value is a secret" down to "only one that looks random is"."""

ENDINGS = r"pass(?:word|wd|phrase)?|pwd|secret|token|key(?:_base)?|credentials?|auth(?:orization)?|cookie"
"""How every name that has a label ends, whatever its case."""

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+")
_LABELS: dict[Label | None, re.Pattern[str]] = {
    None: re.compile(
        r"(?:^|_)(?:(?:page|next|continuation|pagination|cursor|sync|resume|cancel\w*|eos|bos|pad|unk|sep|mask)_?token"
        r"|(?:public|pub|publishable|cache|idempotency|primary|foreign|sort|partition)_key|(?:old)?pwd_?dir)$"
    ),
    "password": re.compile(
        r"pass(?:word|wd|phrase)$|(?:db|sql|user|admin|root|smtp|mail|redis|ssh|ftp)_?(?:pass|pwd)$"
    ),
    "credential": re.compile(
        r"(?:secret|authorization|(?:access|auth|refresh|api|bearer|session|security|private|bot|id|github)_?token"
        r"|(?:api|access|secret|private|signing|encryption|master|license|account|subscription)_?key(?:_base)?)$"
    ),
    "token": re.compile(r"(?:token|cookie|credentials?|_pass|pwd)$"),
    "maybe": re.compile(r"(?:^|_)(?:auth|pass)$"),
}
# What stands for a secret without being one.
_STAND_IN = re.compile(
    r"\$[A-Za-z_]+(?:_\w+|:\w+)?|\$[A-Z_0-9]+|\$?[{(].*|<.*>|\[.*\]|%\(?\w*\)?[sdr]|%\w+%|#\{.*|[A-Z]+(?:_[A-Z0-9]+)+"
    r"|.*(?:\$\{|\{\{|\{\w*\}|\.\.\.|\*\*\*).*|[\W_]*|#[0-9a-fA-F]{6}|https?://[^@?]*|(?:~|\.{1,2}|/[a-z]+)/[\w./-]*"
    r"|(?i:x+|your[\W_].*|true|false|null|none|nil|undefined|yes|no|str|string|bytes|text|boolean|number|object"
    r"|optional|required|redacted|unknown|hidden|include|omit|same-origin|bearer|basic)",
    re.DOTALL,
)
_CODE = re.compile(
    r"[*&!@:-]*[A-Za-z_][\w.?]*(?:[(\[<{]|::|->).*|[*&]+\w+|/\^.*|!*[A-Za-z_]\w*(?:[?!]?\.[A-Za-z_]\w*)+!?"
)
_NAME = re.compile(r"[A-Za-z_]+|[A-Za-z_]+(?:8|16|32|64|128|256|512)[A-Za-z_]*|[a-z]+\d?(?:_[a-z]+\d?)+")
_SWITCH = re.compile(r"(?=[a-z][A-Z0-9]|[A-Z][0-9]|[0-9][A-Za-z])")
_TOKEN = re.compile(r"[\w.+/=:|~%!@$-]+|[\w.-]+=\S.*")
_TYPE = re.compile(r"[A-Z]\w*(?:Key|Token|Secret|Credential)[A-Za-z]*")
_SAYS_SO = re.compile(r"pass|secret|token|key", re.IGNORECASE)


@lru_cache(maxsize=4096)
def label_of(name: str) -> Label | None:
    words = _WORD_START.sub("_", name[-80:]).lower().strip("_")
    for label, pattern in _LABELS.items():
        if pattern.search(words):
            return "credential" if label == "token" and name.isupper() and words.endswith("_token") else label
    return "maybe" if name.isupper() and words.endswith("_key") else None


def is_stand_in(value: str) -> bool:
    return bool(_STAND_IN.fullmatch(value[:400]))


def looks_random(value: str, length: int = 16) -> bool:
    """Words and names seldom switch between letters, capitals and digits; generated text does all the time."""
    sample = value[:64]
    return len(value) >= length and " " not in sample and len(_SWITCH.findall(sample)) >= max(3, len(sample) / 5)


def is_secret_value(label: Label, value: str) -> bool:
    """For a value that is certainly data: that of an object's key, or a URL's parameter."""
    if is_stand_in(value):
        return False
    if label == "maybe":
        return looks_random(value)
    if label == "token":
        is_name = re.sub("[._]", "", value).isalpha() and (len(value) < 20 or "." in value)
        return len(value) >= 6 and not is_name and bool(_TOKEN.fullmatch(value))
    return True


def is_secret_string(name: str, label: Label, value: str) -> bool:
    """For a quoted value, which in source code may as well be a message or the name of a field."""
    if len(value) < 4 or _repeats(name, value) or value != value.strip():
        return False
    if " " in value and "=" not in value and (label != "password" or _SAYS_SO.search(value)):
        return False
    return is_secret_value(label, value)


def is_secret_word(name: str, label: Label, value: str, as_setting: bool) -> bool:
    """For a bare value, which may as well be a variable. `as_setting`: it is laid out as in .env or YAML."""
    if len(value) < 4 or _repeats(name, value) or not is_secret_value(label, value):
        return False
    if _TYPE.fullmatch(value) and label != "password" and not name.isupper():
        return False
    if looks_random(value, 20) and "(" not in value:
        return True
    if as_setting and name.isupper():
        return not re.match(r"[\w.]+[(\[]|(?:process|os|self|env|settings|config)\.", value)
    if _CODE.fullmatch(value):
        return False
    if _NAME.fullmatch(value):
        return as_setting and len(value) >= 6 and value.isalpha() and value.islower()
    return (as_setting or label != "token") and (label == "password" or not value.isdigit())


def _repeats(name: str, value: str) -> bool:
    """As in `password=password1` and `API_KEY = "x-api-key"`."""
    name, value = (re.sub(r"[\W_]", "", text.lower()) for text in (name, value[:100]))
    return name.endswith(value) or value.removeprefix("x").rstrip("12") == name

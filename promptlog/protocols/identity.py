"""Which session a request belongs to, and in which folder, when all there is is its traffic."""

import re
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import blake2s

from promptlog.log.codec import decode_or_none, to_bytes
from promptlog.model import Prompt
from promptlog.protocols.shapes import obj, string

_REMEMBERED = 4096
_ALIKE = 64
_DIRECTORY = re.compile(
    r"^[ -]*(?:(?:Primary working|Working) directory: |<cwd>|I'm currently working in the directory: )"
    r"((?:/|[A-Za-z]:[\\/]|\\\\).*?)(?:</cwd>)?\r?$",
    re.MULTILINE,
)


@dataclass(frozen=True, slots=True)
class Identity:
    session_id: str
    parent_id: str = ""
    agent: str = ""


def identify(headers: Mapping[str, str], prompt: Prompt) -> Identity | None:
    """From the agent's own headers or metadata. None if it sends neither: see Conversations."""
    named = {name.lower().replace("_", "-"): value for name, value in headers.items() if isinstance(value, str)}
    return _claude_code(named, prompt) or _opencode(named) or _codex(named, prompt)


def _claude_code(headers: Mapping[str, str], prompt: Prompt) -> Identity | None:
    user = string(obj(prompt.params.get("metadata")).get("user_id"))
    session = (
        headers.get("x-claude-code-session-id")
        or string(obj(decode_or_none(user)).get("session_id"))
        or user.partition("_session_")[2]
    )
    if session and (subagent := headers.get("x-claude-code-agent-id")):
        return Identity(subagent, headers.get("x-claude-code-parent-agent-id") or session, "claude-code")
    return Identity(session, agent="claude-code") if session else None


def _opencode(headers: Mapping[str, str]) -> Identity | None:
    if session := headers.get("x-opencode-session-id"):
        return Identity(session, headers.get("x-opencode-parent-session-id", ""), "opencode")
    if session := headers.get("x-session-id"):
        return Identity(session, headers.get("x-parent-session-id", ""))
    return None


def _codex(headers: Mapping[str, str], prompt: Prompt) -> Identity | None:
    session = headers.get("session-id", "")
    thread = headers.get("thread-id") or session
    parent = headers.get("x-codex-parent-thread-id") or session
    return Identity(thread, "" if parent == thread else parent, "codex") if thread else None


def stated_directory(prompt: Prompt) -> str:
    """The working directory that an agent tells its model, or ""."""
    return next((found[1] for text in _preamble(prompt) if (found := _DIRECTORY.search(text))), "")


def _preamble(prompt: Prompt) -> Iterator[str]:
    yield from (block.text for block in prompt.system)
    for message in prompt.messages[:4]:
        if message.role in ("user", "system", "developer"):
            yield from (p.text for p in message.parts if p.kind == "text" and p.text.startswith("<"))


@dataclass(frozen=True, slots=True)
class _Latest:
    """A conversation's latest request, as hashes."""

    system: int
    messages: tuple[int, ...]


class Conversations:
    """Gives a request the session of the one that it continues, else a new one. Feed it requests in order."""

    def __init__(self) -> None:
        self._by_opening: OrderedDict[int, dict[str, _Latest]] = OrderedDict()
        self._started = 0

    def assign(self, prompt: Prompt, seed: str) -> str:
        """A new session's id is made from `seed`, such as the request's time, so a file always reads the same."""
        request = _Latest(hash(prompt.system), tuple(map(hash, prompt.messages)))
        opening = request.messages[0] if request.messages else 0
        alike = self._by_opening.pop(opening, {})
        scores = {session: _continuity(latest, request, prompt) for session, latest in reversed(alike.items())}
        session = max(scores, key=scores.__getitem__) if any(scores.values()) else self._new_id(seed)
        alike.pop(session, None)
        self._by_opening[opening] = dict([*alike.items(), (session, request)][-_ALIKE:])
        if len(self._by_opening) > _REMEMBERED:
            self._by_opening.popitem(last=False)
        return session

    def _new_id(self, seed: str) -> str:
        self._started += 1
        return "conv-" + blake2s(to_bytes(f"{seed} {self._started}"), digest_size=6).hexdigest()


def _continuity(earlier: _Latest, request: _Latest, prompt: Prompt) -> int:
    """How many messages the two share, or 0 if that does not make them one conversation."""
    pairs = list(zip(earlier.messages, request.messages, strict=False))
    shared = next((index for index, (old, new) in enumerate(pairs) if old != new), len(pairs))
    grown = shared == len(earlier.messages) < len(request.messages)
    # Many conversations open with the same words, but a model's answer is their own, even if a later part is pruned.
    answered = any(message.role == "assistant" for message in prompt.messages[:shared])
    return shared if grown or answered or request == earlier else 0

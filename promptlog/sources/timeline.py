"""Everything that was opened, as sessions of requests."""

import heapq
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Protocol

from promptlog.errors import NoSuchRequest, PromptlogError
from promptlog.log.records import Damage, Record
from promptlog.log.scanner import Advance
from promptlog.model import Message
from promptlog.sources.join import Joiner
from promptlog.sources.prompts import PromptReader
from promptlog.sources.request import Request
from promptlog.sources.sessions import Session, as_tree, find_parent

_REF = re.compile(r"([^~]+)(?:~(\d{0,9}))?")
_INTERLEAVED = 8


class Source(Protocol):
    """Anything that can be read as records of the log's format."""

    @property
    def path(self) -> Path:
        """What the user asked to open."""

    @property
    def paths(self) -> list[Path]:
        """The files that exist."""

    @property
    def records(self) -> list[Record]:
        """Oldest first. A record that is still there after a refresh is the same object."""

    @property
    def damage(self) -> list[Damage]: ...

    def refresh(self, advance: Advance) -> bool:
        """Catch up with the disk, and say whether anything changed. Raises Unreadable."""


class Timeline:
    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = sources
        self.requests: list[Request] = []
        """Oldest first: in the order written, and by time between logs."""
        self.sessions: dict[str, Session] = {}
        self.reader = PromptReader()
        self._joiner = Joiner(self.reader)
        self._records: list[Record] = []

    @property
    def damage(self) -> list[Damage]:
        return [damage for source in self.sources for damage in source.damage]

    @property
    def paths(self) -> list[Path]:
        return [path for source in self.sources for path in source.paths]

    @property
    def size(self) -> int:
        with suppress(OSError):
            return sum(path.stat().st_size for path in self.paths)
        return 0

    def refresh(self, advance: Advance = lambda _: None) -> bool:
        """Catch up with the disk. After records were lost, requests are new objects with the same refs."""
        if not any([source.refresh(advance) for source in self.sources]):  # noqa: C419 - refresh every one
            return False
        batches = [source.records for source in self.sources]
        records = batches[0] if len(batches) == 1 else list(heapq.merge(*batches, key=lambda record: record.at))
        known, sessions = len(self._records), self.sessions
        if records[:known] != self._records:
            self._joiner, known, sessions = Joiner(self.reader), 0, {}
        placed = len(self._joiner.requests)
        self._joiner.add(records[known:])
        # Other threads may be walking the old dictionary.
        sessions = dict(sessions)
        for request in self._joiner.requests[placed:]:
            key = request.first.who.session_id
            session = sessions.get(key) or sessions.setdefault(key, Session(key))
            session.requests.append(request)
            request.number = len(session.requests)
        for record in records[known:] if known else ():
            sessions[record.who.session_id].revision += 1
        self._records, self.requests, self.sessions = records, self._joiner.requests, sessions
        return True

    def tree(self) -> list[tuple[Session, int]]:
        """Sessions, oldest first, each with its depth: subagents come under their parent."""
        sessions, requests = list(self.sessions.values()), list(self.requests)
        if orphans := [session for session in sessions if not session.parent_id and session.is_subagent]:
            position = {request: index for index, request in enumerate(requests)}
            for session in orphans:
                with suppress(KeyError):
                    session.found_parent_id = find_parent(session, requests, position)
        return as_tree(sessions)

    def session(self, name: str) -> Session:
        """By its id, or by a start or end of it that no other has. `last` is the session of the last request."""
        if name in self.sessions:
            return self.sessions[name]
        if name == "last":
            return self.sessions[self.last().session_id]
        found = [session for key, session in self.sessions.items() if key.startswith(name) or key.endswith(name)]
        if len(found) != 1:
            problem = f"{len(found)} sessions match" if found else "no session matches"
            raise NoSuchRequest(f"{problem} {name!r}; `promptlog sessions` lists them")
        return found[0]

    def last(self, keep: Callable[[Request], bool] | None = None) -> Request:
        """The newest request of an agent's loop that is not a subagent's, unless `keep` leaves only those."""
        loop = (r for r in reversed(self.requests) if r.kind == "context" and (r.http or r.assembled))
        newest = None
        for request in filter(keep, loop):
            if not self.sessions[request.session_id].is_subagent:
                return request
            newest = newest or request
        if newest and keep:
            return newest
        if not self.requests:
            raise NoSuchRequest("the log holds no requests")
        raise NoSuchRequest(
            "the log holds only side requests, subagents' requests or transcripts; pick a REF from `promptlog requests`"
        )

    def resolve(self, ref: str, session: str | None = None) -> Request:
        """A ref or the start of one, or `last`; each may end in `~N`, for N steps back in its conversation."""
        parsed = _REF.fullmatch(ref.strip())
        name = parsed[1].lower() if parsed else ""
        if name == "last":
            chosen = self.session(session).id if session else None
            request = self.last((lambda r: r.session_id == chosen) if chosen else None)
        else:
            found = [request for request in self.requests if request.is_called(name)]
            if len(found) != 1:
                problem = f"{len(found)} requests match" if found else "no request matches"
                raise NoSuchRequest(f"{problem} {ref!r}; use `last`, or a REF from `promptlog requests`")
            request = found[0]
        for step in range(0 if not parsed or parsed[2] is None else int(parsed[2] or 1)):
            earlier = self.predecessor(request)
            if earlier is None:
                raise NoSuchRequest(f"{ref} is before the start of its conversation, which goes back to {name}~{step}")
            request = earlier
        return request

    def predecessor(self, request: Request) -> Request | None:
        """The request that this one continues. A compaction or a side question continues the agent's loop."""
        session = self.sessions.get(request.session_id)
        kind = "title" if request.kind == "title" else "context"
        known = session.requests if session else []
        before = (known[index] for index in reversed(range(min(request.number - 1, len(known)))))
        earlier = (r for r in before if r.kind == kind and (r.http or r.assembled))
        nearest = next(earlier, None)
        # One session id may cover several conversations; they differ in how they open.
        if nearest and (opening := _opening(request)) and opening != _opening(nearest):
            same = next((r for r in islice(earlier, _INTERLEAVED) if _opening(r) == opening), None)
            return same or (None if _unrelated(nearest, request) else nearest)
        return nearest

    def ancestors(self, request: Request) -> Iterator[Request]:
        """Its predecessor, that one's, and so on."""
        earlier = self.predecessor(request)
        while earlier:
            yield earlier
            earlier = self.predecessor(earlier)


def _unrelated(earlier: Request, later: Request) -> bool:
    """For two that open differently. A compaction changes the opening too, but not the model, prompt and tools."""
    with suppress(PromptlogError):
        a, b = earlier.prompt, later.prompt
        other_job = earlier.model != later.model or later.kind == "generate"
        other_tools = [tool.name for tool in a.tools] != [tool.name for tool in b.tools]
        other_prompt = a.protocol != b.protocol or a.system != b.system
        return other_job and other_tools and other_prompt and set(a.messages).isdisjoint(b.messages)
    return False


def _opening(request: Request) -> Message | None:
    with suppress(PromptlogError):
        prompt = request.prompt
        return None if prompt.is_delta else next(iter(prompt.messages), None)
    return None

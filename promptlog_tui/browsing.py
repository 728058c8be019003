"""What the browser is looking at. No widgets: selection, filters and order live here."""

from collections.abc import Iterator
from contextlib import suppress

from promptlog.analysis.cost import Pricer
from promptlog.analysis.explain import Explanation
from promptlog.errors import NoSuchRequest
from promptlog.model import View
from promptlog.sources.request import Request
from promptlog.sources.sessions import Session
from promptlog.sources.timeline import Timeline

Tree = list[tuple[Session, int]]


class Browsing:
    def __init__(self, timeline: Timeline, pricer: Pricer) -> None:
        self.timeline, self.pricer = timeline, pricer
        self.request: Request | None = None
        self.marked: Request | None = None
        self.view: View | None = None
        self.following = False
        self.filters = {"sessions": "", "timeline": ""}
        self.scanned = False
        self._tree: Tree = []

    def explain(self, request: Request) -> Explanation:
        return Explanation(self.timeline, request, self.pricer, self.view)

    def catch_up(self, tree: Tree) -> None:
        """After a refresh: stay on the same request if the log still has it."""
        self._tree = _newest_first(tree)
        self.marked = self.again(self.marked)
        self.request = (self.again(self.request) if self.scanned and not self.following else None) or self.newest()
        self.scanned = True

    def newest(self) -> Request | None:
        with suppress(NoSuchRequest):
            return self.timeline.last()
        return self.timeline.requests[-1] if self.timeline.requests else None

    def sessions(self) -> Tree:
        words = self.filters["sessions"].lower().split()
        if not words:
            return self._tree
        return [entry for entry in self._tree if _has_all(_session_words(entry[0]), words)]

    def requests(self, session_id: str | None = None) -> list[Request]:
        """Those of a session, by default the current one, that pass the filter."""
        session = self.timeline.sessions.get(session_id or (self.request.session_id if self.request else ""))
        words = self.filters["timeline"].lower().split()
        requests = session.requests if session and self.scanned else []
        with_errors = asks_for_errors(words)
        return [r for r in requests if _has_all(_request_words(r, with_errors), words)] if words else list(requests)

    def entry_to(self, session: Session) -> Request:
        """Where a session opens: at the newest request of its loop."""
        requests = self.requests(session.id) or session.requests
        return next((request for request in reversed(requests) if request.kind == "context"), requests[-1])

    def neighbours(self, step: int) -> Iterator[Request]:
        """The listed requests after the current one, or before it, nearest first."""
        number = self.request.number if self.request else 0
        return (request for request in self.requests()[::step] if (request.number - number) * step > 0)

    def again(self, request: Request | None) -> Request | None:
        """The same request as the log now has it, if it still does."""
        session = self.timeline.sessions.get(request.session_id) if request else None
        if not request or not session or request in session.requests[request.number - 1 : request.number]:
            return request if session else None
        # Rotation may have taken its first record, and with it its ref.
        same = (r for r in session.requests if r.ref == request.ref or set(r.records) & set(request.records))
        return next(same, None)


def asks_for_errors(words: list[str]) -> bool:
    return any(word.removeprefix("-") in ("err", "erro", "error") for word in words)


def _newest_first(tree: Tree) -> Tree:
    families: list[Tree] = []
    for entry in tree:
        if entry[1] == 0:
            families.append([])
        families[-1].append(entry)
    families.sort(key=lambda family: max(session.requests[-1].at for session, _ in family))
    return [entry for family in reversed(families) for entry in family]


def _has_all(text: str, words: list[str]) -> bool:
    text = text.lower()
    return all(word[1:] not in text if word[0] == "-" and word[1:] else word in text for word in words)


def _session_words(session: Session) -> str:
    return f"{session.title} {session.id} {session.agent} {session.requests[-1].model} {session.directory}"


def _request_words(request: Request, with_errors: bool) -> str:
    # Finding an error inside a 200 stream means reading the response.
    failed = "error" if with_errors and request.error else ""
    return f"{request.ref} {request.kind} {request.agent} {request.model} {request.status or ''} {failed}"

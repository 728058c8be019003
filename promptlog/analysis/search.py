"""Searching decoded text across the log. Each distinct hit is given once, where it first entered."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

from promptlog.analysis.changes import section_name
from promptlog.analysis.diff import spelled_tools
from promptlog.analysis.instructions import strings_in, strings_in_json
from promptlog.analysis.patterns import Pattern
from promptlog.analysis.sieve import Sieve
from promptlog.analysis.statements import unwrapped
from promptlog.errors import Unreadable
from promptlog.log.codec import encode, well_formed
from promptlog.model import Part, Place, Prompt, View
from promptlog.model.sequences import common_start, same_objects
from promptlog.protocols.shapes import string
from promptlog.sources.request import Request

_CONTEXT = 60
_PART_NAMES = {"call": "tool call", "result": "tool result", "reasoning": "reasoning"}


@dataclass(frozen=True, slots=True)
class Hit:
    request: Request
    view: View | None
    """None in a response."""
    place: Place
    where: str
    before: str
    match: str
    after: str

    @property
    def snippet(self) -> str:
        return self.before + self.match + self.after

    @property
    def view_note(self) -> str:
        """Marks a hit that is in the assembled record of a request whose body lacks it."""
        return " (assembled)" if self.view == "assembled" and self.request.http else ""


class Search:
    def __init__(self, pattern: Pattern) -> None:
        self.unreadable: list[str] = []
        """For each record that could not be searched, its request and why."""
        self._pattern = pattern
        self._sieve = Sieve(pattern)
        self._searched: set[int] = set()
        self._given: set[tuple[int, str]] = set()
        self._snippets: set[str] = set()
        self._previous: WeakValueDictionary[tuple[str, View], Prompt] = WeakValueDictionary()

    def through(self, requests: Iterable[Request]) -> Iterator[Hit]:
        return (hit for request in requests for hit in self.within(request))

    def within(self, request: Request) -> list[Hit]:
        """The hits that no earlier call gave."""
        hits: list[Hit] = []
        views: tuple[View, ...] = ("sent", "assembled")
        for view, record in zip(views, (request.http, request.assembled), strict=True):
            try:
                if record and self._sieve.passes(record):
                    hits += self._prompt(request, request.view(view))
            except Unreadable as error:
                self.unreadable.append(f"request {request.ref}: {error}")
                self._sieve.forget()
        with suppress(Unreadable):
            if reply := request.reply:  # A stream splits words, so its bytes give no clue.
                parts = (
                    *reply.parts,
                    Part("text", reply.error or ("" if reply.parts else request.response_body or "")),
                )
                for number, part in enumerate(parts):
                    hits += self._part(request, None, Place("response", 0, number), "response", part, part.text)
        return hits

    def _is_new(self, item: object) -> bool:
        known = len(self._searched)
        self._searched.add(hash(item))
        return len(self._searched) > known

    def _prompt(self, request: Request, prompt: Prompt) -> Iterator[Hit]:
        view = prompt.view
        previous = self._previous.get((request.session_id, view)) or Prompt(view, prompt.protocol)
        self._previous[request.session_id, view] = prompt
        for index, block in enumerate(prompt.system):
            for hit in (
                self._hits(request, view, Place("system", index), "", block.text, 0) if self._is_new(block) else ()
            ):
                yield replace(hit, where=f"system: {section_name(block.text, hit.place.offset)}")
        if not same_objects(previous.tools, prompt.tools) and self._is_new(spelled_tools(prompt)):
            for index, tool in enumerate(prompt.tools):
                definition = tool.raw if tool.schema is None else tool.schema
                texts = (tool.description, tool.name, *strings_in(definition))
                yield from self._first(
                    request,
                    view,
                    Place("tools", index),
                    f"tool {tool.name}",
                    texts,
                    string(definition),
                    hash(tool.name),
                )
        if self._is_new(params := encode(prompt.params)):
            yield from self._first(request, view, Place("params"), "params", strings_in(prompt.params), params, 1)
        known = common_start(previous.messages, prompt.messages)
        for index, message in enumerate(prompt.messages[known:], known):
            for number, part in enumerate(message.parts if self._is_new(message) else ()):
                where = f"message {index + 1}: {_PART_NAMES.get(part.kind, message.role)}"
                place, text = Place("messages", index, number), "\n".join(unwrapped(message, index, number, prompt))
                yield from self._part(request, view, place, where, part, text)

    def _part(
        self, request: Request, view: View | None, place: Place, where: str, part: Part, text: str
    ) -> Iterator[Hit]:
        decoded = list(strings_in_json(text)) if part.kind != "text" else []
        # A call is spelled one way in the reply and another in the next request; its strings are the same.
        owner = hash((part.name, *sorted(decoded)) if part.kind == "call" else part.text)
        texts = [*(decoded or [text]), *([part.name] if part.kind in ("call", "media") else []), part.call_id]
        return self._first(request, view, place, where, texts, part.text, owner)

    def _first(
        self,
        request: Request,
        view: View | None,
        place: Place,
        where: str,
        texts: Iterable[str],
        spelled: str,
        owner: int,
    ) -> Iterator[Hit]:
        """Hits in the decoded `texts`; only if they have none, in the same thing as it is `spelled`."""
        texts = list(texts)
        if not any(any(self._pattern.first_on_each_line(text)) for text in texts):
            texts = [] if spelled in texts else [spelled]
        for text in texts:
            yield from self._hits(request, view, place, where, text, owner)

    def _hits(
        self, request: Request, view: View | None, place: Place, where: str, text: str, owner: int
    ) -> Iterator[Hit]:
        for start, end in self._pattern.first_on_each_line(text):
            before = text[max(0, start - _CONTEXT) : start].rpartition("\n")[2]
            after = text[end : end + _CONTEXT].partition("\n")[0]
            hit = Hit(
                request, view, replace(place, offset=start), where, before, text[start : min(end, start + 200)], after
            )
            snippet = well_formed(hit.snippet)
            # The assembled view adds only what was never sent.
            if (owner, snippet) not in self._given and not (
                view == "assembled" and request.http and snippet in self._snippets
            ):
                self._given.add((owner, snippet))
                self._snippets.add(snippet)
                yield hit

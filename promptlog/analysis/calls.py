"""Pairing tool calls with their results."""

import re
from dataclasses import dataclass

from promptlog.model import Part, Place, Prompt

# Most protocols have no error flag, so an agent says it in the text.
_FAILURE = re.compile(
    r'\s*(?:\{\s*"error"\s*:|<tool_use_error>|Error\b|error:|Unable to load|Failed to '
    # Codex's shell, also as a script of its code mode reports it.
    r"|(?:Chunk ID: .*\n)?Wall time: .*\nProcess exited with code [1-9]|(?s:.{0,600}?)SKILL\.md: No such file)"
)


@dataclass(slots=True)
class Exchange:
    """A call and its result. One of the two may be missing."""

    call: Part | None
    call_place: Place | None
    result: Part | None = None
    result_place: Place | None = None

    @property
    def name(self) -> str:
        return self.call.name if self.call else self.result.name if self.result else ""

    @property
    def failed(self) -> bool:
        return self.result is not None and (self.result.error or bool(_FAILURE.match(self.result.text)))


def exchanges(prompt: Prompt) -> list[Exchange]:
    """By id; by name and order where a protocol has no ids. A result answers only a call that came before it."""
    found: list[Exchange] = []
    waiting: dict[str, list[Exchange]] = {}
    for index, message in enumerate(prompt.messages):
        for number, part in enumerate(message.parts):
            if part.kind == "call":
                found.append(Exchange(part, Place("messages", index, number)))
                waiting.setdefault(part.call_id or part.name, []).append(found[-1])
            elif part.kind == "result":
                queue = waiting.get(part.call_id) or waiting.get(part.name)
                if not queue and not part.call_id:
                    queue = next((q for q in waiting.values() if q and q[0].name == part.name), None)
                exchange = _next_answered(queue) if queue else Exchange(None, None)
                if exchange.call is None:
                    found.append(exchange)
                exchange.result, exchange.result_place = part, Place("messages", index, number)
    return found


def _next_answered(queue: list[Exchange]) -> Exchange:
    """The first call of the latest message: an older one of the same name or id was left unanswered."""
    latest = queue[-1].call_place
    return queue.pop(
        next(i for i, e in enumerate(queue) if e.call_place and latest and e.call_place.index == latest.index)
    )

"""A request's small fields, which need no prompt to be read."""

from promptlog.model import Json
from promptlog.present import units
from promptlog.sources.request import Request


def request_json(request: Request) -> dict[str, Json]:
    usage = request.usage
    return {
        "ref": request.ref,
        "at": request.at,
        "sessionID": request.session_id,
        "kind": request.kind,
        "agent": request.agent or None,
        "model": request.model,
        "status": request.status,
        "usage": usage and usage.to_json(),
        "durationMs": request.outcome.duration_ms,
        "error": request.error or None,
        "bytes": request.size,
    }


def label(request: Request) -> str:
    return f"#{request.number} {request.ref}"


def describe(request: Request) -> str:
    fields = [label(request), units.local_time(request.at), request.kind, request.agent, request.model]
    return " · ".join(filter(None, fields))


def status_of(request: Request) -> str:
    """A failure inside a 200 stream must not read as success."""
    return "error" if request.error and (request.status or 0) < 400 else str(request.status or "")

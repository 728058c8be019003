"""What the HTTP relay and the WebSocket tunnel share."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any

from promptlog.log import codec
from promptlog.recording.proxy.rules import RawHeaders, Scope

Receive = Callable[[], Awaitable[Mapping[str, Any]]]
Send = Callable[[Any], Awaitable[None]]


async def answer(scope: Scope, send: Send, status: int, headers: RawHeaders, body: bytes) -> None:
    kind = "http" if scope["type"] == "http" else "websocket.http"
    await send({"type": f"{kind}.response.start", "status": status, "headers": list(headers)})
    await send({"type": f"{kind}.response.body", "body": body})


async def refuse(scope: Scope, send: Send, status: int, why: str) -> None:
    """In the shape of the providers' own errors, which agents show to their users."""
    error = {"type": "error", "error": {"type": "api_error", "code": status, "message": f"promptlog proxy: {why}"}}
    await answer(scope, send, status, [(b"content-type", b"application/json")], codec.encode(error).encode())


async def first_to_end(*jobs: Coroutine[Any, Any, None]) -> None:
    """Run them until one ends or fails, and cancel the rest."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        outcomes = await asyncio.gather(*tasks, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome

"""The proxy's ASGI application: one HTTP exchange passed to the upstream and back, chunk by chunk."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from ssl import SSLContext

import httpx2

from promptlog.log import codec
from promptlog.recording.proxy import rules, sockets
from promptlog.recording.proxy.asgi import Receive, Send, first_to_end, refuse
from promptlog.recording.recorder import Recorder, Tap, failure


class Relay:
    """`upstreams` maps each port that is listened on to the one place where its requests go."""

    def __init__(self, upstreams: Mapping[int, httpx2.URL], recorder: Recorder, tls: SSLContext) -> None:
        self._upstreams, self._recorder, self._tls = upstreams, recorder, tls
        # How long to wait and how much to send at once is for the agent to decide.
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=32)
        self.client = httpx2.AsyncClient(verify=tls, timeout=None, limits=limits)

    async def __call__(self, scope: rules.Scope, receive: Receive, send: Send) -> None:
        headers = rules.as_text(scope["headers"])
        if rules.from_web_page(headers):
            return await refuse(scope, send, 403, "requests from web pages are refused")
        if scope.get("method") == "CONNECT":
            return await refuse(scope, send, 405, "this is a reverse proxy: use it as a base URL, not as HTTPS_PROXY")
        try:
            url = rules.target(self._upstreams[scope["server"][1]], scope)
        except (httpx2.InvalidURL, ValueError):
            return await refuse(scope, send, 400, "the request's path is not valid")
        if scope["type"] == "websocket":
            return await sockets.tunnel(scope, receive, send, url, self._recorder, self._tls)
        upload = _Upload(receive)
        if not await upload.read_ahead():
            return None
        tap = self._recorder.tap(str(url), headers, upload.chunks, wanted=scope["method"] == "POST")
        content = upload.replay() if upload.chunks else None
        request = httpx2.Request(scope["method"], url, headers=rules.end_to_end(scope["headers"]), content=content)
        try:
            return await first_to_end(self._forward(request, tap, scope, send), upload.hangup())
        finally:
            tap.close()

    async def _forward(self, request: httpx2.Request, tap: Tap, scope: rules.Scope, send: Send) -> None:
        try:
            response = await self.client.send(request, stream=True)
        except Exception as error:
            tap.head(502)
            tap.fail(error)
            return await refuse(scope, send, 502, f"no answer from {request.url.host}: {failure(error)}")
        try:
            tap.head(response.status_code, *(response.headers.get(f"content-{n}", "") for n in ("encoding", "type")))
            headers = rules.end_to_end(response.headers.raw)
            await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
            # If the upstream breaks off, this raises, and the server drops the connection as the upstream did.
            with tap.reading():
                async for chunk in response.aiter_raw():
                    tap.feed(chunk)
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
        finally:
            await response.aclose()
        return await send({"type": "http.response.body"})


class _Upload:
    """A request's body. What the log could hold is read first, so it is recorded even if it cannot be sent."""

    def __init__(self, receive: Receive) -> None:
        self.chunks: list[bytes] = []
        self._receive = receive
        self._whole = asyncio.Event()

    async def read_ahead(self) -> bool:
        """False if the client hung up."""
        size = 0
        try:
            while not self._whole.is_set() and size <= codec.MAX_BYTES:
                if chunk := await self._next():
                    self.chunks.append(chunk)
                    size += len(chunk)
        except ConnectionAbortedError:
            return False
        return True

    async def replay(self) -> AsyncIterator[bytes]:
        for chunk in self.chunks:
            yield chunk
        while not self._whole.is_set():
            yield await self._next()

    async def hangup(self) -> None:
        await self._whole.wait()
        await self._receive()

    async def _next(self) -> bytes:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            raise ConnectionAbortedError
        if not message.get("more_body"):
            self._whole.set()
        return bytes(message.get("body", b""))

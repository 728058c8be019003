"""Listening on loopback, and serving from a thread so that the caller keeps the main one and its signals."""

import asyncio
import logging
import os
import socket
import ssl
import threading
from contextlib import suppress
from typing import Self

import httpx2
import uvicorn

from promptlog.errors import PromptlogError
from promptlog.model import Prompt
from promptlog.protocols.identity import Conversations
from promptlog.recording.logger import About, Logger
from promptlog.recording.proxy import rules
from promptlog.recording.proxy.relay import Relay
from promptlog.recording.recorder import Headers, Recorder

_LOOPBACK = "127.0.0.1"
# The agents' own ways to trust a company's certificates. The proxy now makes their connections for them.
_EXTRA_CERTIFICATES = ("NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE")
_IDLE_SECONDS = 24 * 3600


class Proxy:
    """Add each upstream with `listen`, then serve for the length of a `with` block."""

    def __init__(self, logger: Logger, directory: str | None = None) -> None:
        self.recorder = Recorder(logger, self._describe)
        self._directory = directory
        self._conversations = Conversations()
        self._upstreams: dict[int, httpx2.URL] = {}
        self._listeners: list[socket.socket] = []

    def listen(self, upstream: str, port: int = 0) -> str:
        """The address at which requests for `upstream` are taken. Raises PromptlogError."""
        url = rules.parse_upstream(upstream)
        if url.host in (_LOOPBACK, "localhost") and url.port == port:
            raise PromptlogError(f"the upstream is the proxy itself, on port {port}; name the provider's URL")
        try:
            self._listeners.append(socket.create_server((_LOOPBACK, port), backlog=2048))
        except OSError as error:
            raise PromptlogError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from None
        # Accepted sockets inherit this; without it the small chunks of a stream wait for each other.
        self._listeners[-1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = self._listeners[-1].getsockname()[1]
        self._upstreams[port] = url
        return f"http://{_LOOPBACK}:{port}"

    def stand_in(self, base_url: str) -> str:
        """A base URL that leads to `base_url` through the proxy. It keeps the path, which agents look at."""
        url = rules.parse_upstream(base_url)
        origin = url.copy_with(raw_path=b"/", fragment=None)
        port = next((port for port, upstream in self._upstreams.items() if upstream == origin), None)
        address = f"http://{_LOOPBACK}:{port}" if port else self.listen(str(origin))
        return address + ("" if url.raw_path == b"/" and not base_url.endswith("/") else url.raw_path.decode())

    def __enter__(self) -> Self:
        try:
            relay = Relay(self._upstreams, self.recorder, _tls())
        except (OSError, ValueError, ImportError, httpx2.InvalidURL) as error:
            cause = error.strerror if isinstance(error, OSError) else type(error).__name__
            raise PromptlogError(f"cannot use SSL_CERT_FILE, HTTPS_PROXY or ALL_PROXY as set: {cause}") from None
        # Their messages would land on the agent's screen, and may quote a URL with its key.
        for name in ("uvicorn", "websockets", "asyncio"):
            logging.getLogger(name).addHandler(logging.NullHandler())
        config = uvicorn.Config(
            relay,
            interface="asgi3",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=1,
            ws="websockets-sansio",
            ws_max_size=2**31,
            ws_ping_interval=None,
            ws_per_message_deflate=False,
        )
        config.load()
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(relay)), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = True
        self._thread.join(5)
        self.recorder.finish("abandoned: the proxy was stopped before the reply's end")

    async def _serve(self, relay: Relay) -> None:
        async with relay.client:
            await self._server.serve(self._listeners)

    def _describe(self, headers: Headers, prompt: Prompt, kind: str) -> About:
        who = self._conversations.identify(headers, prompt, os.urandom(8).hex(), kind)
        return About(session_id=who.session_id, parent_id=who.parent_id, agent=who.agent, directory=self._directory)


def _tls() -> ssl.SSLContext:
    context = httpx2.create_ssl_context()
    for file in filter(None, map(os.environ.get, _EXTRA_CERTIFICATES)):
        with suppress(OSError):  # Node goes on without them too.
            context.load_verify_locations(file)
    return context

"""aiohttp, which async google-genai and LiteLLM send through whenever it is installed."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from promptlog.recording.recorder import Headers, Tap
from promptlog.recording.sdk.patches import Hook, Method
from promptlog.recording.sdk.scopes import sending, start_tap

_READS = {"read", "readany", "readchunk", "readexactly", "readline", "readuntil"}
_ITERATORS = {"iter_any", "iter_chunked", "iter_chunks"}


class _Tee:
    """A response's `content`, with each piece shown to the tap as the caller takes it."""

    def __init__(self, content: Any, tap: Tap) -> None:
        self._content, self._tap = content, tap

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._content, name)
        return (
            partial(self._read, found)
            if name in _READS
            else partial(self._iterate, found)
            if name in _ITERATORS
            else found
        )

    def __aiter__(self) -> AsyncIterator[Any]:
        return self._iterate(self._content.__aiter__)

    def __del__(self) -> None:
        self._tap.close()

    def set_exception(self, *args: Any) -> None:
        """How a response tells its content that it was closed."""
        self._tap.close()
        self._content.set_exception(*args)

    async def _read(self, read: Method, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._took(await read(*args, **kwargs))
        except BaseException as error:
            self._tap.fail(error)
            raise

    async def _iterate(self, iterate: Method, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        with self._tap.reading():
            async for piece in iterate(*args, **kwargs):
                yield self._took(piece)

    def _took(self, piece: Any) -> Any:
        self._tap.feed(piece[0] if isinstance(piece, tuple) else piece)
        if self._content.at_eof():
            self._tap.end()
        return piece


def _request(original: Method) -> Method:
    async def request(session: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        def read() -> tuple[Headers, bytes | None]:
            body = options.get("data") if options.get("json") is None else session.json_serialize(options["json"])
            headers = {name.lower(): value for name, value in dict(options.get("headers") or {}).items()}
            return headers, body.encode() if isinstance(body, str) else body if isinstance(body, bytes) else None

        url = str(str_or_url)
        if not (tap := start_tap(method, url if "://" in url else str(session._build_url(str_or_url)), read)):
            return await original(session, method, str_or_url, **options)
        with sending(tap):
            response = await original(session, method, str_or_url, **options)
        decompressed = session.auto_decompress if options.get("auto_decompress") is None else options["auto_decompress"]
        encoding = "" if decompressed else response.headers.get("content-encoding", "")
        tap.head(response.status, encoding, response.headers.get("content-type", ""))
        response.content = _Tee(response.content, tap)
        return response

    return request


HOOKS = (Hook("aiohttp", "ClientSession", "_request", _request),)

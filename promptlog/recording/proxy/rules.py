"""Where a request goes, which headers go with it, and which requests are refused."""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

import httpx2

from promptlog.errors import PromptlogError
from promptlog.protocols.credentials import mask_url

RawHeaders = Iterable[tuple[bytes, bytes]]
Scope = Mapping[str, Any]

_ONE_HOP = frozenset(
    b"connection expect host keep-alive proxy-authenticate proxy-authorization proxy-connection "
    b"te trailer transfer-encoding upgrade".split()
)
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)
_AUTHORITY = re.compile(rb"^[a-z][\w+.-]*://[^/]*", re.IGNORECASE)


def parse_upstream(text: str) -> httpx2.URL:
    try:
        url = httpx2.URL(text.strip())
        valid = url.scheme in ("http", "https") and url.host and urlsplit(str(url)).port != 0
    except (httpx2.InvalidURL, ValueError):
        valid = False
    if not valid:
        raise PromptlogError(f"the upstream must be a URL such as https://api.anthropic.com, not {mask_url(text)!r}")
    return url


def target(upstream: httpx2.URL, scope: Scope) -> httpx2.URL:
    """Only a path and a query are taken from the request, so nothing in it can name another host."""
    base = upstream.raw_path.partition(b"?")[0].rstrip(b"/")
    path = _AUTHORITY.sub(b"", scope["raw_path"])
    path = path if path.startswith(b"/") else b"/" + path
    # A client may be given the proxy's address with the upstream's path (`/v1`) or without it.
    if not (path + b"/").startswith(base + b"/"):
        path = base + path
    query = b"&".join(filter(None, (upstream.query, scope["query_string"])))
    return upstream.copy_with(raw_path=path + b"?" + query if query else path)


def end_to_end(headers: RawHeaders) -> list[tuple[bytes, bytes]]:
    pairs = [(name.lower(), value) for name, value in headers]
    named = {word.strip().lower() for name, value in pairs if name == b"connection" for word in value.split(b",")}
    return [(name, value) for name, value in pairs if name not in _ONE_HOP and name not in named]


def as_text(headers: RawHeaders) -> dict[str, str]:
    return {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in headers}


def from_web_page(headers: Mapping[str, str]) -> bool:
    """A page cannot leave these headers out, unless its own name was made to point here: then Host shows that."""
    host = headers.get("host", "")
    # Node's fetch sends Sec-Fetch-Mode too, and some WebSocket clients give the server itself as their Origin.
    if "sec-fetch-site" in headers:
        return True
    if "origin" in headers:
        return not (_OWN_HOST.fullmatch(host) and headers["origin"] == f"http://{host}" and "upgrade" in headers)
    return headers.get("user-agent", "").startswith("Mozilla/") and not _OWN_HOST.fullmatch(host)

"""Which capture block a call belongs to. Tasks inherit it by themselves; threads are given it here."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from promptlog.protocols.credentials import mask_url
from promptlog.protocols.endpoints import is_model_url
from promptlog.recording.logger import About
from promptlog.recording.recorder import BACKLOG, Headers, Recorder, Tap
from promptlog.recording.sdk.patches import Hook, Method


@dataclass(frozen=True, eq=False)
class Scope:
    recorder: Recorder
    about: About
    outer: "Scope | None"


_scope: ContextVar[Scope | None] = ContextVar("promptlog_scope", default=None)
# One library may send through another, and the call is recorded once.
_sending: ContextVar[bool] = ContextVar("promptlog_sending", default=False)
_open: dict[Scope, object] = {}


def current() -> Scope | None:
    """A task or thread may outlive its block, and then belongs to the one around that."""
    scope = _scope.get()
    while scope and scope not in _open:
        scope = scope.outer
    return scope


def enter(recorder: Recorder, about: About, block: object) -> None:
    scope = Scope(recorder, about, current())
    _open[scope] = block
    _scope.set(scope)


def leave(block: object) -> Recorder:
    """A generator or a fixture may leave its block in another context than it entered."""
    scopes = [scope for scope, owner in _open.copy().items() if owner is block]
    scope = here if (here := current()) in scopes else scopes[-1]
    assert scope
    del _open[scope]
    _scope.set(current())
    return scope.recorder


def recorder_for(method: str, url: str) -> Recorder | None:
    """The recorder that wants this request, if it may be a call to a model."""
    if not _open or _sending.get() or method.upper() != "POST" or not is_model_url(url):
        return None
    if scope := current():
        return scope.recorder if scope.recorder.logger.settings.enabled else None
    report(url, "by a thread or task that no capture() block started")
    return None


def report(url: str, how: str) -> None:
    BACKLOG.notices.say(f"not recorded: a call to {mask_url(url.partition('?')[0])} was made {how}")


def start_tap(method: str, url: str, read: Callable[[], tuple[Headers, bytes | None]]) -> Tap | None:
    """`read` gives the request's headers, and its body unless that could only be read by using it up."""
    try:
        if recorder := recorder_for(method, url):
            headers, body = read()
            if body is not None:
                return recorder.tap(url, headers, [body])
            report(url, "with a streamed body, which capture() cannot read; use `promptlog run` instead")
    except Exception as error:
        report(url, f"in a way that capture() cannot read ({type(error).__name__})")
    return None


@contextmanager
def sending(tap: Tap) -> Iterator[None]:
    token = _sending.set(True)
    try:
        yield
    except BaseException as error:
        tap.fail(error)
        raise
    finally:
        _sending.reset(token)


def _carried(function: Method) -> Method:
    scope = current()

    def run(*args: Any, **kwargs: Any) -> Any:
        token = _scope.set(scope)
        try:
            return function(*args, **kwargs)
        finally:
            _scope.reset(token)

    return run


def _start(original: Method) -> Method:
    def start(thread: threading.Thread) -> Any:
        if current():
            thread.run = _carried(thread.run)  # type: ignore[method-assign]
        return original(thread)

    return start


def _submit(original: Method) -> Method:
    # A pool's threads are older than the block, or belong to another one.
    def submit(pool: object, function: Method, /, *args: Any, **kwargs: Any) -> Any:
        return original(pool, _carried(function), *args, **kwargs)

    return submit


HOOKS = (
    Hook("threading", "Thread", "start", _start),
    Hook("concurrent.futures", "ThreadPoolExecutor", "submit", _submit),
)

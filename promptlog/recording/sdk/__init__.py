"""`promptlog.capture()`. To see another HTTP library, write its module and list its hooks in _PATCHES."""

import os
from typing import Literal, Self

from promptlog.model import Prompt
from promptlog.recording.logger import About, Logger
from promptlog.recording.recorder import Headers, Recorder
from promptlog.recording.sdk import aiohttp_hooks, httpx_hooks, scopes, unseen
from promptlog.recording.sdk.patches import Patches

_PATCHES = Patches((*httpx_hooks.HOOKS, *aiohttp_hooks.HOOKS, *unseen.HOOKS, *scopes.HOOKS))


class capture:
    """Records the calls to a model that are made inside the block, and in the tasks and threads that it starts.

    >>> with promptlog.capture(session_id="checkout-bug"):
    ...     client.messages.create(model=..., max_tokens=..., messages=[...])

    An argument left out comes from the enclosing block, else from config.toml; a session id is made up.
    A wrong setting raises SettingsError. Nothing else is raised: a failure to record is reported on stderr.
    """

    def __init__(
        self,
        file: str | os.PathLike[str] | None = None,
        *,
        session_id: str | None = None,
        agent: str | None = None,
        parent_id: str | None = None,
        title: str | None = None,
        directory: str | os.PathLike[str] | None = None,
        rotate_bytes: int | Literal[False] | None = None,
        enabled: bool | None = None,
        http: bool | None = None,
        responses: bool | None = None,
    ) -> None:
        outer = scopes.current()
        self._logger = Logger(
            file,
            rotate_bytes=rotate_bytes,
            enabled=enabled,
            http=http,
            responses=responses,
            settings=outer.recorder.logger.settings if outer else None,
        )
        around = outer.about if outer else About(session_id=f"py-{os.urandom(6).hex()}")
        same = around if session_id in (None, around["session_id"]) else About(session_id=str(session_id))
        self._about = About(
            session_id=same["session_id"],
            agent=agent or around.get("agent"),
            parent_id=parent_id or same.get("parent_id"),
            title=title or same.get("title"),
            directory=directory or around.get("directory"),
        )
        self.session_id = self._about["session_id"]
        self.file = self._logger.settings.file

    def __enter__(self) -> Self:
        if self._logger.settings.enabled:
            _PATCHES.acquire()
        scopes.enter(Recorder(self._logger, self._describe, in_process=True), self._about, self)
        return self

    def __exit__(self, *_: object) -> None:
        recorder = scopes.leave(self)
        if self._logger.settings.enabled:
            _PATCHES.release()
            unseen.report_native()
            # A stream that nobody has begun to read was made to be handed on, and is recorded when it ends.
            recorder.finish("abandoned: the stream was still open when capture() ended", unread_too=False)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()

    def _describe(self, headers: Headers, prompt: Prompt, kind: str) -> About:
        return self._about.copy()

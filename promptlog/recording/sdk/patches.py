"""Wrapping other libraries' methods for as long as any capture is open."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from promptlog.recording.recorder import BACKLOG

Method = Callable[..., Any]


@dataclass(frozen=True)
class Hook:
    module: str
    owner: str
    method: str
    wrap: Callable[[Method], Method]


class Patches:
    """Classes are patched, not objects, so a client that was made earlier is seen too."""

    def __init__(self, hooks: Sequence[Hook]) -> None:
        self._hooks = hooks
        self._lock = threading.Lock()
        self._users = 0
        self._applied: dict[tuple[type, str], tuple[Method, Method]] = {}

    def acquire(self) -> None:
        with self._lock:
            self._users += 1
            for hook in self._hooks if self._users == 1 else ():
                try:
                    self._apply(hook)
                except Exception as error:  # Some of these methods are private, and may go.
                    BACKLOG.notices.say(
                        f"capture() cannot hook this version of {hook.module} ({type(error).__name__}), "
                        "so calls through it are not recorded; use `promptlog run` instead"
                    )

    def release(self) -> None:
        with self._lock:
            self._users -= 1
            for (owner, name), (original, ours) in list(self._applied.items()) if not self._users else ():
                # If another library has wrapped ours, it stays; outside a capture it only passes calls on.
                if getattr(owner, name) in (ours, original):
                    setattr(owner, name, original)
                    del self._applied[owner, name]

    def _apply(self, hook: Hook) -> None:
        # Imported now, since an SDK may be imported inside the block.
        if find_spec(hook.module.partition(".")[0]):
            owner = getattr(import_module(hook.module), hook.owner)
            original = getattr(owner, hook.method)
            earlier = self._applied.get((owner, hook.method))
            if earlier is None or original is earlier[0]:
                ours = wraps(original)(hook.wrap(original))
                setattr(owner, hook.method, ours)
                self._applied[owner, hook.method] = (original, ours)

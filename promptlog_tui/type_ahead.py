"""Keys take effect in the order typed.

Textual runs a binding only after its key has bubbled back to the app's queue, behind the keys typed since. So `j d`
in one burst would diff the request that `j` was leaving, and letters would overtake the backspace before them.
"""

import asyncio
import time
from contextlib import suppress

from textual import events
from textual.app import App
from textual.worker import Worker, WorkerError

from promptlog_tui.threads import Pace

_PATIENCE = 0.25


class OrderedKeys(App[None]):
    _held: list[events.Key] | None = None
    _held_since = 0.0

    def hold_keys(self, worker: Worker[None]) -> None:
        """Keys wait for this work, since they are meant for what it will show. If it is slow, escape goes first."""
        self._held, self._held_since = [], time.monotonic()

        async def release() -> None:
            with suppress(WorkerError):
                await worker.wait()
            self.call_later(self._replay)

        self.run_worker(release())

    async def _replay(self) -> None:
        held, self._held = self._held, None
        for key in held or ():
            await self.on_event(key)

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key) or event.is_forwarded or not self.screen_stack:
            await super().on_event(event)
            return
        if self._held is not None:
            if event.key not in ("escape", "ctrl+c") or time.monotonic() < self._held_since + _PATIENCE:
                self._held.append(event)
                return
            self._held.clear()
        self.app_focus = True
        Pace.give_way()
        await self._catch_up()
        bound = self.screen.active_bindings.get(event.key)
        if not (bound and await self.run_action(bound.binding.action, bound.node)):
            await super().on_event(event)
        await self._catch_up()

    async def _catch_up(self) -> None:
        """Wait for the messages that are on their way from the focus to the screen."""
        for node in (self.focused or self.screen).ancestors_with_self[:-1]:
            reached = asyncio.Event()
            if node.call_later(reached.set):
                with suppress(TimeoutError):  # A widget that is closing drops its messages.
                    await asyncio.wait_for(reached.wait(), _PATIENCE)

"""Keys take effect in the order typed.

Textual runs a binding only after its key has bubbled back to the app's queue, behind the keys typed since. So `j d`
in one burst would diff the request that `j` was leaving, and letters would overtake the backspace before them.
"""

import asyncio
from contextlib import suppress

from textual import events
from textual.app import App

from promptlog_tui.threads import Pace

_PATIENCE = 0.25


class OrderedKeys(App[None]):
    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key) or event.is_forwarded or not self.screen_stack:
            await super().on_event(event)
            return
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

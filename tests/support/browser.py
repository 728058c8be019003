"""Driving the browser, and reading its screen."""

import asyncio

from textual import events
from textual.keys import key_to_character

from promptlog_tui.app import make_app

WIDE, NARROW = (132, 40), (80, 24)


async def settle(pilot):
    """Wait until no worker runs and no message is in flight."""
    for _ in range(3):
        await pilot.pause()
        while pilot.app.is_running and any(not worker.is_finished for worker in pilot.app.workers):
            await pilot.pause()
    await pilot.pause()


async def press(pilot, *keys):
    """A key, or a list of keys that need no wait between them."""
    await settle(pilot)
    for key in keys:
        await pilot.press(*([key] if isinstance(key, str) else key))
        await settle(pilot)


async def burst(pilot, *keys):
    """Keys that arrive in one read, as they do over a slow link. The pilot's own presses wait for each other."""
    for key in keys:
        pilot.app.post_message(events.Key(key, key_to_character(key)))
    arrived = asyncio.Event()
    pilot.app.call_later(arrived.set)
    await arrived.wait()
    await settle(pilot)


async def until(pilot, text):
    """For what is laid out between key presses. Gives the screen's text."""
    async with asyncio.timeout(20):
        while text not in screen_text(pilot.app):
            await pilot.pause(0.02)
    return screen_text(pilot.app)


def screen_text(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


def drive(paths, script, size=WIDE, **options):
    """Run `await script(pilot)` in a browser that has read `paths`."""

    async def run():
        async with make_app(paths, **options).run_test(size=size, notifications=True) as pilot:
            await settle(pilot)
            return await script(pilot)

    return asyncio.run(run())


def after_keys(path, *keys, size=WIDE):
    """The screen's text after these keys."""

    async def script(pilot):
        await press(pilot, *keys)
        return screen_text(pilot.app)

    return drive([path], script, size)

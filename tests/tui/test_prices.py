import asyncio

import pytest

from promptlog_tui import prices
from tests.support.browser import drive, press, settle
from tests.support.traffic import Agent


@pytest.mark.parametrize("reason", ["none", "a response", "a cache break"])
def test_the_price_table_is_loaded_ahead_only_where_a_cost_may_be_shown(log, monkeypatch, reason):
    loads = []
    monkeypatch.setattr(prices, "_AFTER_SECONDS", 0.001)
    monkeypatch.setattr(prices.PriceLoader, "_load", lambda _, request: loads.append(request))
    agent = Agent(log, system=["One."]).user("a").send()
    agent.system = ["Two." if reason == "a cache break" else "One."]
    agent.user("b").send(**({"status": 200} if reason == "a response" else {}))

    async def script(pilot):
        await press(pilot, "k", "j")
        await asyncio.sleep(0.01)
        await settle(pilot)

    drive([log], script)
    assert len(loads) == (reason != "none")

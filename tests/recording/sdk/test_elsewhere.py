"""The SDK tests again, with the SDKs' releases that use httpx, and with aiohttp installed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.sandbox import program


@pytest.mark.parametrize(
    ("variable", "chosen"),
    [("PROMPTLOG_TEST_HTTPX_SDKS", "test"), ("PROMPTLOG_TEST_AIOHTTP", "async-Gemini or own_aiohttp")],
    ids=["httpx", "aiohttp"],
)
def test_the_sdks_on_another_library(variable, chosen):
    env = {**os.environ, "PYTHONPATH": str(program(variable, "a folder of other libraries"))}
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__).with_name("test_sdks.py"), "-k", chosen]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout

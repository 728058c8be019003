"""A user who has the agents' config folders, and no agent."""

import pytest


@pytest.fixture
def project(home, monkeypatch):
    """The working directory. An agent on this machine is never found, and neither is its config."""
    folder = home / "shop"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", str(home / "bin"))
    for agent, names in {
        "OPENCODE": ["CONFIG", "CONFIG_DIR"],
        "OPENCLAW": ["HOME", "STATE_DIR", "CONFIG_PATH"],
    }.items():
        for name in names:
            monkeypatch.delenv(f"{agent}_{name}", raising=False)
    return folder


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path

import pytest

from promptlog.recall.tools import Recall
from tests.support.history import HistoryFile


@pytest.fixture
def shop(tmp_path):
    """The caller's project."""
    (tmp_path / "shop").mkdir()
    return tmp_path / "shop"


@pytest.fixture
def history(home):
    """OpenCode's database, where OpenCode keeps it."""
    file = HistoryFile(home / ".local/share/opencode/opencode.db")
    yield file
    file.close()


@pytest.fixture
def ask(shop, log):
    """Calls a tool of one long-lived Recall: `ask("read", sessionId="a")`."""
    recall = Recall(shop, [log])
    return lambda name, current=None, **arguments: recall.call(f"session_{name}", arguments, current)

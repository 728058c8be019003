"""Record what an agent sends to its model, and read it back."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from promptlog.errors import PromptlogError
    from promptlog.model import Message, Part, Prompt, Reply, Tool, Usage
    from promptlog.recording.logger import Logger
    from promptlog.recording.sdk import capture
    from promptlog.sources import read
    from promptlog.sources.request import Request

__all__ = [
    "Logger",
    "Message",
    "Part",
    "Prompt",
    "PromptlogError",
    "Reply",
    "Request",
    "Tool",
    "Usage",
    "capture",
    "read",
]

# Every command imports this package, so each name loads on first use.
_HOMES = {
    "Logger": "recording.logger",
    "PromptlogError": "errors",
    "Request": "sources.request",
    "capture": "recording.sdk",
    "read": "sources",
    **dict.fromkeys(["Message", "Part", "Prompt", "Reply", "Tool", "Usage"], "model"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'promptlog' has no attribute {name!r}")
    return getattr(import_module(f"promptlog.{_HOMES[name]}"), name)

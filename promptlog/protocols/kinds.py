"""Telling an agent's side requests from its main loop, when the traffic does not say."""

import re

from promptlog.model import Prompt

_TITLE = re.compile(
    r"You name conversations|You are a title generator|new conversation topic"
    r"|\b(?:generate|write|create|suggest|come up with)\b[^.\n]{0,40}\btitle\b"
    r"[^.\n]{0,80}\b(?:conversation|session|chat|thread)",
    re.IGNORECASE,
)
_COMPACTION = re.compile(
    r"You MUST summarize the conversation above|create a detailed summary of (?:the|this) conversation"
    r"|CONTEXT CHECKPOINT COMPACTION|tasked with summarizing conversations",
    re.IGNORECASE,
)
_OPENING = 600


def infer_kind(prompt: Prompt, url: str = "") -> str:
    """`context`, `title`, `compaction` or `generate`. Only openings are read, where an agent states the job."""
    path = url.partition("?")[0]
    if path.endswith(("/count_tokens", ":countTokens", "/input_tokens")):
        return "generate"
    openings = [block.text[:_OPENING] for block in prompt.system]
    if prompt.messages and prompt.messages[-1].role != "assistant":
        openings += [part.text[:_OPENING] for part in prompt.messages[-1].parts[-1:] if part.kind == "text"]
    if path.endswith("/responses/compact") or any(map(_COMPACTION.search, openings)):
        return "compaction"
    if not prompt.tools and len(prompt.messages) <= 2 and any(map(_TITLE.search, openings)):
        return "title"
    return "context"

"""What a URL says: whether it may be a call to a model, and to whose and which."""

import re
from urllib.parse import unquote

from promptlog.model import Prompt
from promptlog.protocols import protocol_of_url
from promptlog.protocols.shapes import string

# Besides those that a protocol lists. Their bodies tell the protocol, or they are shown raw.
_OTHER_PATHS = (
    "/completions",
    "/interactions",
    "/invoke",
    "/invoke-with-response-stream",
    "/input_tokens",
    ":countTokens",
    ":rawPredict",
    ":streamRawPredict",
)
_PROVIDERS = {
    "api.anthropic.com": "anthropic",
    "api.openai.com": "openai",
    "chatgpt.com": "openai",
    "cloudcode-pa.googleapis.com": "google",
    "generativelanguage.googleapis.com": "google",
    "openrouter.ai": "openrouter",
}
_HOST = re.compile(r"://(?:[^/]*@)?([^/:?]+)")
# Bedrock and Vertex name Anthropic's models in the URL alone.
_MODEL = re.compile(r"/model/([^/?]+)/invoke|/models/([^/:?]+):")


def is_model_url(url: str) -> bool:
    return protocol_of_url(url) is not None or url.partition("?")[0].endswith(_OTHER_PATHS)


def model_of(url: str, prompt: Prompt) -> dict[str, str]:
    """A record's `model`."""
    host, named = _HOST.search(url), _MODEL.search(url)
    name = string(prompt.params.get("model")) or (unquote(named[1] or named[2]) if named else "unknown")
    return {"providerID": _PROVIDERS.get(host[1] if host else "", "unknown"), "id": name}

"""Daily files that OpenClaw's prompt-logger wrote. The keys of its raw files are not documented, so they are sought."""

from promptlog.log import codec
from promptlog.model import Json, Usage
from promptlog.model.reply import is_amount
from promptlog.protocols.shapes import Object, count, obj, objects, seq, string


def small_fields(line: Object, raw: Json) -> list[Object]:
    """Those of the two records that a line stands for."""
    provider, slash, name = string(line.get("model")).partition("/")
    shared = {
        "kind": "context",
        "sessionID": line.get("session"),
        "model": {"providerID": provider, "id": name} if slash else {"id": provider},
        **({"requestID": string(line["rawFile"])[-13:-5]} if line.get("rawFile") else {}),
    }
    failure = (string(_find(raw, "error")) or "failed") if line.get("success") is False else None
    outcome = {"durationMs": _find(raw, "durationMs"), "error": failure, "usage": _usage(line, raw)}
    known = {key: value for key, value in outcome.items() if value is not None}
    at = line.get("ts")
    return [{"at": at, "type": "assembled", **shared}, {"at": at, "type": "response", **shared, **known}]


def text_of(raw: Json) -> Object:
    """As our own raw files hold it. The message array ends with the reply, if there was one."""
    found = raw if isinstance(raw, list) else _find(raw, "messages", "historyMessages")
    messages = [_message(item) for item in objects(found)]
    if not isinstance(raw, list) and not _find(raw, "messages") and isinstance(asked := _find(raw, "prompt"), str):
        messages.append({"role": "user", "content": asked})
    said = (
        messages.pop()["content"] if messages and messages[-1]["role"] == "assistant" else _find(raw, "assistantTexts")
    )
    text: Object = {"responseBody": _as_reply(said)} if said else {}
    if messages:
        system = [
            {"type": "text", "text": string(obj(p).get("text", p))} for p in seq(_find(raw, "systemPrompt", "system"))
        ]
        text |= {"system": system, "messages": messages, "tools": seq(_find(raw, "tools"))}
    return text


def _find(raw: Json, *keys: str) -> Json:
    """At the top, or in a group such as `input` or `timing`."""
    groups = [obj(raw), *objects(list(obj(raw).values()))]
    return next((group[key] for key in keys for group in groups if group.get(key) is not None), None)


def _usage(line: Object, raw: Json) -> Object | None:
    usage = obj(_find(raw, "usage"))
    fresh, output = usage.get("input", line.get("inputTokens")), usage.get("output", line.get("outputTokens"))
    if not is_amount(fresh) and not is_amount(output):
        return None
    # OpenClaw's `input` leaves the cache out.
    read, written = count(usage.get("cacheRead")), count(usage.get("cacheWrite"))
    return Usage(count(fresh) + read + written, count(output), read, written).to_json()


def _message(item: Object) -> Object:
    """One of OpenClaw's messages as an `assembled` record spells it."""
    content = item.get("content")
    parts = [_part(part) if isinstance(part, dict) else {"type": "text", "text": part} for part in seq(content)]
    if item.get("role") != "toolResult":
        return {"role": string(item.get("role")), "content": parts}
    result = {"type": "content", "value": parts}
    if item.get("isError"):
        result = {"type": "error", "value": "\n".join(string(part.get("text")) for part in parts)}
    part = {"type": "tool-result", "id": item.get("toolCallId"), "name": item.get("toolName"), "result": result}
    return {"role": "tool", "content": [part]}


def _part(item: Object) -> Object:
    match item.get("type"):
        case "thinking":
            return {"type": "reasoning", "text": item.get("thinking")}
        case "toolCall":
            return {"type": "tool-call", "id": item.get("id"), "name": item.get("name"), "input": item.get("arguments")}
        case "image":
            source = {"type": "base64", "data": item.get("data"), "mediaType": item.get("mimeType")}
            return {"type": "media", "media": {"source": source}}
    return item


def _as_reply(content: Json) -> str:
    """In the spelling of a Chat Completions response."""
    parts = [part if isinstance(part, dict) else {"type": "text", "text": part} for part in seq(content)]
    said, thought = (
        "\n".join(string(part.get("text")) for part in parts if part.get("type") == kind)
        for kind in ("text", "reasoning")
    )
    calls = [
        {"id": part.get("id"), "function": {"name": part.get("name"), "arguments": string(part.get("input"))}}
        for part in parts
        if part.get("type") == "tool-call"
    ]
    return codec.encode({"choices": [{"message": {"content": said, "reasoning": thought, "tool_calls": calls}}]})

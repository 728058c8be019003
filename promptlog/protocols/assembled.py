"""The `assembled` record: a prompt as OpenCode holds it, before it is lowered to a provider's protocol."""

from collections.abc import Sequence

from promptlog.log.codec import encode
from promptlog.model import Block, Json, Message, Part, Prompt, Reply, Tool
from promptlog.protocols import shapes
from promptlog.protocols.shapes import Object, obj, seq, string


def _text(value: Json) -> str:
    # Sorted, so that a log reads the same after a tool has reordered its keys.
    return encode(value, sort=True) if isinstance(value, dict | list) else string(value)


def _part(item: Object) -> Part:
    server = item.get("providerExecuted") is True
    match item.get("type"):
        case "text":
            return Part("text", _text(item.get("text")))
        case "reasoning":
            return Part("reasoning", _text(item.get("text")))
        case "tool-call":
            return Part(
                "call", _text(item.get("input")), string(item.get("name")), string(item.get("id")), server=server
            )
        case "tool-result":
            result = item.get("result")
            kind, value = obj(result).get("type"), obj(result).get("value", result)
            content = shapes.parts_of(value, _part) if kind == "content" else (Part("text", _text(value)),)
            return shapes.result(content, item.get("id"), item.get("name"), error=kind == "error", server=server)
        case "media":
            source = obj(obj(item.get("media")).get("source")) or item
            return shapes.media(source.get("data") or source.get("url"), source.get("mediaType"), item.get("filename"))
        case "file":
            return shapes.media(item.get("uri"), item.get("mime"), item.get("name"))
    return Part("other", _text(item), string(item.get("type")))


def _message(item: Object) -> Message:
    return Message(string(item.get("role")), shapes.parts_of(item.get("content"), _part), item)


def _prompt(record: Object, url: str, history: Sequence[Message]) -> Prompt:
    model = record.get("model")
    params = (
        {"model": model.get("id"), **shapes.only(model, "providerID", "variant")} if isinstance(model, dict) else {}
    )
    tools = record.get("tools")
    return Prompt(
        "assembled",
        "assembled",
        tuple(Block(_text(obj(item).get("text", item)), item) for item in seq(record.get("system"))),
        tuple(history),
        tuple(Tool(_text(obj(name).get("name", name))) for name in (tools if isinstance(tools, dict) else seq(tools))),
        params,
    )


PROTOCOL = shapes.Protocol("assembled", "messages", (), lambda _: False, _message, _prompt, lambda _: Reply())

import json

import pytest

from promptlog.protocols import parse_request
from tests.support.corpus import corpus, records_of
from tests.support.reading import explanations
from tests.support.traffic import PROTOCOLS, URLS, Agent, dump, image


@pytest.mark.parametrize("by_url", [True, False])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_each_protocol_reads_into_the_same_model(log, protocol, by_url):
    agent = Agent(log, protocol).user("Look.", image()).call("read", "text of a", say="Reading.", path="a")
    prompt = parse_request(URLS[protocol].format("m") if by_url else "https://gateway.test/llm", dump(agent.body()))
    parts = [part for message in prompt.messages for part in message.parts]
    assert prompt.protocol == protocol
    assert [block.text for block in prompt.system] == ["You are a coding agent."]
    assert [(tool.name, tool.schema["type"]) for tool in prompt.tools] == [("read", "object"), ("skill", "object")]
    texts = ["Look.", "", "Reading.", '{"path":"a"}', "text of a"]
    assert [(part.kind, part.text) for part in parts] == list(
        zip(["text", "media", "text", "call", "result"], texts, strict=True)
    )
    assert (parts[1].media_type, parts[1].media_bytes) == ("image/png", 5)
    assert "model" in prompt.params or not by_url


def test_gemini_takes_snake_case_and_one_tools_object():
    body = {
        "system_instruction": {"parts": [{"text": "Hi"}]},
        "contents": [{"parts": [{"function_call": {"name": "f", "args": {}}}]}],
        "tools": {"function_declarations": [{"name": "f"}], "googleSearch": {}},
    }
    prompt = parse_request(URLS["gemini"].format("m"), json.dumps(body))
    assert (prompt.system[0].text, prompt.messages[0].parts[0].name) == ("Hi", "f")
    assert [tool.name for tool in prompt.tools] == ["f", "googleSearch"]


def test_responses_tools_in_a_namespace_or_among_the_items_are_offered_and_are_no_system_text():
    added = {"type": "additional_tools", "role": "developer", "tools": [{"type": "function", "name": "b"}]}
    body = {"input": [added], "tools": [{"type": "namespace", "name": "n", "tools": [{"name": "a"}]}]}
    prompt = parse_request(URLS["responses"], json.dumps(body))
    assert ([(tool.group, tool.name) for tool in prompt.tools], prompt.system) == ([("n", "a"), ("", "b")], ())


@pytest.mark.parametrize(
    "body", ['{"prompt": "x"}', '{"model": "m", "input": "embed me"}', "[1]", "plain", '{"messages": 3}']
)
def test_an_unknown_body_is_raw(body):
    assert parse_request("https://host/v1/other", body).protocol == "raw"


def test_real_requests():
    for row in records_of(corpus("providers/exchanges.jsonl")):
        prompt = parse_request(row["url"], row["request_body"])
        later = sum(len(m.text) for m in prompt.messages if m.role in ("system", "developer"))
        found = {
            "tool_names": [tool.name for tool in prompt.tools],
            "system_text_len": sum(len(block.text) for block in prompt.system) + later,
        }
        assert prompt.protocol in row["protocol"], row["source"]
        for key in found.keys() - row["ambiguous"]:
            assert found[key] == row["expect"][key], row["source"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_messages_may_be_assembled_in_a_providers_shape(log, protocol):
    agent = Agent(log, protocol).user("Look.", image()).call("read", "text of a", say="Reading.", path="a")
    body = agent.body()
    messages = body.get("messages") or body.get("input") or body["contents"]
    system = [] if protocol == "chat" else agent.system
    agent.logger.assembled(session_id="s", system=system, messages=messages, tools=agent.tools)
    agent.logger.http(session_id="s", url=URLS[protocol].format(agent.model), body=body)
    [explanation] = explanations(log)
    assembled, sent = map(explanation.request.view, ("assembled", "sent"))
    assert (assembled.system, assembled.messages) == (sent.system, sent.messages)
    assert (explanation.mismatches, explanation.request.model) == ([], agent.model)

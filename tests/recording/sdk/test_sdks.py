"""The real SDKs against a mock provider. test_elsewhere.py runs this file again on the other HTTP libraries."""

import asyncio
import gc
import threading

import anthropic
import openai
import pytest
from google import genai

import promptlog
from tests.support.corpus import records_of
from tests.support.provider import Provider, Step

KEY = "sk-a-key-that-must-stay-out"
ASK = "Größe? 価格 🛒"
ANSWER = "Hello, 世界."
MESSAGES = [{"role": "user", "content": ASK}]


class OpenAI:
    def __init__(self, url, sync):
        self.client = (openai.OpenAI if sync else openai.AsyncOpenAI)(base_url=url + "/v1", api_key=KEY, max_retries=0)

    def ask(self, stream):
        return self.client.chat.completions.create(model="m-1", messages=MESSAGES, stream=stream)


class Responses(OpenAI):
    def ask(self, stream):
        return self.client.responses.create(model="m-1", input=ASK, stream=stream)


class Anthropic:
    def __init__(self, url, sync):
        self.client = (anthropic.Anthropic if sync else anthropic.AsyncAnthropic)(
            base_url=url, api_key=KEY, max_retries=0
        )

    def ask(self, stream):
        return self.client.messages.create(model="m-1", max_tokens=9, messages=MESSAGES, stream=stream)


class Gemini:
    def __init__(self, url, sync):
        self.client = genai.Client(api_key=KEY, http_options={"base_url": url})
        self.models = self.client.models if sync else self.client.aio.models

    def ask(self, stream):
        send = self.models.generate_content_stream if stream else self.models.generate_content
        return send(model="m-1", contents=ASK)


def results(sdk, sync, stream):
    async def ask():
        answer = await sdk.ask(stream)
        return [event async for event in answer] if stream else [answer]

    answers = (list(sdk.ask(stream)) if stream else [sdk.ask(stream)]) if sync else asyncio.run(ask())
    return [answer.model_dump(exclude={"sdk_http_response"}) for answer in answers]


def answering(step):
    return Provider(lambda _: step)


every_sdk = pytest.mark.parametrize("sdk", [OpenAI, Responses, Anthropic, Gemini])
both_ways = pytest.mark.parametrize("sync", [True, False], ids=["sync", "async"])


@every_sdk
@both_ways
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_a_call_is_recorded_and_unchanged(log, capsys, sdk, sync, stream):
    with answering(Step(ANSWER)) as plain, answering(Step(ANSWER)) as provider:
        expected = results(sdk(plain.url, sync), sync, stream)
        made_earlier = sdk(provider.url, sync)
        with promptlog.capture(log, session_id="s1", agent="shop"):
            assert results(made_earlier, sync, stream) == expected
    [request], [received], [unobserved] = promptlog.read(log), provider.received, plain.received
    assert request.body.encode() == received.raw == unobserved.raw
    assert received.headers | {"host": ""} == unobserved.headers | {"host": ""}
    assert (request.session_id, request.agent, request.model, request.kind) == ("s1", "shop", "m-1", "context")
    assert (request.status, request.error, request.reply.text) == (200, "", ANSWER)
    assert request.prompt.messages[0].text == ASK
    assert records_of(log)[1]["usage"]["input"] == 1000
    assert KEY not in log.read_text("utf-8")
    assert "promptlog" not in capsys.readouterr().err


@every_sdk
@both_ways
def test_an_error_is_raised_as_ever_and_recorded(log, sdk, sync):
    with answering(Step(status=400)) as provider:
        with pytest.raises(Exception, match="mock 400") as plain:
            results(sdk(provider.url, sync), sync, True)
        with pytest.raises(plain.type, match="mock 400"), promptlog.capture(log):
            results(sdk(provider.url, sync), sync, True)
    [request] = promptlog.read(log)
    assert (request.status, request.error) == (400, "mock 400")


@every_sdk
@both_ways
def test_a_dropped_connection_is_raised_as_ever_and_recorded(log, sdk, sync):
    with answering(Step(ANSWER, cut_after=0 if sdk is Gemini else 2)) as provider:
        with pytest.raises(Exception) as plain:
            results(sdk(provider.url, sync), sync, True)
        with pytest.raises(plain.type), promptlog.capture(log):
            results(sdk(provider.url, sync), sync, True)
    [request] = promptlog.read(log)
    assert request.status == 200
    assert request.error.startswith(("RemoteProtocolError", "ClientPayloadError"))


@pytest.mark.parametrize("sdk", [OpenAI, Responses, Anthropic])
@pytest.mark.parametrize("how", ["closed", "dropped", "left open", "cancelled"])
def test_a_stream_is_not_held_up_and_is_marked_when_abandoned(log, sdk, how):
    release = threading.Event()

    async def cancelled(url):
        async def read():
            async for _ in await sdk(url, False).ask(True):
                task.cancel()

        task = asyncio.create_task(read())
        await asyncio.wait([task])

    with answering(Step(ANSWER, between=lambda n: n and release.wait(20))) as provider, promptlog.capture(log):
        if how == "cancelled":
            asyncio.run(cancelled(provider.url))
        else:
            client = sdk(provider.url, True)
            stream = client.ask(True)
            next(stream)
            if how == "closed":
                stream.close()
            elif how == "dropped":
                del stream
                gc.collect()
    release.set()
    [request] = promptlog.read(log)
    assert request.error.startswith("abandoned: ")
    assert request.response_body.count("data: ") == 1


def test_a_websocket_is_reported(log, capsys):
    if not hasattr(openai.OpenAI(api_key=KEY).responses, "connect"):
        pytest.skip("this release of openai has no WebSocket mode")
    with Provider() as provider, promptlog.capture(log):
        client = openai.OpenAI(api_key=KEY, websocket_base_url=provider.url.replace("http", "ws") + "/v1")
        with client.responses.connect():
            pass
    assert "/v1/responses was made over a WebSocket" in capsys.readouterr().err


def test_the_sdks_own_aiohttp_client_is_recorded_once(log):
    pytest.importorskip("aiohttp")

    async def ask(url):
        async with anthropic.AsyncAnthropic(
            base_url=url, api_key=KEY, http_client=anthropic.DefaultAioHttpClient()
        ) as c:
            await c.messages.create(model="m-1", max_tokens=9, messages=MESSAGES)

    with Provider() as provider, promptlog.capture(log):
        asyncio.run(ask(provider.url))
    assert [request.reply.text for request in promptlog.read(log)] == ["OK."]

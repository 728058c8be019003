"""The delay that `capture()` adds to a 500 KB request."""

import tempfile
from pathlib import Path

import anthropic

import promptlog
from tests.benchmarks.delay import PAUSES, ROUNDS, conversation, median_ms, provider


def main():
    body = conversation()
    with provider() as url, tempfile.TemporaryDirectory() as folder:
        client, log = anthropic.Anthropic(base_url=url, api_key="fake-key"), Path(folder, "prompts.ndjson")

        def send():
            # Not `messages.create`, whose own copying of the messages takes longer, and varies more, than we do.
            client.post("/v1/messages", body=body, cast_to=anthropic.types.Message)

        for name, pause in PAUSES.items():
            plain = median_ms(send, pause)
            with promptlog.capture(log):
                captured = median_ms(send, pause)
            print(f"capture(), {name}: adds {captured - plain:.2f} ms to {plain:.2f} ms (target 3 ms)")
        assert sum(request.status == 200 for request in promptlog.read(log)) == ROUNDS * len(PAUSES)


if __name__ == "__main__":
    main()

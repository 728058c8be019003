"""The delay that `capture()` adds to a 500 KB request."""

import statistics
import tempfile
from pathlib import Path

import anthropic

import promptlog
from tests.benchmarks.delay import PAUSES, ROUNDS, conversation, median_ms, provider

# A machine's speed drifts by more than we add, so the two sides take turns.
TURNS = {"between turns": 1, "back to back": 9}


def main():
    body = conversation()
    with provider() as url, tempfile.TemporaryDirectory() as folder:
        client, log = anthropic.Anthropic(base_url=url, api_key="fake-key"), Path(folder, "prompts.ndjson")

        def send():
            # Not `messages.create`, whose own copying of the messages takes longer, and varies more, than we do.
            client.post("/v1/messages", body=body, cast_to=anthropic.types.Message)

        for name, pause in PAUSES.items():
            added = []
            for _ in range(TURNS[name]):
                log.unlink(missing_ok=True)
                plain = median_ms(send, pause)
                with promptlog.capture(log):
                    added.append(median_ms(send, pause) - plain)
                assert sum(request.status == 200 for request in promptlog.read(log)) == ROUNDS
            print(
                f"capture(), {name}: adds {statistics.median(added):.2f} ms ({min(added):.2f} to {max(added):.2f})"
                f" to {plain:.2f} ms (target 3 ms)"
            )


if __name__ == "__main__":
    main()

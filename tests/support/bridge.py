"""Speaks to the bridge as a shim does, in this process."""

import io
import json

from promptlog.recording.bridge.serve import serve


def message(head, payload=b""):
    data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return json.dumps({**head, "size": len(data)}).encode() + b"\n" + data


def feed(agent, options, *messages):
    """Returns the lines that it answered."""
    answers = io.BytesIO()
    serve(agent, options, io.BytesIO(b"".join(messages)), answers)
    return answers.getvalue().decode().splitlines()

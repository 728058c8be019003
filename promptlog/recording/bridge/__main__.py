"""`python -m promptlog.recording.bridge AGENT OPTIONS`. It serves until its stdin ends."""

import sys

from promptlog.log import codec
from promptlog.recording.bridge.serve import serve

pipe, sys.stdout = sys.stdout.buffer, sys.stderr  # A stray print must not be taken for an answer.
serve(sys.argv[1], codec.decode(sys.argv[2]), sys.stdin.buffer, pipe)

"""Running a command in a pseudo-terminal."""

import os
import subprocess
from contextlib import suppress


def converse(command, cue, answer, **options):
    """Type `answer` once `cue` is on the screen. Gives the exit code and all that was shown."""
    parent, child = os.openpty()
    with subprocess.Popen(command, preexec_fn=lambda: os.login_tty(child), **options) as process:
        os.close(child)
        seen = b""
        with suppress(OSError):
            while chunk := os.read(parent, 65536):
                seen += chunk
                if answer and cue.encode() in seen:
                    os.write(parent, answer.encode())
                    answer = ""
    os.close(parent)
    return process.returncode, seen.decode(errors="replace")

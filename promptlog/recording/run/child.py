"""Running a command as if nothing stood between it and the user's shell."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

# A terminal sends these to the child itself, and a second one would mean "quit now" to most agents.
_FROM_KEYS = ("SIGINT", "SIGQUIT", "SIGBREAK")
_PASSED_ON = ("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")


def run_child(command: Sequence[str], env: Mapping[str, str]) -> int:
    """Its exit code; 128 and the number, as in a shell, if a signal ended it."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _: object) -> None:
        if child is None:
            early.append(number)
        elif signal.Signals(number).name in _PASSED_ON or not _in_foreground():
            child.send_signal(number)

    numbers = [getattr(signal, name) for name in (*_FROM_KEYS, *_PASSED_ON) if hasattr(signal, name)]
    # A signal that was ignored, as under nohup, stays ignored in the child too.
    before = {n: signal.signal(n, pass_on) for n in numbers if signal.getsignal(n) is not signal.SIG_IGN}
    try:
        child = subprocess.Popen(command, env=env, close_fds=False)
        for number in early:
            child.send_signal(number)
        while (code := child.poll()) is None:
            # With a timeout it polls. A blocking wait would miss a signal that lands in the proxy's thread.
            with suppress(subprocess.TimeoutExpired):
                child.wait(60)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return 128 - code if code < 0 else code


def _in_foreground() -> bool:
    if sys.platform == "win32":
        return True
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False

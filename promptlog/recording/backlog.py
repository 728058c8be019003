"""The queue between a model request and the disk, so that no request waits for the log."""

import os
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue

from promptlog.log import codec
from promptlog.recording.notices import Notices

# Writing holds the GIL. By now the request is on its way, and its thread is waiting for the network.
_HEAD_START_SECONDS = 0.025
_STALLED_SECONDS = 10.0

Job = Callable[[], None]


class Backlog:
    """Runs jobs in order on a thread of its own. Past `limit` bytes of them it drops new ones, and says so."""

    def __init__(self, limit: int = codec.MAX_BYTES) -> None:
        self._limit = limit
        self._reset()

    def _reset(self) -> None:
        self.notices = Notices()
        self._process = os.getpid()
        # Both are reentrant: the garbage collector may end a stream at any point, even inside `put`.
        self._jobs: SimpleQueue[tuple[Job, int, float]] = SimpleQueue()
        self._lock = threading.RLock()
        self._hurry = threading.Event()
        self._thread: threading.Thread | None = None
        self._size = self._done = self._dropped = 0

    def put(self, job: Job, size: int) -> bool:
        """Never waits or raises. Says whether the job was taken."""
        if self._process != os.getpid():  # A fork has the parent's jobs, but not its thread.
            self._reset()
        with self._lock:
            if (size and self._size + size > self._limit) or not self._started():
                self._dropped += 1
                self.notices.say("the log cannot keep up, so records are being dropped")
                return False
            self._size += size
            self._jobs.put((job, size, time.monotonic() + _HEAD_START_SECONDS))
            return True

    def flush(self) -> None:
        """Wait for the jobs so far, as long as they make progress."""
        reached = threading.Event()
        if self._thread not in (None, threading.current_thread()) and self.put(reached.set, 0):
            self._hurry.set()
            done = self._done
            while not reached.wait(_STALLED_SECONDS):
                if done == self._done:
                    self.notices.say("the log is not taking writes; records still waiting will be lost at exit")
                    break
                done = self._done
        with self._lock:
            dropped, self._dropped = self._dropped, 0
        if dropped:
            self.notices.say(f"dropped {dropped} record(s): at most {self._limit // 2**20} MiB may wait for the log")

    def _started(self) -> bool:
        if self._thread is None:
            self._thread = threading.Thread(target=self._work, name="promptlog", daemon=True)
            try:
                self._thread.start()
            except RuntimeError:
                self._thread = None
        return self._thread is not None

    def _work(self) -> None:
        while True:
            self._run(*self._jobs.get())

    def _run(self, job: Job, size: int, due: float) -> None:
        self._hurry.wait(max(0.0, due - time.monotonic()))
        if self._jobs.empty():
            self._hurry.clear()
        try:
            job()
        except Exception as error:
            self.notices.say(f"dropped a record: {type(error).__name__}")
        with self._lock:
            self._size -= size
            self._done += 1

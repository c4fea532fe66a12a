"""What takes a run's results, and how one is kept from making tracking wait."""

import queue
import threading
from collections.abc import Callable
from functools import partial
from typing import Protocol

from fire_perception.errors import InputError, one_line
from fire_tracking.pipeline import Assessment

MAX_WAITING = 100
CLOSE_S = 10.0


class Sink(Protocol):
    """Either call may raise OSError or InputError."""

    def write(self, assessment: Assessment) -> None: ...

    def close(self) -> None: ...


class Background:
    """A sink on a thread of its own. Frames that it is too slow for are left out, and counted."""

    def __init__(self, sink: Sink, lossless: bool = False) -> None:
        """A `lossless` one waits for the sink instead, which only a played file can afford."""
        self.sink, self.lossless = sink, lossless
        # Why its last call failed.
        self.trouble, self.skipped = "", 0
        self._calls: queue.Queue[Callable[[], object] | None] = queue.Queue()
        self._room = threading.Semaphore(MAX_WAITING)
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def write(self, assessment: Assessment) -> None:
        if self._room.acquire(blocking=self.lossless):
            self._calls.put(partial(self._attempt, partial(self.sink.write, assessment)))
            self._calls.put(self._room.release)
        else:
            self.skipped += 1

    def wait(self, timeout_s: float) -> None:
        """For what has been written so far."""
        done = threading.Event()
        self._calls.put(done.set)
        done.wait(timeout_s)

    def close(self) -> None:
        self._calls.put(partial(self._attempt, self.sink.close))
        self._calls.put(None)
        self._thread.join(CLOSE_S)

    def _work(self) -> None:
        try:
            while call := self._calls.get():
                call()
        except Exception as error:
            self.trouble, self.lossless = one_line(error), False
            self._room.release()
            raise

    def _attempt(self, call: Callable[[], object]) -> None:
        try:
            call()
            self.trouble = ""
        except (OSError, InputError) as error:
            self.trouble = one_line(error)

"""Plays any source as a live camera: in real time, on a given clock, and again after a break."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from fire_perception.errors import InputError, one_line
from fire_perception.frame import NS_PER_S, Frame
from fire_perception.settings import CameraSettings
from fire_perception.sources.address import is_live, shown_name
from fire_perception.sources.source import Source, open_source

log = logging.getLogger("firetrack")

RETRY_S = 0.5
RESEND_S = 1.0
# A camera's clock may run this much slower than ours before its stamps fall behind.
CLOCK_DRIFT = 1e-3
CLOCK_STEP_NS = 2 * NS_PER_S


class Player:
    def __init__(
        self,
        settings: CameraSettings,
        clock_ns: Callable[[], int],
        deliver: Callable[[Frame], None],
    ) -> None:
        """A file that cannot be opened raises now. A camera or stream is waited for."""
        self.settings, self.clock_ns, self.deliver = settings, clock_ns, deliver
        self.live, self.name = is_live(settings.source), shown_name(settings.source)
        self._source = None if self.live else open_source(settings)
        # Why no frames are coming, while none are.
        self.trouble: str | None = f"{self.name}: opening" if self.live else None
        self.finished, self._stopped, self._answered = (threading.Event() for _ in range(3))
        self._stamp_ns = 0
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._answered.set()
        if self._thread.is_alive():
            self._thread.join(1.0)

    def answer(self, stamp_ns: int) -> None:
        """In lock step: the frame with this stamp has been dealt with."""
        if stamp_ns == self._stamp_ns:
            self._answered.set()

    def _run(self) -> None:
        while not self._stopped.is_set():
            source, self._source = self._source, None
            try:
                (self._play_live if self.live else self._play_file)(
                    source or open_source(self.settings)
                )
                self.trouble = f"{self.name}: ended"
            except (InputError, OSError) as error:
                if self.trouble is None:  # Said once for each outage.
                    log.warning("%s", one_line(error))
                self.trouble = one_line(error)
            if not self.live and not self.settings.loop:
                break
            self._stopped.wait(RETRY_S if self.live else 0.03)
        self.finished.set()

    def _play_live(self, source: Source) -> None:
        """Stamps keep the camera's own spacing, from the frame that reached us soonest."""
        offset_ns, last_ns = None, 0
        for frame in source.frames:
            now_ns = self.clock_ns()
            late_ns = now_ns - frame.stamp_ns
            if offset_ns is None or abs(late_ns - offset_ns) > CLOCK_STEP_NS:
                offset_ns, self._stamp_ns = late_ns, 0
            offset_ns = min(late_ns, offset_ns + int(CLOCK_DRIFT * (frame.stamp_ns - last_ns)))
            last_ns = frame.stamp_ns
            if not self._send(frame, max(frame.stamp_ns + offset_ns, self._stamp_ns + 1)):
                return

    def _play_file(self, source: Source) -> None:
        start_ns, start_s = max(self.clock_ns(), self._stamp_ns + 1), time.monotonic()
        for frame in source.frames:
            if not self.settings.lock_step:
                self._stopped.wait(start_s + frame.stamp_ns / NS_PER_S - time.monotonic())
            self._answered.clear()
            # Sent again until answered, since the nodes may not have found each other yet.
            while self._send(frame, start_ns + frame.stamp_ns):
                if not self.settings.lock_step or self._answered.wait(RESEND_S):
                    break
            else:
                return

    def _send(self, frame: Frame, stamp_ns: int) -> bool:
        if self._stopped.is_set():
            return False
        self.trouble, self._stamp_ns = None, stamp_ns
        self.deliver(replace(frame, stamp_ns=stamp_ns))
        return True

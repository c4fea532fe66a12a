"""V4L2 cameras, through FFmpeg."""

import errno
import time
from collections.abc import Iterator

import av
from av.container import Flags, InputContainer

from fire_perception.errors import DamagedInputError, InputError
from fire_perception.frame import Frame
from fire_perception.settings import CameraSettings
from fire_perception.sources.video import Video

POLL_S = 0.002
LIST_MODES = "`v4l2-ctl --list-formats-ext` lists its modes"


class V4l2Camera(Video):
    def __init__(self, settings: CameraSettings) -> None:
        self.settings = settings
        super().__init__(settings.source, settings.timeout_s)
        self._check_mode()
        self._last_frame_s = time.monotonic()

    def frames(self) -> Iterator[Frame]:
        for frame in super().frames():
            yield frame
            self._last_frame_s = time.monotonic()

    def _opened(self, source: str, timeout_s: float) -> InputContainer:
        options = {
            # FFmpeg's timeout cannot interrupt a driver that is waiting for a frame.
            "fflags": f"+{Flags.non_block.value}",
            "video_size": self.settings.size,
            "input_format": "" if self.settings.format == "auto" else self.settings.format,
        }
        chosen = {name: value for name, value in options.items() if value}
        return av.open(source, format="v4l2", container_options=chosen, timeout=timeout_s)

    def _why_not(self, error: av.FFmpegError) -> str:
        if error.errno == errno.EINVAL:
            return f"has no format that fits camera.format = {self.settings.format}; {LIST_MODES}"
        return super()._why_not(error)

    def _check_mode(self) -> None:
        """A driver that lacks the mode which was asked for silently takes another."""
        codec = self.stream.codec_context
        if not codec.format:
            self.container.close()
            raise InputError(f"{self.name}: no answer")
        size = f"{codec.width}x{codec.height}"
        form = codec.format.name if codec.name == "rawvideo" else codec.name
        if self.settings.size not in ("", size) or self.settings.format not in ("auto", form):
            self.container.close()
            raise InputError(
                f"{self.name}: offers {size} {form} in place of camera.size and camera.format; "
                f"{LIST_MODES}"
            )

    def _packets(self) -> Iterator[av.Packet]:
        while time.monotonic() - self._last_frame_s < self.settings.timeout_s:
            try:
                packet = _copied(next(self.container.demux(self.stream)))
            except av.error.BlockingIOError:
                packet = None
            except av.FFmpegError as error:
                raise DamagedInputError(f"{self.name}: {error.strerror.lower()}") from None
            # A frame that was damaged on the cable comes empty, which would end the decoder.
            if packet and packet.size:
                yield packet
            else:
                time.sleep(POLL_S)
        raise DamagedInputError(f"{self.name}: no picture for {self.settings.timeout_s:g} s")


def _copied(packet: av.Packet) -> av.Packet:
    """A packet, and a raw picture decoded from it, lie in the driver's memory. That is unmapped
    when the camera closes, while the picture may still be in use.
    """
    copy = av.Packet(packet.size)
    copy.update(packet)
    copy.pts, copy.dts, copy.time_base = packet.pts, packet.dts, packet.time_base
    return copy

"""Turns a bag's picture messages into frames: raw, JPEG or PNG, or packets of H.264 or H.265."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import av

from fire_perception import MAX_IMAGE_PIXELS
from fire_perception.frame import BgrPicture, Frame
from fire_perception.messages import COMPRESSED_IMAGE, IMAGE, pixels_of, stamp_ns_of
from fire_perception.sources.decoded import DecodedPicture

PICTURE_TYPES = (
    IMAGE,
    COMPRESSED_IMAGE,
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket",
    "foxglove_msgs/msg/CompressedVideo",
)
# Messages name the codec or the encoder, such as `libx264` or `hevc_nvenc`.
CODECS = {"h264": re.compile(r"[hx]\.?264|avc"), "hevc": re.compile(r"[hx]\.?265|hevc")}


class PictureDecoder:
    def __init__(self) -> None:
        self._codec: Any = None
        # The packets that have given no frame yet: their stamps, by their numbers in the bag.
        self._pending_ns: dict[int, int] = {}
        # The numbers of the first packet that gave a frame, and of the last frame given.
        self._first = self._number = 0

    def frames(self, message: Any, recorded_ns: int, number: int) -> Iterator[Frame]:
        """A video packet may give its frame only with a later one."""
        stamp = message.header.stamp if hasattr(message, "header") else message.timestamp
        stamp_ns = stamp_ns_of(stamp) or recorded_ns
        form = (message.format if hasattr(message, "format") else message.encoding).lower()
        codec = next((name for name, spelling in CODECS.items() if spelling.search(form)), None)
        if not codec:
            yield Frame(stamp_ns, BgrPicture(pixels_of(message)), number)
        elif len(message.data):  # An empty packet would end the stream.
            if not self._codec:
                self._codec = av.CodecContext.create(codec, "r")
                self._codec.options = {"max_pixels": str(MAX_IMAGE_PIXELS)}
            packet = av.Packet(bytes(message.data))
            packet.pts, self._pending_ns[number] = number, stamp_ns
            yield from self._decoded(packet)

    def flush(self) -> Iterator[Frame]:
        if self._codec:
            yield from self._decoded(None)

    def lost(self) -> int:
        """How many packets gave no frame, not counting those before the first key frame."""
        return sum(number > self._first for number in self._pending_ns)

    def _decoded(self, packet: av.Packet | None) -> Iterator[Frame]:
        with contextlib.suppress(av.FFmpegError):
            for picture in self._codec.decode(packet):
                if picture.pts in self._pending_ns:
                    self._first = self._first or picture.pts
                    # B-frames come out in another order than their packets.
                    self._number = max(self._number + 1, self._first)
                    stamp_ns = self._pending_ns.pop(picture.pts)
                    yield Frame(stamp_ns, DecodedPicture(picture, 0), self._number)

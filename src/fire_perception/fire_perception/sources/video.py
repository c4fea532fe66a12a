"""Video files and network streams, through FFmpeg."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer

from fire_perception import MAX_IMAGE_PIXELS
from fire_perception.errors import DamagedInputError, InputError
from fire_perception.frame import NS_PER_S, Frame
from fire_perception.sources.address import is_live, shown_name
from fire_perception.sources.decoded import DecodedPicture

VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi", ".ts", ".m4v", ".webm", ".mts")
# FFmpeg offers to draw text files as video.
TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}
STREAM_OPTIONS = {"rtsp_transport": "tcp", "flags": "low_delay", "analyzeduration": "500000"}
# Before PyAV 19, which needs Python 3.11, a camera's tag that is not UTF-8 stops the file opening.
ANY_TAGS = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


def _upright(picture: av.VideoFrame) -> DecodedPicture:
    return DecodedPicture(picture, round(picture.rotation / 90) % 4)


class Video:
    """Frames with their presentation stamps, counted from the first."""

    def __init__(self, source: str, timeout_s: float) -> None:
        self.name, self.live = shown_name(source), is_live(source)
        try:
            self.container = self._opened(source, timeout_s)
        except av.FFmpegError as error:
            raise InputError(f"{self.name}: {self._why_not(error)}") from None
        streams = [
            stream
            for stream in self.container.streams.video
            if stream.codec_context and not stream.disposition & stream.disposition.attached_pic
        ]
        if not streams or self.container.format.name in TEXT_FORMATS:
            self.container.close()
            raise InputError(f"{self.name}: holds no video")
        self.stream = streams[0]
        codec = self.stream.codec_context
        if codec.width * codec.height > MAX_IMAGE_PIXELS:
            self.container.close()
            raise InputError(f"{self.name}: over the limit of {MAX_IMAGE_PIXELS:,} pixels")
        # Decoding several frames at once would delay a live picture by as many.
        codec.thread_type = "SLICE" if self.live else "AUTO"
        self.fps = float(self.stream.average_rate or self.stream.guessed_rate or 30)
        self.length = None if self.live else self._promised_frames()
        self.duration_s = 0.0 if self.live else self._promised_s() or (self.length or 0) / self.fps
        # A stored pixel's width over its height.
        self.pixel_aspect = float(self.stream.sample_aspect_ratio or 1)
        # When the file's tags say that it was made, such as 2026-07-01T10:00:00.000000Z.
        self.created = self.container.metadata.get("creation_time", "")

    def subtitles(self) -> list[tuple[float, str]]:
        """The start in seconds and the text of each cue in the first subtitle stream."""
        cues = []
        with self.container, contextlib.suppress(av.FFmpegError):
            for stream in self.container.streams.subtitles[:1]:
                # MP4's cues begin with their length.
                skipped = 2 if stream.codec_context and stream.name == "mov_text" else 0
                start_s = float((self.stream.start_time or 0) * self.stream.time_base)
                self.stream.discard = av.stream.Discard.all
                for packet in self.container.demux(stream):
                    if packet.pts is not None and packet.size > skipped:
                        text = bytes(packet)[skipped:].decode(errors="replace")
                        cues.append((float(packet.pts * packet.time_base) - start_s, text))
        return cues

    def frames(self) -> Iterator[Frame]:
        number, packets, damaged, start_ns, stamp_ns = 0, 0, 0, None, -1
        period_ns = round(NS_PER_S / self.fps)
        with self.container:
            for packet in self._packets():
                packets += packet.size > 0
                try:
                    pictures = self.stream.decode(packet)
                except av.FFmpegError:
                    damaged += 1
                    continue
                for picture in pictures:
                    number += 1
                    damaged += picture.is_corrupt
                    shown_ns = None if picture.pts is None else round(picture.time * NS_PER_S)
                    if shown_ns is None:
                        stamp_ns += period_ns if number > 1 else 1
                    else:
                        # At the start, and where joined recordings step back in time.
                        if start_ns is None or shown_ns - start_ns <= stamp_ns:
                            start_ns = shown_ns - (stamp_ns + period_ns if number > 1 else 0)
                        stamp_ns = shown_ns - start_ns
                    yield Frame(stamp_ns, _upright(picture), number)
            if self.live:
                raise DamagedInputError(f"{self.name}: the stream ended after {number} frames")
            self._check_whole(number, packets, damaged, stamp_ns / NS_PER_S)

    def excerpt(self, from_s: float, to_s: float) -> Iterator[Frame]:
        """The frames between two times, as far as they can be found and decoded."""
        first_s = float((self.stream.start_time or 0) * self.stream.time_base)
        with self.container, contextlib.suppress(av.FFmpegError):
            if from_s:
                at = round((first_s + from_s) / self.stream.time_base)
                self.container.seek(at, stream=self.stream)
            for picture in self.container.decode(self.stream):
                if picture.pts is None or picture.time - first_s > to_s:
                    return
                if picture.time - first_s >= from_s:
                    yield Frame(round((picture.time - first_s) * NS_PER_S), _upright(picture))

    def _opened(self, source: str, timeout_s: float) -> InputContainer:
        if self.live:
            return av.open(source, container_options=STREAM_OPTIONS, timeout=timeout_s)
        # A playlist posing as a video must not reach the network.
        options = {"protocol_whitelist": "file"}
        return av.open(f"file:{source}", container_options=options, **ANY_TAGS)

    def _packets(self) -> Iterator[av.Packet]:
        try:
            yield from self.container.demux(self.stream)
        except av.FFmpegError:
            # An empty packet draws out the frames that the decoder still holds.
            flush = av.Packet()
            flush.time_base = self.stream.time_base
            yield flush

    def _promised_frames(self) -> int | None:
        return self.stream.frames or round(self._promised_s() * self.fps) or None

    def _promised_s(self) -> float:
        if self.stream.duration and self.stream.time_base:
            return float(self.stream.duration * self.stream.time_base)
        # Matroska keeps each stream's length in a tag; the file's own includes the sound.
        hours, minutes, seconds = self.stream.metadata.get("DURATION", "0:0:0").split(":")
        start_s = (self.container.start_time or 0) / av.time_base
        return max(0.0, 3600 * int(hours) + 60 * int(minutes) + float(seconds) - start_s)

    def _check_whole(self, frames: int, packets: int, damaged: int, reached_s: float) -> None:
        if not frames:
            raise InputError(f"{self.name}: no frame of it can be decoded")
        indexed = self.stream.frames > 0
        early_s = self._promised_s() - reached_s
        if early_s > (2.5 / self.fps if indexed else 1.0) and packets < (self.length or 0):
            raise DamagedInputError(f"{self.name}: cut off after frame {frames} of {self.length}")
        if damaged:
            raise DamagedInputError(f"{self.name}: {damaged} of its frames are damaged")

    def _why_not(self, error: av.FFmpegError) -> str:
        if self.live:
            silent = isinstance(error, av.error.ExitError)
            return "no answer" if silent else f"cannot be opened: {error.strerror.lower()}"
        with Path(self.name).open("rb") as file:
            start = file.read(12)
        if start[4:8] == b"ftyp":
            return "an MP4 or MOV file without its index; the recording or the copy was cut off"
        return "not a video that can be read" if start else "the file is empty"

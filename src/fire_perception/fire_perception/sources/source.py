"""Opens whatever the user named as the camera."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from fire_perception.errors import InputError
from fire_perception.frame import Frame
from fire_perception.mot.sequence import Sequence, is_sequence
from fire_perception.settings import CameraSettings
from fire_perception.sources.address import GSTREAMER_PREFIX, is_device, is_live
from fire_perception.sources.gstreamer import gstreamer_frames
from fire_perception.sources.images import IMAGE_SUFFIXES, files_in_order, image_frames
from fire_perception.sources.v4l2 import V4l2Camera
from fire_perception.sources.video import Video


@dataclass(frozen=True)
class Source:
    frames: Iterator[Frame]
    length: int | None = None
    video: Video | None = None


def open_source(settings: CameraSettings) -> Source:
    name = settings.source
    if name.startswith(GSTREAMER_PREFIX):
        return Source(gstreamer_frames(name, settings.timeout_s))
    if is_device(name):
        return Source(V4l2Camera(settings).frames())
    if not is_live(name):
        path = Path(name).expanduser()
        name = str(path)
        if not path.exists():
            raise InputError(f"{name}: no such file or folder")
        if is_sequence(path):
            sequence = Sequence(path, settings.fps)
            if sequence.video:
                return _video(str(sequence.video), settings)
            frames = _images(path, sequence.images, sequence.fps).frames
            stamped = (replace(frame, stamp_ns=sequence.stamp_ns(frame.number)) for frame in frames)
            return Source(stamped, len(sequence.images))
        if path.is_dir():
            return _images(path, files_in_order(path.iterdir(), IMAGE_SUFFIXES), settings.fps)
        if path.suffix.lower() in IMAGE_SUFFIXES:
            return _images(path, [path], settings.fps)
    return _video(name, settings)


def _video(name: str, settings: CameraSettings) -> Source:
    video = Video(name, settings.timeout_s)
    return Source(video.frames(), video.length, video)


def _images(folder: Path, paths: list[Path], fps: float) -> Source:
    if not paths:
        raise InputError(f"{folder}: holds no pictures")
    return Source(image_frames(paths, fps), len(paths))

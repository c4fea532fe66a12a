"""Opens whatever `firetrack run` was given, with the flight log that goes with it."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path

from fire_perception.errors import DamagedInputError, InputError
from fire_perception.frame import NS_PER_S, Frame
from fire_perception.mot.sequence import Sequence, is_sequence
from fire_perception.newest import Newest
from fire_perception.sources.address import is_live, without_secrets
from fire_perception.sources.images import IMAGE_SUFFIXES, files_in_order, image_frames
from fire_perception.sources.player import Player
from fire_perception.sources.source import open_source
from fire_perception.sources.video import Video
from fire_tracking.inputs.card import passed_over, passed_over_notes, videos_in
from fire_tracking.inputs.kinds import bag_parts
from fire_tracking.inputs.surroundings import pose_buffer
from fire_tracking.inputs.telemetry.csv_log import read_csv_log
from fire_tracking.inputs.telemetry.flight_log import FlightLog, fill
from fire_tracking.inputs.telemetry.srt import read_srt
from fire_tracking.pose.buffer import PoseBuffer
from fire_tracking.settings import Settings

# Put between the videos of a memory card and between photographs, so that no track spans them.
BREAK_S = 10.0
# A stream that stays away this long has ended.
GIVE_UP_S = 30.0


@dataclass
class Recording:
    name: str
    frames: Iterator[Frame]
    length: int | None
    poses: PoseBuffer
    # What was missing from the input, as sentences for the report.
    notes: list[str] = field(default_factory=list)
    # The pictures are separate photographs, not a film.
    photographs: bool = False
    live: Newest[Frame] | None = None


def open_recording(
    settings: Settings, telemetry: Path | None = None, pictures: bool = True
) -> Recording:
    """Without `pictures`, only the poses are wanted."""
    source = settings.camera.source
    if is_live(source):
        newest = Newest[Frame]()
        frames = _live_frames(settings, newest)
        return Recording(
            without_secrets(source), frames, None, pose_buffer(settings.pose, True), live=newest
        )
    path = Path(source).expanduser()
    if is_sequence(path):
        recording = _single(path, settings, telemetry, pictures)
        # Its other files are truth and the like.
        unread = [video for video in videos_in(path) if video != Sequence(path).video]
    else:
        recording, read = _open_files(path, settings, telemetry, pictures)
        unread = passed_over(path, read) if path.is_dir() else []
    recording.notes += passed_over_notes(path, unread)
    return recording


def _open_files(
    path: Path, settings: Settings, telemetry: Path | None, pictures: bool
) -> tuple[Recording, list[Path]]:
    """Also gives what its frames come from. Bags go before videos, and videos before pictures."""
    if parts := bag_parts(path):
        return _bag(path, settings, telemetry), parts
    if path.is_dir() and (videos := videos_in(path)):
        return _card(path, videos, settings, telemetry), videos
    stills = files_in_order(path.iterdir() if path.is_dir() else [path], IMAGE_SUFFIXES)
    tagged = _photographs(path, stills, settings) if stills and not telemetry else None
    return tagged or _single(path, settings, telemetry, pictures), stills


def _single(path: Path, settings: Settings, telemetry: Path | None, pictures: bool) -> Recording:
    """One video, or a folder of its frames."""
    beside = path / "camera.yaml"
    pose = settings.pose
    if beside.is_file() and not (pose.calibration or pose.hfov_deg):
        pose = pose.model_copy(update={"calibration": str(beside)})
    recording = Recording(path.resolve().name, iter(()), None, pose_buffer(pose, live=False))
    if pictures:
        opened = open_source(settings.camera)
        recording.frames, recording.length = opened.frames, opened.length
    _add_log(recording, settings, telemetry, _log_beside(path))
    return recording


def _log_beside(path: Path) -> Path | None:
    if path.is_dir():
        return next(path.glob("telemetry.csv"), None)
    return next(
        (p for p in path.parent.glob("*.[sS][rR][tT]") if p.stem.lower() == path.stem.lower()), None
    )


def _add_log(
    recording: Recording, settings: Settings, named: Path | None, found: Path | None
) -> None:
    """A log that was only found beside the video is no reason to refuse the video."""
    if not (path := named or found):
        return
    offset_s = settings.pose.log_offset_s
    try:
        if path.suffix.lower() == ".ulg":
            from fire_tracking.inputs.telemetry.ulog import fill_from_ulog

            recording.notes += fill_from_ulog(recording.poses, path, offset_s or 0.0)
            if offset_s is None:
                recording.notes.append(
                    "The video was taken to start with the log; if not, set pose.log_offset_s."
                )
            return
        log = (
            read_srt(path)
            if path.suffix.lower() == ".srt"
            else read_csv_log(path, offset_s is not None)
        )
    except InputError as error:
        if named:
            raise
        recording.notes.append(f"{str(error).replace(str(path), path.name)}.")
        return
    log.time_s = log.time_s - (offset_s or 0.0)
    recording.notes += fill(recording.poses, log, bool(settings.ground.dem))


def _bag(path: Path, settings: Settings, telemetry: Path | None) -> Recording:
    from fire_tracking.inputs.bag_reader import Bag

    bag, poses = Bag(path), pose_buffer(settings.pose, live=not telemetry)
    topic = bag.image_topic(settings.camera.topic)
    readers = bag.pose_readers(poses, topic)
    if telemetry:  # Then only the lens comes from the bag, and time counts from its first picture.
        readers = {name: read for name, read in readers.items() if name.endswith("camera_info")}
    frames = bag.frames(topic, readers)
    recording = Recording(
        path.resolve().name,
        _from_zero(frames) if telemetry else frames,
        bag.topics[topic][1],
        poses,
    )
    recording.notes += [
        f"{name} was not used: the bag does not define its type."
        for name in bag.undefined
        if "fmu/out" in name
    ][:1]
    _add_log(recording, settings, telemetry, None)
    return recording


def _from_zero(frames: Iterator[Frame]) -> Iterator[Frame]:
    start_ns = None
    for frame in frames:
        start_ns = frame.stamp_ns if start_ns is None else start_ns
        yield replace(frame, stamp_ns=frame.stamp_ns - start_ns)


def _card(
    folder: Path, videos: list[Path], settings: Settings, telemetry: Path | None
) -> Recording:
    """A memory card's videos, one after another, on one map."""
    if telemetry:
        raise InputError(f"{folder}: --telemetry is for one video; put each video's SRT beside it")
    recording = Recording(
        folder.resolve().name, iter(()), 0, pose_buffer(settings.pose, live=False)
    )
    parts, logs, errors, start_s = [], [], [], 0.0
    for path in videos:
        try:
            video = Video(str(path), 0)
        except InputError as error:
            errors.append(error)
            continue
        video.container.close()
        parts.append((path, start_s))
        recording.notes.append(f"{path.name} starts at {start_s // 60:.0f}:{start_s % 60:02.0f}.")
        try:
            log = read_srt(_log_beside(path) or path.with_suffix(".SRT"))
            log.time_s = log.time_s + start_s
            logs.append(log)
        except (InputError, FileNotFoundError):
            recording.notes.append(
                f"{path.name} has no usable SRT file, so its fires are not located."
            )
        recording.length = (recording.length or 0) + (video.length or 0)
        start_s += (
            math.ceil(
                max((video.length or 0) / video.fps, logs[-1].time_s[-1] - start_s if logs else 0)
            )
            + BREAK_S
        )
    for log in logs[1:]:  # Each flight's heights are above its own take-off.
        step_m = log.takeoff_amsl_m - logs[0].takeoff_amsl_m
        log.above_takeoff_m = log.above_takeoff_m + (step_m if math.isfinite(step_m) else 0)
    if logs:
        recording.notes += fill(
            recording.poses, reduce(FlightLog.joined, logs), bool(settings.ground.dem)
        )
    recording.frames = _one_after_another(parts, errors)
    return recording


def _one_after_another(
    parts: list[tuple[Path, float]], errors: list[InputError]
) -> Iterator[Frame]:
    number = 0
    for path, start_s in parts:
        try:
            for frame in Video(str(path), 0).frames():
                number += 1
                yield Frame(frame.stamp_ns + round(start_s * NS_PER_S), frame.picture, number)
        except InputError as error:
            errors.append(error)
    if errors:
        raise (DamagedInputError if number else InputError)("; ".join(map(str, errors)))


def _photographs(path: Path, files: list[Path], settings: Settings) -> Recording | None:
    from fire_tracking.inputs.telemetry.photos import geotag

    if not any(map(geotag, files[:5])):
        return None
    rows = [geotag(file) | {"time_s": index * BREAK_S} for index, file in enumerate(files)]
    poses = pose_buffer(settings.pose, live=False)
    notes = fill(poses, FlightLog.of(path, rows, "no positions"), bool(settings.ground.dem))
    notes.append("Each photograph was judged alone, so a fire here may rest on a single sighting.")
    return Recording(
        path.resolve().name, image_frames(files, 1 / BREAK_S), len(files), poses, notes, True
    )


def _live_frames(settings: Settings, newest: Newest[Frame]) -> Iterator[Frame]:
    player = Player(settings.camera, time.time_ns, newest.put)
    player.start()
    number, waited_s = 0, 0.0
    try:
        while waited_s < (GIVE_UP_S if number else 2 * settings.camera.timeout_s):
            if frame := newest.take(0.2):
                number, waited_s = number + 1, 0.0
                yield replace(frame, number=number)
            else:
                waited_s += 0.2
        raise (DamagedInputError if number else InputError)(
            player.trouble or f"{player.name}: no frames"
        )
    finally:
        player.stop()

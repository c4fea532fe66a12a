"""Opens whatever `firetrack run` was given, with the flight log that goes with it."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from fire_perception.errors import DamagedInputError, InputError
from fire_perception.frame import Frame
from fire_perception.mot.sequence import Sequence, is_sequence
from fire_perception.newest import Newest
from fire_perception.sources.address import is_live, without_secrets
from fire_perception.sources.images import IMAGE_SUFFIXES, files_in_order
from fire_perception.sources.player import Player
from fire_perception.sources.source import open_source
from fire_perception.sources.video import Video
from fire_tracking.inputs.card import passed_over, passed_over_notes, photographs_in, videos_in
from fire_tracking.inputs.kinds import bag_parts
from fire_tracking.inputs.picture_check import check_photographs, check_pictures, check_video
from fire_tracking.inputs.surroundings import elevation, pose_buffer
from fire_tracking.inputs.telemetry.fill import fill
from fire_tracking.inputs.telemetry.flight_log import FlightLog
from fire_tracking.inputs.telemetry.logs import fill_from_file, fill_from_log, own_log, read_log
from fire_tracking.inputs.telemetry.photos import geotag
from fire_tracking.inputs.timeline import Timeline
from fire_tracking.pose.buffer import PoseBuffer
from fire_tracking.settings import Settings

JUDGED_ALONE = "Each photograph was judged alone, so a fire in one may rest on a single sighting."
# The errors of photographs that hold each other in place, and of RTK with its antenna's offset.
REFINED_SIGMAS, RTK_SIGMA_M = {"attitude_sigma_deg": 0.15, "heading_sigma_deg": 0.5}, 0.3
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
    # The `ground` settings that suit these pictures better than the defaults.
    ground_defaults: dict[str, float] = field(default_factory=dict)
    # The numbers of the frames that are photographs, each added before its frame is given.
    photograph_numbers: set[int] = field(default_factory=set)
    live: Newest[Frame] | None = None

    def adapted(self, settings: Settings) -> Settings:
        """With this recording's defaults wherever the user left the usual ones."""
        usual, ground = Settings().ground, settings.ground
        update = {
            name: value
            for name, value in self.ground_defaults.items()
            if getattr(ground, name) == getattr(usual, name)
        }
        return settings.model_copy(update={"ground": ground.model_copy(update=update)})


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
    """Also gives what its frames come from. A bag goes before anything else."""
    if parts := bag_parts(path):
        return _bag(path, settings, telemetry), parts
    stills = files_in_order(path.iterdir() if path.is_dir() else [path], IMAGE_SUFFIXES)
    videos = videos_in(path) if path.is_dir() else []
    if videos and telemetry:
        raise InputError(f"{path}: --telemetry is for one video; put each video's SRT beside it")
    photographs = photographs_in(path) if path.is_dir() else list(filter(geotag, stills))
    if videos or (photographs and not telemetry):
        timeline = Timeline(path, videos, photographs)
        read = [file for file in videos + photographs if file not in timeline.left_out]
        return _card(timeline, settings), read
    return _single(path, settings, telemetry, pictures), stills


def _single(path: Path, settings: Settings, telemetry: Path | None, pictures: bool) -> Recording:
    """One video, or a folder of its frames."""
    beside = path / "camera.yaml"
    pose = settings.pose
    if beside.is_file() and not (pose.calibration or pose.hfov_deg):
        pose = pose.model_copy(update={"calibration": str(beside)})
    poses = pose_buffer(pose, live=False)
    recording, video = Recording(path.resolve().name, iter(()), None, poses), None
    if pictures:
        opened = open_source(settings.camera)
        recording.frames, recording.length, video = opened.frames, opened.length, opened.video
    poses.pixel_aspect = video.pixel_aspect if video else 1.0
    if telemetry:
        video_s = video.duration_s if video else math.nan
        recording.notes += fill_from_file(poses, telemetry, settings, video_s)
    else:
        recording.notes += _fill_from_own_log(poses, path, settings, video)
    if video:
        recording.notes += check_video(poses, video, settings)
    elif pictures and path.is_dir():
        sequence = Sequence(path, settings.camera.fps)
        stamps_ns = [sequence.stamp_ns(n + 1) for n in range(len(sequence.images))]
        recording.notes += check_pictures(poses, sequence.images, stamps_ns, settings)
    return recording


def _fill_from_own_log(
    poses: PoseBuffer, path: Path, settings: Settings, video: Video | None
) -> list[str]:
    """A log that was only found with the pictures is no reason to refuse them."""
    try:
        if (table := path / "telemetry.csv").exists():
            log: FlightLog | None = read_log(table, settings)
        else:
            log = own_log(path) if video and path.is_file() else None
    except InputError as error:
        folder = path if path.is_dir() else path.parent
        return [str(error).removeprefix(f"{folder}/") + "."]
    return fill_from_log(poses, log, settings) if log else []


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
    if telemetry:
        recording.notes += fill_from_file(poses, telemetry, settings)
    return recording


def _from_zero(frames: Iterator[Frame]) -> Iterator[Frame]:
    start_ns = None
    for frame in frames:
        start_ns = frame.stamp_ns if start_ns is None else start_ns
        yield replace(frame, stamp_ns=frame.stamp_ns - start_ns)


def _card(timeline: Timeline, settings: Settings) -> Recording:
    """A memory card's videos and photographs, on one map."""
    poses, logs, notes = pose_buffer(settings.pose, live=False), timeline.logs(), timeline.notes
    videos = [item.video for item in timeline.items if item.video]
    poses.pixel_aspect = videos[0].pixel_aspect if videos else 1.0
    if logs:
        notes += fill(poses, logs, elevation(settings))
    for item in timeline.items:
        if item.video and item.log:
            found = check_video(poses, item.video, settings, item.start_s)
            notes += [f"{item.path.name}: {note}" for note in found]
    defaults: dict[str, float] = {}
    if photographs := [item for item in timeline.items if not item.video]:
        notes.append(JUDGED_ALONE)
        if refined := check_photographs(poses, photographs, settings):
            notes.append(f"The angles of {refined} photographs were refined from their overlap.")
        if not videos:
            defaults = {"confirm_s": 0.0} | (REFINED_SIGMAS if refined == len(photographs) else {})
            if all(item.tags.get("sigma_m", math.inf) < RTK_SIGMA_M for item in photographs):
                defaults["gnss_sigma_m"] = RTK_SIGMA_M
    name, numbers = timeline.folder.resolve().name, timeline.photograph_numbers
    return Recording(name, timeline.frames(), timeline.length, poses, notes, defaults, numbers)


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

"""Reads enough of a recording's pictures to check its log against them, before the run."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from fire_perception.errors import InputError
from fire_perception.frame import NS_PER_S, BgrPicture, Frame
from fire_perception.sources.images import read_image
from fire_perception.sources.video import Video
from fire_tracking.geometry.frames import Origin
from fire_tracking.inputs.surroundings import elevation
from fire_tracking.inputs.telemetry.photos import OBLIQUE_DEG
from fire_tracking.inputs.timeline import Item
from fire_tracking.pose.buffer import CameraPose, NoPoseError, PoseBuffer
from fire_tracking.pose.ground_matches import PAIR_S, Matches, video_matches
from fire_tracking.pose.log_check import NEAR_S, check_log
from fire_tracking.pose.logged_pairs import MIN_PAIRS, LoggedPairs
from fire_tracking.pose.photo_alignment import align_photographs
from fire_tracking.settings import Settings

# The frames from one time to another, in seconds from the clip's start.
Excerpt = Callable[[float, float], Iterator[Frame]]
MAX_EXCERPTS = 12
# A log that moves and turns less than this is of a hover.
HOVER_M, HOVER_QUATERNION = 3.0, 0.02


def check_video(
    poses: PoseBuffer, video: Video, settings: Settings, start_s: float | None = None
) -> list[str]:
    """`start_s` is given for one of a card's clips, whose log can be only a little out of step."""
    excerpt = partial(_video_excerpt, video.name, round((start_s or 0) * NS_PER_S))
    return _check(poses, excerpt, video.duration_s, settings, start_s)


def check_pictures(
    poses: PoseBuffer, paths: list[Path], stamps_ns: list[int], settings: Settings
) -> list[str]:
    def excerpt(from_s: float, to_s: float) -> Iterator[Frame]:
        for path, stamp_ns in zip(paths, stamps_ns, strict=True):
            if from_s <= stamp_ns / NS_PER_S <= to_s:
                yield Frame(stamp_ns, BgrPicture(read_image(path)))

    return _check(poses, excerpt, max(stamps_ns, default=0) / NS_PER_S, settings, None)


def check_photographs(poses: PoseBuffer, photographs: list[Item], settings: Settings) -> int:
    """Gives how many were refined. Those that look straight down gain too little."""
    flights = defaultdict[Origin | None, list[tuple[Path, int, CameraPose]]](list)
    for item in (item for item in photographs if item.tags):
        stamp_ns = round(item.start_s * NS_PER_S)
        with contextlib.suppress(NoPoseError):
            pose = poses.as_logged(stamp_ns, item.tags["size_wh"])
            calibrated = poses.lens or poses.logged_lens_at(stamp_ns).calibration
            if calibrated and pose.map_from_optical[2, 2] > math.sin(math.radians(OBLIQUE_DEG)):
                flights[pose.fix.origin].append((item.path, stamp_ns, pose))
    sigma_m, count = settings.ground.gnss_sigma_m, 0
    for flight in flights.values():
        paths, stamps_ns, logged = zip(*flight, strict=True)
        with contextlib.suppress(InputError):  # The run reports damage.
            found = align_photographs(
                list(logged), [partial(read_image, p) for p in paths], sigma_m
            )
            for index, correction in found.items():
                poses.correct(stamps_ns[index], stamps_ns[index], correction)
                count += 1
    return count


def _video_excerpt(name: str, start_ns: int, from_s: float, to_s: float) -> Iterator[Frame]:
    for frame in Video(name, 0).excerpt(from_s, to_s):
        yield Frame(frame.stamp_ns + start_ns, frame.picture)


def _check(
    poses: PoseBuffer,
    excerpt: Excerpt,
    duration_s: float,
    settings: Settings,
    start_s: float | None,
) -> list[str]:
    aimed = poses.gimbals.samples or (
        poses.attitudes.samples and poses.settings.pitch_deg is not None
    )
    if duration_s < MIN_PAIRS * PAIR_S or not (aimed and poses.positions.samples):
        return []
    start_ns = round((start_s or 0) * NS_PER_S)
    try:
        matches = [] if _hovers(poses) else _matches(excerpt, duration_s)
        logged = LoggedPairs(poses, matches, settings.ground, elevation(settings))
    except NoPoseError:  # The lens is not known, which the run reports.
        return []
    first_s, last_s = (poses.positions.stamps_ns[i] / NS_PER_S for i in (0, -1))
    anywhere = (first_s - duration_s / 2, last_s - duration_s / 2)
    correction, note = check_log(logged, anywhere if start_s is None else (-NEAR_S, NEAR_S))
    end_ns = math.inf if start_s is None else start_ns + duration_s * NS_PER_S - 1
    poses.correct(start_ns, end_ns, correction)
    return [note] if note else []


def _hovers(poses: PoseBuffer) -> bool:
    positions, attitudes = (
        np.array([value for value, _ in series.samples])
        for series in (poses.positions, poses.gimbals if poses.on_gimbal else poses.attitudes)
    )
    turns = len(attitudes) and np.ptp(attitudes, axis=0).max() > HOVER_QUATERNION
    return not turns and np.ptp(positions, axis=0).max() < HOVER_M


def _matches(excerpt: Excerpt, duration_s: float) -> list[Matches]:
    """From all of a short clip, or from excerpts spread over a long one."""
    spans, length_s = [(0.0, duration_s)], PAIR_S + 0.25
    if duration_s > MAX_EXCERPTS * length_s:
        starts_s = np.linspace(0, duration_s - length_s, MAX_EXCERPTS).tolist()
        spans = [(start_s, start_s + length_s) for start_s in starts_s]
    matches: list[Matches] = []
    for span in spans:
        with contextlib.suppress(InputError):  # The run reports damage.
            matches += video_matches(excerpt(*span))
    return matches

"""A MOTChallenge sequence as a bag."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from fire_perception.errors import InputError
from fire_perception.frame import NS_PER_S, Frame
from fire_perception.messages import (
    COMPRESSED_IMAGE,
    camera_info_topic,
    header_message,
    jpeg_message,
)
from fire_perception.mot.sequence import Sequence, is_sequence
from fire_perception.mot.truth import read_truth
from fire_perception.observation import Detections, Observation
from fire_tracking.inputs.recording import open_recording
from fire_tracking.mapping.mapper import Located
from fire_tracking.mapping.snapshot import MapSnapshot
from fire_tracking.messages.conversions import Outputs, camera_info_message, camera_pose_message
from fire_tracking.outputs.bag_writer import IMAGE_TOPIC, POSE_TOPIC, TRUTH_TOPIC, BagWriter, make
from fire_tracking.pipeline import Assessment
from fire_tracking.pose.buffer import NoPoseError, PoseState
from fire_tracking.settings import Settings
from fire_tracking.tracker.tracks import State, Tracks

# Simulated time must not start at zero, which ROS takes for "no time".
START_NS = 1000 * NS_PER_S
AS_THEY_ARE = {".jpg": "jpeg", ".jpeg": "jpeg", ".png": "png"}


def convert(settings: Settings, out: Path, first_frame: int | None = None) -> Iterator[Frame]:
    """Gives each frame as it is written. JPEG and PNG pictures go in unchanged."""
    folder = Path(settings.camera.source)
    if not is_sequence(folder):
        raise InputError(f"{folder}: not a sequence folder, with img1/ or a video, and gt/gt.txt")
    sequence, recording = Sequence(folder), open_recording(settings)
    truth = read_truth(sequence.truth, first_frame).targets if sequence.truth.exists() else None
    outputs = Outputs(make, "truth", "")
    with closing(BagWriter(out, mcap=False)) as bag:
        for frame in recording.frames:
            stamp_ns, size_wh = START_NS + frame.stamp_ns, frame.picture.size_wh
            header = header_message(make, stamp_ns, settings.camera.frame_id)
            try:
                pose = recording.poses.at(frame.stamp_ns, size_wh)
                bag.write(
                    camera_info_topic(IMAGE_TOPIC),
                    stamp_ns,
                    camera_info_message(make, header, pose.lens),
                )
                bag.write(
                    POSE_TOPIC, stamp_ns, camera_pose_message(make, stamp_ns, pose, pose.fix.origin)
                )
            except NoPoseError:
                pass
            file = sequence.images[frame.number - 1] if sequence.images else Path()
            if form := AS_THEY_ARE.get(file.suffix.lower()):
                image = make(
                    COMPRESSED_IMAGE, header=header, format=form, data=np.fromfile(file, np.uint8)
                )
            else:
                image = jpeg_message(make, header, frame.picture.bgr(size_wh))
            bag.write(IMAGE_TOPIC, stamp_ns, image)
            if truth is not None:
                (rows,) = truth.in_frames(np.array([frame.number]))
                if (rows.ids < 0).any():
                    raise InputError(f"{sequence.truth}: its boxes have no ids")
                ones, nowhere = np.ones(len(rows)), Located.nowhere(len(rows))
                tracks = Tracks(
                    rows.ids,
                    0 * rows.ids,
                    np.full(len(rows), State.ACTIVE),
                    rows.xyxy_px,
                    ones,
                    ones,
                    ones * np.nan,
                    nowhere.rays[:, :2],
                )
                observation = Observation(stamp_ns, size_wh, Detections.none())
                told = Assessment(
                    observation,
                    tracks,
                    nowhere.rays,
                    None,
                    PoseState.MISSING,
                    "",
                    nowhere,
                    MapSnapshot(),
                    frame_id=settings.camera.frame_id,
                )
                bag.write(TRUTH_TOPIC, stamp_ns, dict(outputs.due(told))["fire/tracks"]())
            yield frame

"""False alarms on video without fire, and how soon and how steadily real fire is tracked."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from fire_perception.detector.detector import Detector
from fire_perception.errors import InputError
from fire_perception.frame import NS_PER_S
from fire_perception.observation import Kind
from fire_perception.settings import CameraSettings
from fire_perception.sources.source import open_source
from fire_tracking.pipeline import Pipeline
from fire_tracking.settings import Settings
from fire_tracking.tracker.tracks import State


@dataclass
class Clip:
    """What the pipeline showed of one video. Times are from its first frame."""

    frames: int = 0
    seconds: float = 0.0
    frames_with_flame: int = 0
    # By kind, and then by track: when it was first shown, and when it would have raised an alert.
    shown_s: dict[Kind, dict[int, float]] = field(default_factory=lambda: {k: {} for k in Kind})
    alert_s: dict[Kind, dict[int, float]] = field(default_factory=lambda: {k: {} for k in Kind})


def watched(camera: CameraSettings, detector: Detector, settings: Settings) -> Clip:
    """A track alerts once it has been seen for as long and as surely as the map asks of a fire."""
    pipeline, clip, ground = Pipeline(settings), Clip(), settings.ground
    needed_s = {Kind.FIRE: ground.confirm_s, Kind.SMOKE: ground.smoke_confirm_s}
    evidence_s, start_ns = defaultdict[int, float](float), None
    for frame in open_source(camera).frames:
        tracks = pipeline.assess(detector.observe(frame)).tracks
        start_ns = frame.stamp_ns if start_ns is None else start_ns
        now_s = (frame.stamp_ns - start_ns) / NS_PER_S
        sure = (tracks.states == State.ACTIVE) & (tracks.scores >= ground.confirm_score)
        for row in np.flatnonzero(tracks.shown):
            track, kind = int(tracks.ids[row]), Kind(tracks.kinds[row])
            clip.shown_s[kind].setdefault(track, now_s)
            evidence_s[track] += (now_s - clip.seconds) * sure[row]
            if sure[row] and evidence_s[track] >= needed_s[kind]:
                clip.alert_s[kind].setdefault(track, now_s)
        clip.frames_with_flame += Kind.FIRE in tracks.kinds[tracks.shown]
        clip.frames, clip.seconds = clip.frames + 1, now_s
    if not clip.seconds:
        raise InputError(f"{camera.source}: holds fewer than two frames")
    if pipeline.tracker.second_look.trouble:
        raise InputError(pipeline.tracker.second_look.trouble)
    return clip


def false_alarms(clips: dict[str, Clip]) -> dict[str, dict[str, float]]:
    rows: dict[str, dict[str, float]] = {
        name: {"minutes": clip.seconds / 60}
        | {
            f"{word} {what}": len(times[kind])
            for kind, word in ((Kind.FIRE, "flame"), (Kind.SMOKE, "smoke"))
            for what, times in (("tracks", clip.shown_s), ("alerts", clip.alert_s))
        }
        for name, clip in clips.items()
    }
    total = {key: sum(row[key] for row in rows.values()) for key in next(iter(rows.values()))}
    hourly = {key: 60 * count / total["minutes"] for key, count in total.items()}
    return rows | {"In all": total, "An hour": hourly}


def coverage(clips: dict[str, Clip]) -> dict[str, dict[str, float]]:
    return {
        name: {
            "frames": clip.frames,
            "% with a flame track": 100 * clip.frames_with_flame / clip.frames,
            "first track, s": min(clip.shown_s[Kind.FIRE].values(), default=np.nan),
            "first alert, s": min(clip.alert_s[Kind.FIRE].values(), default=np.nan),
            "first smoke track, s": min(clip.shown_s[Kind.SMOKE].values(), default=np.nan),
        }
        for name, clip in clips.items()
    }

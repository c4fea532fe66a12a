"""Runs other people's trackers for `firetrack bench`.

A script for the peers' own environment, which has `trackers` and `ultralytics` and not FireTrack.
It reads a job as JSON from standard input, and prints its answer as the last line.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

# Without these, the peers report usage and install packages.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")

import cv2  # noqa: E402
import numpy as np  # noqa: E402

# Takes rows of box and score, the picture and the time; gives rows of id and box.
Step = Callable[[Any, Any, float], Any]


def roboflow(name: str, fps: float, knobs: dict[str, float]) -> tuple[Step, Any, str]:
    import supervision
    import trackers

    options: dict[str, Any] = {"frame_rate": fps}
    if knobs:
        options |= {
            "high_conf_det_threshold": knobs["high_score"],
            "lost_track_buffer": round(30 * knobs["lifetime_s"]),
        }
        plain = name in ("OCSORT", "ByteTrack")
        options[f"minimum_iou_threshold{'' if plain else '_first_assoc'}"] = knobs["min_iou"]
        if name != "OCSORT":
            options["track_activation_threshold"] = knobs["start_score"]
    tracker = getattr(trackers, f"{name}Tracker")(**options)
    motion = getattr(tracker, "cmc", None)

    def step(rows: Any, image: Any, time_s: float) -> Any:
        found = supervision.Detections(rows[:, :4], confidence=rows[:, 4])
        out = tracker.update(found, image if motion else None, time_s)
        return np.column_stack([out.tracker_id, out.xyxy])[out.tracker_id >= 0]

    return step, motion, "estimate"


def ultralytics(name: str, fps: float, knobs: dict[str, float]) -> tuple[Step, Any, str]:
    from ultralytics.engine.results import Boxes
    from ultralytics.trackers.track import TRACKER_MAP
    from ultralytics.utils import ROOT, YAML, IterableSimpleNamespace

    options = YAML.load(ROOT / "cfg" / "trackers" / f"{name.lower()}.yaml")
    if knobs:
        options |= {
            "track_high_thresh": knobs["high_score"],
            "new_track_thresh": knobs["start_score"],
        }
        options |= {
            "track_buffer": round(fps * knobs["lifetime_s"]),
            "match_thresh": 1 - knobs["min_iou"],
        }
    tracker = TRACKER_MAP[name.lower()](IterableSimpleNamespace(**options))

    def step(rows: Any, image: Any, _: float) -> Any:
        out = tracker.update(Boxes(np.column_stack([rows, np.zeros(len(rows))]), (1, 1)), image)
        return out[:, [4, 0, 1, 2, 3]] if len(out) else np.empty((0, 5))

    return step, getattr(tracker, "gmc", None), "apply"


def _remembered(
    estimate: Callable[..., Any], known: dict[int, Any], frame: list[int]
) -> Callable[..., Any]:
    """Each trial would measure the same camera motion, so only the first does."""

    def once(*arguments: Any) -> Any:
        if frame[0] not in known:
            known[frame[0]] = estimate(*arguments)
        return known[frame[0]]

    return once


def _frames_of(video: str) -> Iterator[Any]:
    capture = cv2.VideoCapture(video) if video else None
    while capture and (image := capture.read()[1]) is not None:
        yield image


def track(job: dict[str, Any]) -> dict[str, float]:
    """Writes OUT/SEQUENCE-TRIAL.npy: rows of frame, id and box."""
    library, name = job["peer"].split()
    taken_s, frames = 0.0, 0
    for index, sequence in enumerate(job["sequences"]):
        found, frame = np.load(sequence["detections"]), [0]
        # A sequence without pictures has its camera motion stored.
        known = {
            int(number): np.array(motion) for number, motion in sequence.get("motions", {}).items()
        }
        images = [cv2.imread(path) for path in sequence.get("images", ())]
        for trial, knobs in enumerate(job["trials"]):
            step, motion, method = globals()[library.replace("trackers", "roboflow")](
                name, sequence["fps"], knobs
            )
            if motion:
                setattr(motion, method, _remembered(getattr(motion, method), known, frame))
            rows, pictures = [], iter(images) if images else _frames_of(sequence["video"])
            for frame[0], time_s in enumerate(sequence["times_s"], 1):
                # A peer applies stored camera motion only when it is given some picture.
                image = next(pictures, np.zeros((8, 8, 3), np.uint8) if known else None)
                boxes, start_s = found[found[:, 0] == frame[0], 1:], time.perf_counter()
                out = step(boxes, image, time_s)
                taken_s, frames = taken_s + time.perf_counter() - start_s, frames + 1
                rows.append(np.column_stack([np.full(len(out), frame[0]), out]))
            np.save(Path(job["out"], f"{index}-{trial}.npy"), np.concatenate(rows))
    return {"ms": 1e3 * taken_s / frames}


def video(job: dict[str, Any]) -> dict[str, float]:
    """`ultralytics track` on a file, or on its frames in memory, after a warm-up."""
    from ultralytics import YOLO

    model, capture = YOLO(job["model"], task="detect"), cv2.VideoCapture(job["video"])
    options = {"imgsz": (384, 640), "verbose": False, "persist": True} | job["options"]
    frames = [capture.read()[1] for _ in range(job["in_memory"] or 1)]
    for _ in range(3):
        model.track(frames[0], **options)
    start_s = time.perf_counter()
    if job["in_memory"]:
        count = sum(len(model.track(frame, **options)) for frame in frames)
    else:
        count = sum(1 for _ in model.track(job["video"], stream=True, **options))
    return {"fps": count / (time.perf_counter() - start_s)}


if __name__ == "__main__":
    request = json.load(sys.stdin)
    print("\n" + json.dumps({"track": track, "video": video}[request["task"]](request)))

"""Marks tracks and flames on a picture."""

import cv2
import numpy as np

from fire_perception.boxes import Pixels
from fire_perception.frame import size_of
from fire_perception.observation import Kind, Sight
from fire_tracking.pipeline import Assessment
from fire_tracking.tracker.tracks import State

# Colours that stand out from both flame and forest.
COLOURS_BGR = {Kind.FIRE: (255, 255, 0), Kind.SMOKE: (255, 150, 200)}
MASK_BGR = (0, 255, 0)
FONT = cv2.FONT_HERSHEY_SIMPLEX


def marked_up(picture_bgr: Pixels, assessment: Assessment) -> Pixels:
    """A copy, at any size, with flame pixels outlined. A virtual box has its corners only."""
    image, observation = picture_bgr.copy(), assessment.observation
    tracks, fire_ids = assessment.tracks, assessment.located.fire_ids
    scale = np.tile(np.divide(size_of(image), observation.source_wh), 2)
    line, size = 1 + (image.shape[1] > 900), max(image.shape[1] / 2600, 0.33)
    if observation.flames and Kind.FIRE in tracks.kinds[tracks.shown]:
        outlines = cv2.findContours(
            cv2.dilate(observation.flames.over(image), None), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
        )[0]
        cv2.drawContours(image, outlines, -1, MASK_BGR, 1)
    for row in np.flatnonzero(tracks.shown):
        kind = Kind(tracks.kinds[row])
        left, top, right, bottom = (
            np.rint(tracks.xyxy_px[row] * scale + (-1, -1, 0, 0)).astype(int).tolist()
        )
        if tracks.states[row] == State.ACTIVE:
            cv2.rectangle(image, (left, top), (right, bottom), COLOURS_BGR[kind], line)
        else:
            x, y = (right - left) // 4, (bottom - top) // 4
            corners = [
                [(cx + dx, cy), (cx, cy), (cx, cy + dy)]
                for cx, dx in ((left, x), (right, -x))
                for cy, dy in ((top, y), (bottom, -y))
            ]
            cv2.polylines(image, np.array(corners, np.int32), False, COLOURS_BGR[kind], line)
        label = f"{'smoke ' * kind}{tracks.ids[row]}" + (
            f" F{fire_ids[row]}" if fire_ids[row] else ""
        )
        _write(
            image, label, (max(left, 0), max(top - 3, round(30 * size))), size, COLOURS_BGR[kind]
        )
    if observation.sight != Sight.CLEAR:
        why = observation.sight.words
        _write(image, f"CANNOT ASSESS: {why}", (8, len(image) - 10), 1.6 * size, (255, 255, 255))
    return image


def _write(
    image: Pixels, text: str, at: tuple[int, int], size: float, colour: tuple[int, ...]
) -> None:
    cv2.putText(image, text, (at[0] + 1, at[1] + 1), FONT, size, (0, 0, 0), 1, cv2.LINE_AA)
    cv2.putText(image, text, at, FONT, size, colour, 1, cv2.LINE_AA)

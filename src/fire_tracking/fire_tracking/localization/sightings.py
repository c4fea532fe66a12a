"""From boxes to rays through the flames' bases."""

from dataclasses import dataclass

import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Floats, Ints
from fire_tracking.columns import Columns
from fire_tracking.geometry.lens import unit
from fire_tracking.pose.buffer import CameraPose


@dataclass
class Sightings(Columns):
    """One row for each track: what it showed over a short time, averaged."""

    track_ids: Ints
    kinds: Ints
    cameras: Floats
    rays: Floats
    # Half the flame's width, as an angle.
    half_widths_rad: Floats
    # How long it was really seen, and when last.
    seen_s: Floats
    last_s: Floats


def base_rays(pose: CameraPose, xyxy_px: Floats) -> tuple[Floats, Floats]:
    """The ray in `map` to the middle of each flame's foot, and half its width as an angle.

    From the side that is the bottom of the box, and from above its centre. In between, the near
    half of the burning patch shows below the foot, foreshortened by the angle of view.
    """
    centre, half = boxes.centres(xyxy_px), boxes.sizes(xyxy_px) / 2
    sight = pose.lens.rays(centre)
    down = -pose.map_from_optical[2]
    steepness = np.abs(sight @ down)
    downward = unit(down[:2] * sight[:, 2:] - sight[:, :2] * down[2])
    along, across = (np.hypot(*(half * axis).T) for axis in (downward, downward[:, ::-1]))
    upright = np.minimum(2 * np.sqrt(np.maximum(1 - steepness**2, 0)), 1)
    shift_px = np.maximum(along - across * steepness, 0) * upright
    rays: Floats = pose.lens.rays(centre + downward * shift_px[:, None]) @ pose.map_from_optical.T
    if pose.fix.origin:
        rays = unit(rays * pose.fix.origin.stretch)
    return rays, across * sight[:, 2] / pose.lens.focal_px[0]


class Window:
    """Gathers the frames of a fraction of a second, which share most of their error."""

    def __init__(self) -> None:
        self.frames: list[Floats] = []

    def add(
        self,
        ids: Ints,
        kinds: Ints,
        pose: CameraPose,
        rays: Floats,
        widths: Floats,
        seen_s: Floats,
        now_s: float,
    ) -> None:
        rows = np.empty((len(ids), 11))
        rows[:, 0], rows[:, 1], rows[:, 2:5], rows[:, 5:8] = ids, kinds, pose.position, rays
        rows[:, 8], rows[:, 9], rows[:, 10] = widths, seen_s, now_s
        self.frames.append(rows)

    def close(self) -> Sightings:
        rows, self.frames = np.concatenate([np.empty((0, 11)), *self.frames]), []
        ids, group, counts = np.unique(rows[:, 0], return_inverse=True, return_counts=True)
        sums, last_s = np.zeros((len(ids), 11)), np.full(len(ids), -np.inf)
        np.add.at(sums, group, rows)
        np.maximum.at(last_s, group, rows[:, 10])
        mean = sums / counts[:, None]
        kinds = mean[:, 1].astype(int)
        return Sightings(
            ids.astype(int), kinds, mean[:, 2:5], unit(mean[:, 5:8]), mean[:, 8], sums[:, 9], last_s
        )

"""From boxes to rays through the flames' bases."""

from dataclasses import dataclass

import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Floats, Ints
from fire_tracking.columns import Columns
from fire_tracking.geometry.lens import unit
from fire_tracking.pose.buffer import CameraPose
from fire_tracking.tracker.tracks import Tracks


@dataclass
class TrackRays(Columns):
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

    @classmethod
    def none(cls) -> "TrackRays":
        ids, points, values = np.empty(0, int), np.empty((0, 3)), np.empty(0)
        return cls(ids, ids, points, points, values, values, values)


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
    rays = pose.rays(centre + downward * shift_px[:, None])
    return rays, across * sight[:, 2] / pose.lens.focal_px[0]


class Window:
    """Gathers the frames of a fraction of a second, which share most of their error."""

    def __init__(self) -> None:
        self.frames: list[TrackRays] = []

    def add(
        self,
        tracks: Tracks,
        pose: CameraPose,
        rays: Floats,
        widths: Floats,
        seen_s: Floats,
        now_s: float,
    ) -> None:
        cameras, last_s = np.broadcast_to(pose.position, rays.shape), np.full(len(rays), now_s)
        self.frames.append(
            TrackRays(tracks.ids, tracks.kinds, cameras, rays, widths, seen_s, last_s)
        )

    def close(self) -> TrackRays:
        rows, self.frames = TrackRays.none().joined(*self.frames), []
        ids, first = np.unique(rows.track_ids, return_index=True)
        own = rows.track_ids == ids[:, None]
        mean = own / own.sum(1, keepdims=True)
        return TrackRays(
            ids,
            rows.kinds[first],
            mean @ rows.cameras,
            unit(mean @ rows.rays),
            mean @ rows.half_widths_rad,
            own @ rows.seen_s,
            np.where(own, rows.last_s, -np.inf).max(1, initial=-np.inf),
        )

"""Compact things that travel, as a car or a walker does, or that hang in mid-air."""

from collections import deque

import numpy as np

from fire_perception.boxes import Flags, Floats
from fire_perception.observation import Kind
from fire_tracking.localization.sighting import Sighting
from fire_tracking.localization.track_rays import TrackRays

MEMORY = 40
# A flame that is not part of a line keeps below this speed, and a wider thing is left alone.
MAX_FIRE_M_S, MAX_RADIUS_M = 0.8, 5.0
# Even with an elevation model, a flame may be in a crown or the aircraft's altitude may be wrong.
HEIGHT_SHARE = 0.3
SIGMAS, BOX_SIGMA_M = 3.0, 0.5


class Travel:
    def __init__(self) -> None:
        # For each track, rows of: time, where its ray met the ground (3), and the camera (3).
        self._hits: dict[int, deque[Floats]] = {}

    def judge(self, sighting: Sighting, seen: TrackRays, limit_m: float) -> Flags:
        """Whether each one travels."""
        alive = set(sighting.track_ids.tolist())
        self._hits = {track: hits for track, hits in self._hits.items() if track in alive}
        ranges_m = sighting.terrain.ranges(seen.cameras.mean(0), seen.rays, limit_m)
        compact = (seen.kinds == Kind.FIRE) & (seen.half_widths_rad * ranges_m < MAX_RADIUS_M)
        points = seen.cameras + seen.rays * ranges_m[:, None]
        rows = np.column_stack([seen.last_s - seen.seen_s / 2, points, seen.cameras])
        travels = []
        for track, row in zip(seen.track_ids[compact].tolist(), rows[compact], strict=True):
            hits = self._hits.setdefault(track, deque(maxlen=MEMORY))
            hits.append(row)
            travels.append(_travels(hits, sighting.sigma_rad))
        compact[compact] = travels
        return compact


def _travels(hits: deque[Floats], sigma_rad: float) -> bool:
    """Whether no still point, at any likely height, explains how the hits move."""
    span_s, moved = hits[-1][0] - hits[0][0], hits[-1][1:3] - hits[0][1:3]
    if len(hits) < 3 or np.hypot(*moved) <= MAX_FIRE_M_S * span_s:
        return False
    times_s, points, cameras = np.split(np.array(hits), [1, 4], axis=1)
    centred_s = times_s[:, 0] - times_s.mean()
    slope = centred_s / (centred_s @ centred_s + 1e-9)
    velocity, parallax = slope @ points[:, :2], HEIGHT_SHARE * slope @ cameras[:, :2]
    # A row is a mean over some frames, and is less sure along the line of sight than across it.
    away = (points - cameras).mean(0)
    across_m, slide = BOX_SIGMA_M + sigma_rad * np.linalg.norm(away) / 2**0.5, away[:2] / away[2]
    noise = across_m**2 * (np.eye(2) + np.outer(slide, slide))
    covariance = noise * (slope @ slope) + np.outer(parallax, parallax)
    excess = velocity * max(1 - MAX_FIRE_M_S / (float(np.hypot(*velocity)) + 1e-9), 0)
    return bool(excess @ np.linalg.solve(covariance, excess) > SIGMAS**2)

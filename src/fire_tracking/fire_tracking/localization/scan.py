"""From a flame mask to points on the ground along the foot of the flames."""

from dataclasses import dataclass

import cv2
import numpy as np

from fire_perception.boxes import Flags, Floats, Ints, Pixels
from fire_perception.frame import size_of
from fire_tracking.geometry.lens import unit
from fire_tracking.geometry.points import local_means, one_per_cell
from fire_tracking.geometry.terrain import Terrain
from fire_tracking.pose.buffer import CameraPose
from fire_tracking.tracker.tracks import Tracks

SPACING_M = 1.5
# Flame pixels up to this far above a foot are taken for its flame, not for ground behind it.
FLAME_HEIGHT_M = 10.0
# A band of burning ground up to twice this wide is drawn in to its middle.
HALF_BAND_M = 2.5
NEAR_SIDE_M = 1.0
# Where flame goes on this far to both sides, it is a sheet of flame or glow, and no line.
WIDE_M = 7.0
# Ground that one pixel covers more of than this is too far, or seen too flatly, to trace.
MAX_PIXEL_M = 8.0
MAX_PIXELS, MAX_POINTS = 4000, 1500
BOX_MARGIN_PX = 3


@dataclass(frozen=True)
class Scan:
    """The feet of all the flames in one frame, in no order."""

    time_s: float
    pose: CameraPose
    points: Floats
    # The length of ground that a pixel covers at each.
    pixel_m: Floats
    # The flame tracks that are evidence, and for each point whether it is in each one's box.
    track_ids: Ints
    in_box: Flags


def scan_of(
    mask: Pixels, tracks: Tracks, pose: CameraPose, terrain: Terrain, limit_m: float, time_s: float
) -> Scan | None:
    """None if no flame meets the ground. The mask is of the whole frame, at any size."""
    found = cv2.findNonZero(mask)
    if found is None:
        return None
    step = int(np.ceil(np.sqrt(len(found) / MAX_PIXELS)))
    pixels = found.reshape(-1, 2)
    pixels = pixels[(pixels % step == 0).all(1)] + 0.5
    scale = pose.lens.size_wh[0] / mask.shape[1]
    rays, focal_px = pose.rays(pixels * scale), pose.lens.focal_px[0] / scale
    # Level ground at about the flames' height serves until the points are few.
    some = rays[:: len(rays) // 8 + 1]
    drops_m = -terrain.ranges(pose.position, some, limit_m) * some[:, 2]
    if np.isnan(drops_m).all():
        return None
    drop_m = float(np.nanmedian(drops_m))
    near = rays[:, 2] < -np.sqrt(drop_m / (focal_px * MAX_PIXEL_M))
    pixels, offsets = pixels[near], rays[near] * drop_m / -rays[near, 2:]
    at, above = (pose.lens.pixels((offsets + (0, 0, up)) @ pose.map_from_optical) for up in (0, 1))
    up_px_per_m = (above - at) / scale
    feet = _feet(mask, pixels, up_px_per_m, focal_px / np.linalg.norm(offsets, axis=1), step)
    if not feet.any():
        return None
    pixels, offsets, up_px_per_m = pixels[feet], offsets[feet], up_px_per_m[feet]
    # The lower edge is the near side of the burning ground, not its middle.
    share = NEAR_SIDE_M / np.maximum(np.linalg.norm(offsets[:, :2], axis=1, keepdims=True), drop_m)
    inside = _burns(mask, pixels + up_px_per_m * share * drop_m, outside=False)
    offsets[:, :2] *= 1 + share * inside[:, None]
    rows = one_per_cell(offsets, SPACING_M / 2)
    pixels, offsets = pixels[rows], local_means(offsets[rows], offsets[rows], HALF_BAND_M)
    rows = one_per_cell(offsets, SPACING_M)
    rows = rows[:: len(rows) // MAX_POINTS + 1]
    rays = unit(offsets[rows])
    ranges_m = terrain.ranges(pose.position, rays, limit_m)
    hit = np.isfinite(ranges_m)
    if not hit.any():
        return None
    pixels, rays, ranges_m = pixels[rows[hit], None], rays[hit], ranges_m[hit]
    xyxy = tracks.xyxy_px / scale + np.array([-1, -1, 1, 1]) * BOX_MARGIN_PX
    return Scan(
        time_s,
        pose,
        pose.position + rays * ranges_m[:, None],
        ranges_m / focal_px / -rays[:, 2],
        tracks.ids,
        ((pixels > xyxy[:, :2]) & (pixels < xyxy[:, 2:])).all(2),
    )


def _feet(mask: Pixels, pixels: Floats, up_px_per_m: Floats, px_per_m: Floats, step: int) -> Flags:
    """The mask's lower edge, and pixels with more flame above them than any flame is tall.

    The second kind keeps a line that runs away from the camera, or is seen from above.
    """

    def burns(offsets_px: Floats, outside: bool) -> Flags:
        return _burns(mask, pixels + offsets_px, outside)

    # Flame a little lower down is the same flame, beyond a flicker or a branch.
    below = [-unit(up_px_per_m) * step, -up_px_per_m * 1.5, -up_px_per_m * 3]
    lowest = ~burns(below[0], outside=True)
    for offsets_px in below[1:]:
        lowest &= ~burns(offsets_px - unit(up_px_per_m) * step, outside=False)
    shares = (0.25, 0.5, 0.75, 1.0)
    deep = [burns(up_px_per_m * FLAME_HEIGHT_M * share, outside=False) for share in shares]
    aside = up_px_per_m[:, ::-1] * (-1, 1)
    wide = [
        burns(unit(aside) * px_per_m[:, None] * side, outside=False) for side in (-WIDE_M, WIDE_M)
    ]
    return lowest | (np.all(deep, axis=0) & ~np.all(wide, axis=0))


def _burns(mask: Pixels, points_px: Floats, outside: bool) -> Flags:
    (x, y), (width, height) = np.floor(points_px).astype(int).T, size_of(mask)
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    return np.where(inside, mask[y * inside, x * inside] > 0, outside)

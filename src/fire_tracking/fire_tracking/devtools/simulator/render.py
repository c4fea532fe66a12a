"""Draws the world from a camera pose, and boxes the parts of flames that show."""

from dataclasses import dataclass

import cv2
import numpy as np

from fire_perception import boxes
from fire_perception.boxes import Floats, Ints, Pixels
from fire_tracking.devtools.simulator.blaze import Blaze, Flames
from fire_tracking.devtools.simulator.land import CROWN_HEIGHTS_M, PIXEL_M, Land, fractal
from fire_tracking.pose.buffer import CameraPose

# Terrain and smoke are worked out on a grid this coarse, and enlarged.
GRID_WH = (80, 45)
FAR_M = 1500.0
PUFFS, PUFF_S, RISE_M_S = 14, 0.8, 2.2
# A flame is labelled where this much of its light gets through, if that is this many pixels.
VISIBLE, MIN_PIXELS = 0.3, 6
HEAT = (0.0, 0.2, 0.45, 0.75, 1.1, 1.5)
HEAT_BGR = (
    (20, 35, 120),
    (22, 70, 215),
    (30, 120, 250),
    (55, 175, 255),
    (120, 225, 255),
    (200, 248, 255),
)
_HEAT_COLOURS = np.column_stack(
    [np.interp(np.arange(256) / 160, HEAT, c) for c in np.transpose(HEAT_BGR)]
)


@dataclass(frozen=True)
class Shot:
    image_bgr: Pixels
    ids: Ints
    xyxy_px: Floats


@dataclass(frozen=True)
class Cones:
    """Flames as the camera sees them: from an elliptical foot to a tip."""

    feet_px: Floats
    tips_px: Floats
    # Half the foot's width and height.
    halves_px: Floats

    @property
    def xyxy_px(self) -> Floats:
        low, high = self.feet_px - self.halves_px, self.feet_px + self.halves_px
        return np.hstack([np.minimum(low, self.tips_px), np.maximum(high, self.tips_px)])


def cones(land: Land, blaze: Blaze, flames: Flames, pose: CameraPose) -> Cones:
    feet = land.on_ground(flames.east_north)
    tips = feet + flames.heights_m[:, None] * np.append(blaze.wind_m_s / 12, 1)
    optical = pose.to_optical(feet)
    half_px = flames.radii_m * pose.lens.focal_px[0] / np.maximum(optical[:, 2], 1)
    steepness = (pose.position[2] - feet[:, 2]) / np.linalg.norm(optical, axis=1)
    halves = np.column_stack([half_px, half_px * np.clip(steepness, 0.3, 1)])
    return Cones(pose.lens.pixels(optical), pose.lens.pixels(pose.to_optical(tips)), halves)


def as_labelled(ids: Ints, xyxy_px: Floats, nominal_px: Floats) -> tuple[Ints, Floats]:
    """Flames that run together get one box, under the older id."""
    area = boxes.areas(nominal_px)
    together = boxes.intersections(nominal_px, nominal_px) > 0.3 * np.minimum(area[:, None], area)
    xyxy_px, kept = xyxy_px.copy(), np.ones(len(ids), bool)
    for row in reversed(range(1, len(ids))):
        if together[row, :row].any():
            older = int(together[row, :row].argmax())
            pair = xyxy_px[[older, row]]
            xyxy_px[older], kept[row] = [*pair[:, :2].min(0), *pair[:, 2:].max(0)], False
    return ids[kept], xyxy_px[kept]


class Renderer:
    def __init__(self, land: Land, blaze: Blaze, burning: bool) -> None:
        self.land, self.blaze, self.burning = land, blaze, burning
        rng = np.random.default_rng([land.seed, 7])
        self.turbulence = fractal(rng, 256, (16, 32, 64))
        self.smoke_bgr, self.smokiness = (
            rng.uniform(150, 205) * np.array([1.04, 1, 0.97]),
            rng.uniform(0.3, 0.8),
        )
        self.cover, self.scorched_s = land.cover.copy(), -np.inf

    def shot(self, pose: CameraPose, time_s: float) -> Shot:
        size_wh, flames = pose.lens.size_wh, self.blaze.flames(time_s)
        flames = flames[np.full(len(flames), self.burning)]
        self._scorch(time_s)
        ground, lean, ranges_m = ground_seen(self.land, pose)
        ground_px, lean_px = ground / PIXEL_M, lean / PIXEL_M
        image = _sampled(self.cover, ground_px, size_wh)
        seen = cones(self.land, self.blaze, flames, pose)
        drawn = [self._draw_flame(image, seen, row, time_s) for row in range(len(flames))]
        clear = np.ones(image.shape[:2], np.float32)
        for layer, height_m in zip(self.land.crowns, CROWN_HEIGHTS_M, strict=True):
            slice_ = _sampled(layer, ground_px + lean_px * height_m, size_wh)
            opacity = slice_[..., 3] / np.float32(255)
            image = cv2.blendLinear(
                image, cv2.cvtColor(slice_, cv2.COLOR_BGRA2BGR), 1 - opacity, opacity
            )
            clear *= 1 - opacity
        through = self._through_smoke(pose, flames, time_s, ground_px, ranges_m)
        smoke = cv2.rectangle(np.empty_like(image), (0, 0), size_wh, self.smoke_bgr.tolist(), -1)
        image = cv2.blendLinear(image, smoke, through, 1 - through)
        clear *= through

        rows, visible = [], []
        for row, patch in enumerate(drawn):
            if patch and (shows := patch[1] * clear[patch[0]] > VISIBLE).sum() >= MIN_PIXELS:
                left, top, width, height = cv2.boundingRect(shows.astype(np.uint8))
                rows.append(row)
                visible.append([left + patch[0][1].start, top + patch[0][0].start, width, height])
        xyxy_px = boxes.from_ltwh(np.array(visible, float).reshape(-1, 4))
        return Shot(image, *as_labelled(flames.ids[rows], xyxy_px, seen.xyxy_px[rows]))

    def _scorch(self, time_s: float) -> None:
        if time_s - self.scorched_s < 1:
            return
        self.scorched_s, side = time_s, len(self.cover)
        # Texture pixel 0 is the middle of the fire, so work on a copy that is centred on it.
        burnt = np.zeros((side // 2,) * 2, np.uint8)
        edge = np.array(self.blaze.outline(time_s).exterior.coords) / PIXEL_M + side // 4
        cv2.fillPoly(burnt, [edge.astype(np.int32)], (255,))
        for x, y in (self.blaze.spots / PIXEL_M + side // 4).astype(int).tolist():
            cv2.circle(burnt, (x, y), 13, (255,), -1)
        ragged = cv2.blur(burnt, (13, 13)) / 255 * (1 + 0.25 * np.tile(self.turbulence, (2, 2)))
        shade = 1 - 0.62 * np.clip(ragged * 1.6 - 0.3, 0, 1)
        middle = np.ix_(*[np.arange(-side // 4, side // 4) % side] * 2)
        self.cover[middle] = self.land.cover[middle] * shade[..., None]

    def _draw_flame(
        self, image: Pixels, seen: Cones, row: int, time_s: float
    ) -> tuple[tuple[slice, slice], Floats] | None:
        foot, half = seen.feet_px[row], seen.halves_px[row]
        bounds = seen.xyxy_px[row] + np.array([-1, -1, 1, 1]) * (0.6 * half[0] + 2)
        left, top, right, bottom = boxes.clipped(bounds, image.shape[1::-1]).astype(int)
        if right <= left or bottom <= top:
            return None
        x, y = (
            (np.arange(left, right) + 0.5 - foot[0]) / half[0],
            (np.arange(top, bottom) + 0.5 - foot[1]) / half[1],
        )
        y, axis = y[:, None], (seen.tips_px[row] - foot) / half
        up = np.clip((x * axis[0] + y * axis[1]) / (axis @ axis + 1e-6), 0, 1)
        core = 1 - 0.8 * up - np.hypot(x - up * axis[0], y - up * axis[1])
        u, v = (
            (x * 11 + 37 * row).astype(int) % 256,
            (y * 5 + 55 * time_s + 91 * row).astype(int) % 256,
        )
        heat = (core + self.turbulence[v, u] * (0.17 + 0.1 * up)) * 1.3
        opacity = np.clip(heat * 4 + 0.5, 0, 1)
        colour = _HEAT_COLOURS[np.clip(heat * 160, 0, 255).astype(int)]
        region = slice(top, bottom), slice(left, right)
        lit = image[region] + np.clip(core + 0.6, 0, 1)[..., None] * (5, 25, 70)
        image[region] = np.clip(lit + (colour - lit) * opacity[..., None], 0, 255)
        return region, opacity

    def _through_smoke(
        self, pose: CameraPose, flames: Flames, time_s: float, ground_px: Floats, ranges_m: Floats
    ) -> Floats:
        """The share of the light that gets through the plumes and the haze."""
        flames = flames[self.blaze.smoking[flames.ids - 1]]
        ages_s = (np.arange(PUFFS) + time_s / PUFF_S % 1) * PUFF_S
        births = (time_s - ages_s) + flames.ids[:, None] * 1.7
        sway = np.stack([np.sin(births * 1.1), np.cos(births * 0.7), 0 * births], axis=-1) * 0.5
        drift = (np.append(self.blaze.wind_m_s, RISE_M_S) + sway) * ages_s[:, None]
        feet = self.land.on_ground(flames.east_north) + flames.heights_m[:, None] * (0, 0, 0.8)
        optical = pose.to_optical(feet[:, None] + drift).reshape(-1, 3)
        scale = GRID_WH[0] / pose.lens.size_wh[0]
        radii = (
            np.tile(1.2 + 0.55 * ages_s, len(flames))
            * pose.lens.focal_px[0]
            * scale
            / np.maximum(optical[:, 2], 5)
        )
        life = np.minimum(ages_s / 1.5, 1) * (1 - ages_s / (PUFFS * PUFF_S))
        mass = (life * (1 + 0.8 * np.sin(births * 0.9)) * self.smokiness * 0.4).ravel()
        centres = pose.lens.pixels(optical) * scale - 0.5
        gx, gy = (
            np.exp(
                -np.minimum(((np.arange(cells) - centres[:, axis, None]) / radii[:, None]) ** 2, 30)
            )
            for axis, cells in enumerate(GRID_WH)
        )
        depth = cv2.resize((gy.T @ (gx * mass[:, None])).astype(np.float32), pose.lens.size_wh)
        wisps = _sampled(
            self.turbulence,
            (ground_px - self.blaze.wind_m_s * time_s / PIXEL_M) / 4,
            pose.lens.size_wh,
        )
        haze = cv2.resize((ranges_m / 2500).astype(np.float32), pose.lens.size_wh)
        return cv2.exp(-depth * np.maximum(1 + np.float32(0.3) * wisps, 0) - haze)


def ground_seen(land: Land, pose: CameraPose) -> tuple[Floats, Floats, Floats]:
    """For a grid over the image: east and north, their shift for a metre's height, and the
    range.
    """
    steps = [
        (np.arange(cells) + 0.5) * side / cells
        for cells, side in zip(GRID_WH, pose.lens.size_wh, strict=True)
    ]
    rays = pose.rays(np.stack(np.meshgrid(*steps), axis=-1).reshape(-1, 2))
    sinking = np.maximum(-rays[:, 2], 0.05)
    ranges_m = np.zeros(len(rays))
    for _ in range(9):
        points = pose.position + rays * ranges_m[:, None]
        step_m = (points[:, 2] - land.heights(points[:, :2])) / np.maximum(sinking, 0.45)
        ranges_m = np.minimum(ranges_m + step_m, FAR_M)
    shape = (GRID_WH[1], GRID_WH[0], -1)
    ground = pose.position[:2] + rays[:, :2] * ranges_m[:, None]
    lean = -rays[:, :2] / sinking[:, None]
    return ground.reshape(shape), lean.reshape(shape), ranges_m.reshape(shape[:2])


def enlarged(coarse: Floats, size_wh: tuple[int, int]) -> Floats:
    # Extended by a cell, so that the enlargement is right out to the image's edge.
    padded = np.pad(coarse, ((1, 1), (1, 1), (0, 0)), "reflect", reflect_type="odd")
    x, y = (round(side / cells) for side, cells in zip(size_wh, GRID_WH, strict=True))
    points = cv2.resize(padded.astype(np.float32), (size_wh[0] + 2 * x, size_wh[1] + 2 * y))
    return points[y:-y, x:-x]


def _sampled(texture: np.ndarray, coarse_px: Floats, size_wh: tuple[int, int]) -> np.ndarray:
    points = enlarged(coarse_px, size_wh)
    points = points - np.floor(points / len(texture)) * len(texture)  # remap wraps slowly.
    return cv2.remap(texture, points, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)

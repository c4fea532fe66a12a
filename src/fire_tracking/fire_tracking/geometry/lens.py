"""Between pixels and directions in the optical frame."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np

from fire_perception.boxes import Flags, Floats
from fire_perception.errors import InputError
from fire_perception.frame import Size

COEFFICIENTS = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
# A 35 mm frame's diagonal, and the width of a 4:3 sensor with that diagonal.
DIAGONAL_35MM, WIDTH_35MM = 43.27, 34.6
# Sensors are 3:2 at the widest. A wider picture is a crop, which keeps the sensor's width.
MAX_SENSOR_ASPECT = 1.55
# OpenCV's default of five steps leaves the corners of a wide lens many pixels out.
UNDISTORT_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-6)
# OpenCV 5 merged the two.
_undistort_points = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)


@dataclass(frozen=True)
class Lens:
    """Pixel coordinates count from the image's corner, as boxes do."""

    size_wh: Size
    focal_px: tuple[float, float]
    centre_px: tuple[float, float]
    distortion: tuple[float, ...] = ()
    fisheye: bool = False
    # The lens of the same picture after rectification, if the calibration gives it.
    rectified: "Lens | None" = field(default=None, compare=False)

    @classmethod
    def from_hfov(cls, hfov_deg: float, size_wh: Size, pixel_aspect: float = 1.0) -> "Lens":
        """`pixel_aspect` is a pixel's width over its height."""
        focal_px = size_wh[0] / 2 / math.tan(math.radians(hfov_deg) / 2)
        return cls(size_wh, (focal_px, focal_px * pixel_aspect), (size_wh[0] / 2, size_wh[1] / 2))

    @classmethod
    def from_focal_35mm(cls, focal_mm: float, size_wh: Size, pixel_aspect: float = 1.0) -> "Lens":
        width = size_wh[0] * pixel_aspect
        short, long = sorted((width, size_wh[1]))
        cropped = long > MAX_SENSOR_ASPECT * short
        px_per_mm = long / WIDTH_35MM if cropped else math.hypot(short, long) / DIAGONAL_35MM
        hfov_deg = 2 * math.degrees(math.atan(width / 2 / (focal_mm * px_per_mm)))
        return cls.from_hfov(hfov_deg, size_wh, pixel_aspect)

    @classmethod
    def from_calibration(
        cls, size_wh: Size, k: Floats, model: str, d: Floats, p: Floats | None = None
    ) -> "Lens":
        """From ROS's terms, where (0, 0) is the middle of the first pixel."""
        k, d = np.ravel(k), np.ravel(d)
        if len(k) != 9 or not np.isfinite([*k, *d]).all() or min(*size_wh, k[0], k[4]) <= 0:
            raise InputError("the camera is not calibrated: its size or focal length is missing")
        if d.any() and len(d) not in COEFFICIENTS.get(model, ()):
            raise InputError(f"distortion model {model!r} with {len(d)} coefficients is not known")
        fisheye = model == "equidistant"
        distortion = tuple(d.tolist()) if d.any() or fisheye else ()
        rectified = cls(size_wh, (k[0], k[4]), (k[2] + 0.5, k[5] + 0.5))
        raw = replace(rectified, distortion=distortion, fisheye=fisheye)
        if p is not None and len(p) == 12 and np.isfinite(p).all() and min(p[0], p[5]) > 0:
            rectified = cls(size_wh, (p[0], p[5]), (p[2] + 0.5, p[6] + 0.5))
        return replace(raw, rectified=rectified)

    def for_image(self, size_wh: Size, zoom: float = 1.0, pixel_aspect: float = 1.0) -> "Lens":
        """The same lens for a resized copy of the picture, or zoomed in."""
        if size_wh == self.size_wh and zoom == 1:
            return self
        x, y = size_wh[0] / self.size_wh[0], size_wh[1] / self.size_wh[1]
        if min(abs(x / y - 1), abs(x * pixel_aspect / y - 1)) > 0.03:
            sizes = "{}x{}, and the picture is {}x{}".format(*self.size_wh, *size_wh)
            raise InputError(f"the calibration is for {sizes}, which is no resized copy of that")
        focal_px = (self.focal_px[0] * x * zoom, self.focal_px[1] * y * zoom)
        centre_px = (self.centre_px[0] * x, self.centre_px[1] * y)
        return Lens(size_wh, focal_px, centre_px, self.distortion, self.fisheye)

    def turned(self) -> "Lens":
        """The lens of the picture turned clockwise by a quarter."""
        (width, height), (x, y), d = self.size_wh, self.centre_px, self.distortion
        if d and not self.fisheye:
            d = (*d[:2], d[3], -d[2], *d[4:])
        return Lens((height, width), self.focal_px[::-1], (height - y, x), d, self.fisheye)

    def rays(self, points_px: Floats) -> Floats:
        """Unit vectors."""
        flat = (points_px - self.centre_px) / self.focal_px
        if self.distortion and len(flat):
            given = flat[:, None], np.eye(3), np.array(self.distortion)
            if self.fisheye:
                flat = cv2.fisheye.undistortPoints(*given)[:, 0]
            else:
                flat = _undistort_points(*given, R=None, P=None, criteria=UNDISTORT_CRITERIA)[:, 0]
        return unit(np.column_stack([flat, np.ones(len(flat))]))

    def pixels(self, optical: Floats) -> Floats:
        """Where points in front of the camera appear, before distortion."""
        depth = np.maximum(optical[..., 2:], 1e-6)
        return optical[..., :2] / depth * self.focal_px + self.centre_px

    @cached_property
    def _edges_px(self) -> Floats:
        """The middle of the left, top, right and bottom edges, with distortion undone."""
        width, height = self.size_wh
        edges = np.array(
            [[0, height / 2], [width / 2, 0], [width, height / 2], [width / 2, height]]
        )
        return self.pixels(self.rays(edges))

    def sees(self, optical: Floats) -> Flags:
        left, top, right, bottom = self._edges_px
        point = self.pixels(optical)
        within = (point >= (left[0], top[1])) & (point <= (right[0], bottom[1]))
        return within.all(-1) & (optical[..., 2] > 0)


def unit(vectors: Floats) -> Floats:
    return vectors / np.sqrt(np.sum(vectors * vectors, axis=-1, keepdims=True) + 1e-18)


def camera_matrix(lens: Lens) -> list[float]:
    """As ROS has it, row by row, with (0, 0) in the middle of the first pixel."""
    (fx, fy), (cx, cy) = lens.focal_px, lens.centre_px
    return [float(value) for value in (fx, 0, cx - 0.5, 0, fy, cy - 0.5, 0, 0, 1)]

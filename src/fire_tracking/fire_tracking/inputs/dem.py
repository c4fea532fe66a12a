"""GeoTIFF elevation models, read a window at a time."""

import re
import warnings
from pathlib import Path

import numpy as np
import rasterio
from pyproj import CRS, Transformer
from rasterio.windows import Window
from scipy.ndimage import map_coordinates

from fire_perception.boxes import Floats
from fire_perception.errors import InputError

# The survey foot is two millionths longer, which is 2 cm on the highest mountain.
FOOT_M = 0.3048
UNIT_TAGS = ("unit", "units", "unittype", "vertical_unit", "vertical_units", "z_units")
# A finer model is thinned as it is read.
MAX_WINDOW_PX = 512
LOWEST_M, HIGHEST_M = -500, 9000


class Dem:
    def __init__(self, path: Path, geoid_m: float | None = None) -> None:
        path.stat()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                # Only GeoTIFF: other formats can point at the network.
                self.file = rasterio.open(path.resolve(), driver="GTiff")
        except rasterio.RasterioIOError:
            raise InputError(f"{path}: not a GeoTIFF") from None
        if not self.file.crs:
            raise InputError(f"{path}: has no coordinate system")
        if self.file.count > 2:
            raise InputError(f"{path}: has {self.file.count} bands; it is a picture, not heights")
        crs = CRS(self.file.crs.to_wkt(version="WKT2_2019"))
        self.to_file = Transformer.from_crs("EPSG:4326", crs, always_xy=True)
        self.metres, self.geoid_m = self._unit_m(path, crs), 0.0
        if any("ellipsoid" in axis.name.lower() for axis in crs.axis_info):
            if geoid_m is None:
                raise InputError(f"{path}: its heights are above the ellipsoid; set pose.geoid_m")
            self.geoid_m = geoid_m

    def _unit_m(self, path: Path, crs: CRS) -> float:
        """The band's own unit comes first, then the vertical axis's, then any tag's."""
        tags = {**self.file.tags(), **self.file.tags(1)}
        names = [
            self.file.units[0],
            *(axis.unit_name for axis in crs.axis_info[2:]),
            *(value for tag, value in tags.items() if tag.lower() in UNIT_TAGS),
        ]
        for name in (name.lower() for name in names if name):
            if re.search("f(oo|ee)?t", name):
                return FOOT_M
            if re.fullmatch("m|met(er|re)s?", name):
                return 1.0
        if "foot" in crs.axis_info[0].unit_name.lower():
            raise InputError(
                f"{path}: its grid is in feet, and its heights have no unit; "
                "state it with `gdal_edit -units ft FILE`, or `-units m`"
            )
        return 1.0

    def nearest_lonlat(self, lonlat_deg: Floats) -> Floats:
        """The point of the model's area that is nearest to each."""
        left, bottom, right, top = self.file.bounds
        x, y = self._in_file(lonlat_deg)
        x, y = np.clip(x, *sorted((left, right))), np.clip(y, *sorted((bottom, top)))
        return np.column_stack(self.to_file.transform(x.tolist(), y.tolist(), direction="INVERSE"))

    def _in_file(self, lonlat_deg: Floats) -> tuple[Floats, Floats]:
        x, y = map(np.asarray, self.to_file.transform(*lonlat_deg.T.tolist()))
        if self.file.crs.is_geographic:  # It may run past the date line.
            middle = (self.file.bounds.left + self.file.bounds.right) / 2
            x = middle + (x - middle + 180) % 360 - 180
        return x, y

    def __call__(self, lonlat_deg: Floats) -> Floats:
        """Heights at points that lie close together; NaN outside the model and in its holes."""
        x, y = self._in_file(lonlat_deg)
        to_pixels = np.array(~self.file.transform).reshape(3, 3)[:2]
        pixels = to_pixels @ np.nan_to_num(np.stack([x, y, np.ones_like(x)]), posinf=1e12)
        size = np.array([[self.file.width], [self.file.height]])
        inside = ((pixels >= 0) & (pixels <= size)).all(0)
        heights = np.full(len(x), np.nan)
        if inside.any():
            pixels = pixels[:, inside]
            low = np.maximum(np.floor(pixels.min(1, keepdims=True)) - 1, 0)
            span = np.minimum(np.ceil(pixels.max(1, keepdims=True)) + 1, size) - low
            shape = np.minimum(span, MAX_WINDOW_PX)
            grid = self._read(Window(*low[:, 0], *span[:, 0]), tuple(shape[::-1, 0].astype(int)))
            heights[inside] = map_coordinates(
                grid, ((pixels - low) * shape / span - 0.5)[::-1], order=1, mode="nearest"
            )
        return heights

    def _read(self, window: Window, shape: tuple[int, ...]) -> Floats:
        try:
            raw = (
                self.file.read(1, window=window, out_shape=shape, masked=True)
                .astype(float)
                .filled(np.nan)
            )
        except rasterio.RasterioIOError:
            raise InputError(f"{self.file.name}: part of it is damaged or cut off") from None
        grid = (raw * self.file.scales[0] + self.file.offsets[0]) * self.metres - self.geoid_m
        # Many files mark holes with -9999 or -32768 and do not say so.
        return np.where((grid > LOWEST_M) & (grid < HIGHEST_M), grid, np.nan)

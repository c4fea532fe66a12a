"""GeoTIFF elevation models, read a window at a time."""

import warnings
from pathlib import Path

import numpy as np
import rasterio
from pyproj import Transformer
from rasterio.windows import Window
from scipy.ndimage import map_coordinates

from fire_perception.boxes import Floats
from fire_perception.errors import InputError

FEET = {"ft": 0.3048, "foot": 0.3048, "feet": 0.3048, "us survey foot": 1200 / 3937}
# A finer model is thinned as it is read.
MAX_WINDOW_PX = 512
LOWEST_M, HIGHEST_M = -500, 9000


class Dem:
    def __init__(self, path: Path) -> None:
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
        self.to_file = Transformer.from_crs("EPSG:4326", self.file.crs.to_wkt(), always_xy=True)
        self.metres = FEET.get((self.file.units[0] or "").lower(), 1.0)

    def __call__(self, lonlat_deg: Floats) -> Floats:
        """Heights at points that lie close together; NaN outside the model and in its holes."""
        x, y = map(np.asarray, self.to_file.transform(*lonlat_deg.T.tolist()))
        if self.file.crs.is_geographic:  # It may run past the date line.
            x = self.file.bounds.left + (x - self.file.bounds.left) % 360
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
        grid = (raw * self.file.scales[0] + self.file.offsets[0]) * self.metres
        # Many files mark holes with -9999 or -32768 and do not say so.
        return np.where((grid > LOWEST_M) & (grid < HIGHEST_M), grid, np.nan)

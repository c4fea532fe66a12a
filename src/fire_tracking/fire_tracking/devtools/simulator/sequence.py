"""A simulated flight as a sequence folder."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
import rasterio
import shapely

from fire_perception.boxes import Floats
from fire_perception.errors import InputError
from fire_perception.frame import size_of
from fire_perception.mot.sequence import TRUTH
from fire_tracking.devtools.simulator.flight import ORIGIN, Flight, Telemetry
from fire_tracking.devtools.simulator.render import Shot
from fire_tracking.geometry.frames import compass_deg
from fire_tracking.inputs.calibration import write_calibration
from fire_tracking.outputs.map_files import Feature, as_geojson
from fire_tracking.outputs.results import mot_rows

TRUTH_FILE = "truth.geojson"
DEM_PX, DEM_STEP_DEG = 400, 4e-5
LOG_HEADER = (
    "time(s),latitude,longitude,height_above_takeoff(m),altitude_amsl(m),gimbal_heading,"
    "gimbal_pitch,gimbal_roll"
)


def write_shots(folder: Path, shots: Iterable[Shot], times_s: Floats, fps: float) -> Iterator[None]:
    """Pictures and truth, yielding after each frame. seqinfo.ini comes last, and marks it whole."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder}: is not empty; choose another --out")
    for inner in ("img1", "gt"):
        (folder / inner).mkdir(parents=True)
    np.savetxt(folder / "times.txt", times_s, "%.6f")
    with (folder / TRUTH).open("w") as truth:
        for number, shot in enumerate(shots, 1):
            jpeg = cv2.imencode(".jpg", shot.image_bgr, [cv2.IMWRITE_JPEG_QUALITY, 92])[1]
            jpeg.tofile(folder / "img1" / f"{number:06}.jpg")
            rows = mot_rows(number, shot.ids, shot.xyxy_px, np.ones(len(shot.ids)))
            truth.write(rows.replace(",1.000,", ",1,"))
            yield
    width, height = size_of(shot.image_bgr)
    (folder / "seqinfo.ini").write_text(
        f"[Sequence]\nimDir=img1\nimExt=.jpg\nframeRate={fps:g}\n"
        f"seqLength={len(times_s)}\nimWidth={width}\nimHeight={height}\n"
    )


def write_flight(flight: Flight, folder: Path) -> Iterator[None]:
    yield from write_shots(folder, flight.shots(), flight.times_s, flight.settings.fps)
    np.savetxt(folder / "cmc.txt", _camera_motion(flight), ["%d"] + ["%.6f"] * 6, ",")
    write_calibration(folder / "camera.yaml", flight.lens)
    _write_log(folder / "telemetry.csv", flight.telemetry())
    _write_log(folder / "gt" / "poses.csv", flight.telemetry(noisy=False))
    write_dem(folder / "dem.tif", flight)
    write_truth(folder, flight, float(flight.times_s[-1]))


def write_truth(folder: Path, flight: Flight, end_s: float, path: bool = True) -> None:
    """Without the `path` if guidance chose another."""
    *fires, flown = _truth(flight, end_s)
    (folder / TRUTH_FILE).write_text(as_geojson([*fires, flown] if path else fires))


def write_dem(path: Path, flight: Flight) -> None:
    steps = (np.arange(DEM_PX) + 0.5 - DEM_PX / 2) * DEM_STEP_DEG
    lonlat = np.stack(
        np.meshgrid(ORIGIN.longitude_deg + steps, ORIGIN.latitude_deg - steps), axis=-1
    )
    west, north = lonlat[0, 0] + np.array([-1, 1]) * DEM_STEP_DEG / 2
    place = rasterio.Affine(DEM_STEP_DEG, 0, west, 0, -DEM_STEP_DEG, north)
    with rasterio.open(
        path, "w", "GTiff", DEM_PX, DEM_PX, 1, "EPSG:4326", place, "float32"
    ) as file:
        file.write(flight.elevation(lonlat).astype(np.float32), 1)


def _write_log(path: Path, log: Telemetry) -> None:
    lonlat, up_m = ORIGIN.to_lonlat(log.positions), log.positions[:, 2]
    rows = np.column_stack(
        [log.times_s, lonlat[:, ::-1], up_m, up_m + ORIGIN.to_amsl(0), log.angles_deg]
    )
    np.savetxt(
        path, rows, ["%.3f", "%.8f", "%.8f"] + ["%.3f"] * 5, ",", header=LOG_HEADER, comments=""
    )


def _camera_motion(flight: Flight) -> np.ndarray:
    """The affine map that best carries the ground about the fire from each frame to the next."""
    ground = flight.land.on_ground(np.mgrid[-50:51:25, -50:51:25].reshape(2, -1).T.astype(float))
    seen = [
        flight.lens.pixels(flight.pose_at(time_s).to_optical(ground)) for time_s in flight.times_s
    ]
    fits = (
        np.linalg.lstsq(np.column_stack([before, np.ones(len(before))]), after, rcond=None)[
            0
        ].T.ravel()
        for before, after in zip([seen[0], *seen], seen, strict=False)
    )
    return np.array([[number, *fit] for number, fit in enumerate(fits, 1)])


def _truth(flight: Flight, end_s: float) -> list[Feature]:
    """A point for each fire, the front's outline every five seconds and at the end, and the
    path.
    """
    blaze = flight.blaze

    def on_earth(shape: shapely.Geometry) -> shapely.Geometry:
        return shapely.transform(shape, lambda world: ORIGIN.to_lonlat(flight.to_map(world)))

    spread = {"spread_m_s": blaze.rate_m_s, "spread_heading_deg": compass_deg(*blaze.way)}
    features = [
        Feature(on_earth(blaze.outline(end_s).centroid), {"kind": "fire", "id": 1, **spread})
    ]
    for number, spot in enumerate(blaze.spots, 2):
        features.append(
            Feature(on_earth(shapely.Point(spot)), {"kind": "fire", "id": number, "spread_m_s": 0})
        )
    for time_s in (*np.arange(0, end_s, 5).tolist(), end_s):
        features.append(
            Feature(
                on_earth(blaze.outline(time_s)), {"kind": "outline", "fire_id": 1, "time_s": time_s}
            )
        )
    path = shapely.LineString(
        [flight.truth_at(time_s)[0][:2] for time_s in np.linspace(0, end_s, 100)]
    )
    features *= flight.settings.burning
    return [*features, Feature(on_earth(path), {"kind": "flight_path"})]

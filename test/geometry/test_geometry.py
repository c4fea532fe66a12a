"""Cases worked out by hand, which share no code with the simulator."""

import math

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from fire_tracking.geometry import frames
from fire_tracking.geometry.frames import Origin
from fire_tracking.geometry.lens import Lens
from fire_tracking.geometry.terrain import Level, relief_at
from fire_tracking.inputs.calibration import read_calibration
from fire_tracking.inputs.dem import Dem
from fire_tracking.localization.track_rays import base_rays
from fire_tracking.pose.buffer import Fix, LoggedLens, NoPoseError, PoseBuffer, PoseState
from fire_tracking.pose.settings import PoseSettings
from helpers import metres_between, ns, shared

SIZE = (1000, 1000)


def buffer(live=False, **settings):
    """With a field of view of 90°, the picture's edge is 45° from its middle."""
    return PoseBuffer(PoseSettings(**{"hfov_deg": 90, "pitch_deg": -90} | settings), live)


def fly(poses, time_s, position, heading=0, fix=None):
    poses.positions.add(ns(time_s), np.array(position, float), fix)
    poses.attitudes.add(ns(time_s), frames.attitude_from_angles(heading, 0, 0))


def hit(pose, pixel, terrain=None):
    rays, _ = base_rays(pose, np.array([pixel * 2], float))
    return pose.position + rays[0] * (terrain or Level(0, 1)).ranges(pose.position, rays, 3000)[0]


def why_not(poses, time_s):
    with pytest.raises(NoPoseError) as refusal:
        poses.at(ns(time_s), SIZE)
    return refusal.value.state


@pytest.mark.parametrize(
    ("heading", "mount", "pixel", "east_north"),
    [
        (0, {}, (500, 500), (0, 0)),
        (0, {}, (500, 0), (0, 100)),
        (0, {}, (1000, 500), (100, 0)),
        (90, {}, (500, 0), (100, 0)),
        (90, {}, (1000, 500), (0, -100)),
        (0, {"pitch_deg": -45}, (500, 500), (0, 100)),
        (0, {"pitch_deg": -45}, (500, 1000), (0, 0)),
        (0, {"pitch_deg": -45}, (1000, 500), (141.42, 100)),
        (-135, {"pitch_deg": -45}, (500, 500), (-70.71, -70.71)),
        (0, {"pitch_deg": -45, "yaw_deg": 90}, (500, 500), (100, 0)),
        (0, {"pitch_deg": 0, "roll_deg": 90}, (1000, 500), (0, 100)),
    ],
)
def test_a_pixel_lands_where_it_should(heading, mount, pixel, east_north):
    poses = buffer(**mount)
    fly(poses, 0, (0, 0, 100), heading)
    assert hit(poses.at(0, SIZE), pixel) == pytest.approx((*east_north, 0), abs=0.01)


@pytest.mark.parametrize("pixel", [(500, 500), (500, 100)])
def test_a_ray_at_or_above_the_horizon_gives_no_position(pixel):
    poses = buffer(pitch_deg=0)
    fly(poses, 0, (0, 0, 100))
    assert np.isnan(hit(poses.at(0, SIZE), pixel)).all()


@pytest.mark.parametrize(("pitch", "foot_px"), [(0, (500, 530)), (-90, (500, 500))])
def test_the_foot_is_the_bottom_from_the_side_and_the_middle_from_above(pitch, foot_px):
    poses = buffer(pitch_deg=pitch)
    fly(poses, 0, (0, 0, 100))
    pose = poses.at(0, SIZE)
    rays, _ = base_rays(pose, np.array([[490.0, 470, 510, 530]]))
    assert pose.lens.pixels(rays @ pose.map_from_optical)[0] == pytest.approx(foot_px, abs=0.1)


@pytest.mark.parametrize(
    ("latitude", "longitude"), [(0, 0), (61, 25), (-34, -58), (-17, 179.9999), (52, -179.9999)]
)
@pytest.mark.parametrize("heading", [0, 90, 225])
def test_a_hundred_metres_are_a_hundred_metres_anywhere_on_earth(latitude, longitude, heading):
    poses, origin = buffer(pitch_deg=-45), Origin(latitude, longitude)
    fly(poses, 0, (0, 0, 100), heading, Fix(origin))
    expected = Geod(ellps="WGS84").fwd(longitude, latitude, heading, 100)
    assert metres_between(origin.to_lonlat(hit(poses.at(0, SIZE), (500, 500))), expected) < 0.02


def test_the_projection_is_px4s_sphere():
    assert Origin(47, 8).to_lonlat(np.array([0, 6_371_000 * math.radians(1)])) == pytest.approx(
        (8, 48), abs=1e-9
    )


@given(st.floats(-85, 85), st.floats(-180, 180), st.floats(-2e4, 2e4), st.floats(-2e4, 2e4))
def test_the_projection_goes_there_and_back(latitude, longitude, east, north):
    origin = Origin(latitude, longitude)
    assert origin.to_map(origin.to_lonlat(np.array([east, north]))) == pytest.approx(
        (east, north), abs=1e-3
    )


def test_px4_attitudes_convert_both_the_world_and_the_body():
    half = math.sqrt(0.5)
    north, east, nose_up = (
        frames.matrix_of(frames.attitude_from_px4(q))
        for q in ((1, 0, 0, 0), (half, 0, 0, half), (half, 0, half, 0))
    )
    assert pytest.approx(np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])) == north.T
    assert east == pytest.approx(np.eye(3))
    assert nose_up[:, 0] == pytest.approx((0, 0, 1))


def test_a_heading_through_180_degrees_goes_the_short_way():
    poses = buffer(pitch_deg=-45)
    fly(poses, 0, (0, 0, 100), 179)
    fly(poses, 0.1, (0, 0, 100), -179)
    assert hit(poses.at(ns(0.05), SIZE), (500, 500)) == pytest.approx((0, -100, 0), abs=0.01)


@pytest.mark.parametrize(("delay_s", "east_m"), [(0, 11.5), (0.15, 10)])
def test_the_camera_delay_selects_the_pose_at_exposure(delay_s, east_m):
    poses = buffer(camera_delay_s=delay_s)
    for step in range(20):
        fly(poses, step / 10, (step, 0, 100))
    assert poses.at(ns(1.15), SIZE).position[0] == pytest.approx(east_m)


def test_poses_that_cannot_be_trusted_are_refused_with_the_reason():
    poses, now_s = buffer(live=True), 1.8e9
    assert why_not(poses, now_s) == PoseState.MISSING
    fly(poses, now_s, (0, 0, 100))
    fly(poses, now_s + 0.1, (9, 0, 100), fix=Fix(resets=1))
    assert [why_not(poses, t) for t in (1, now_s + 1, now_s + 0.05)] == [
        PoseState.CLOCK_MISMATCH,
        PoseState.STALE,
        PoseState.RESET,
    ]


@pytest.mark.parametrize("step_s", [-2, 2])
def test_nothing_is_interpolated_across_a_step_in_time(step_s):
    poses = buffer(live=True)
    for n in range(10):
        fly(poses, 100 + n / 10 + step_s * (n >= 5), (n, 0, 100))
    assert why_not(poses, 100.45 + step_s / 2) == PoseState.STALE
    assert poses.at(ns(100.75 + step_s), SIZE).position[0] == pytest.approx(7.5)


def test_the_direction_and_the_lens_are_never_guessed():
    for missing in ("pitch_deg", "hfov_deg"):
        poses = buffer(live=True, **{missing: None})
        fly(poses, 0, (0, 0, 100))
        assert why_not(poses, 0) == PoseState.NO_CAMERA_MODEL


def test_zoom_is_followed_frame_by_frame():
    poses = buffer()
    for time_s, zoom in ((0, 1), (1, 4)):
        fly(poses, time_s, (0, 0, 100))
        poses.logged_lenses.append((ns(time_s), LoggedLens(zoom)))
    assert [hit(poses.at(ns(t), SIZE), (1000, 500))[0] for t in (0.5, 1)] == pytest.approx(
        [100, 25]
    )


def test_distortion_is_undone():
    # x = 0.5 with k1 = -0.2 appears at 0.5 * (1 - 0.2 * 0.25) = 0.475.
    lens = Lens.from_calibration(
        SIZE, [500, 0, 499.5, 0, 500, 499.5, 0, 0, 1], "plumb_bob", [-0.2, 0, 0, 0, 0]
    )
    for scale in (1, 2):
        (ray,) = lens.for_image((1000 * scale,) * 2).rays(np.array([[737.5, 500]]) * scale)
        assert ray[0] / ray[2] == pytest.approx(0.5, abs=1e-4)


def test_a_calibration_for_another_shape_of_picture_is_refused():
    poses = PoseBuffer(PoseSettings(pitch_deg=-90), False, Lens.from_hfov(70, (1920, 1080)))
    fly(poses, 0, (0, 0, 100))
    assert why_not(poses, 0) == PoseState.NO_CAMERA_MODEL


@pytest.mark.parametrize(
    ("name", "size_wh", "focal_px", "terms"),
    [("bebop1.yaml", (640, 368), 396.18, 5), ("calib8.ini", (640, 480), 369.34, 8)],
)
def test_real_calibration_files(name, size_wh, focal_px, terms):
    lens = read_calibration(shared(f"files/calibration/{name}"))
    assert (lens.size_wh, round(lens.focal_px[0], 2), len(lens.distortion)) == (
        size_wh,
        focal_px,
        terms,
    )
    assert all(
        read_calibration(path).focal_px[0] > 0 for path in shared("files/calibration").iterdir()
    )


def write_dem(path, heights, west=9.99, north=0.01, step=1e-4, **options):
    place = rasterio.Affine(step, 0, west, 0, -step, north)
    with rasterio.open(
        path, "w", "GTiff", *heights.shape[::-1], 1, "EPSG:4326", place, heights.dtype, **options
    ) as file:
        file.write(heights, 1)
    return Dem(path)


def looking_north(dem, origin, height_m):
    poses = buffer(pitch_deg=-45)
    fly(poses, 0, (0, 0, height_m), fix=Fix(origin))
    return hit(poses.at(0, SIZE), (500, 500), relief_at(dem, origin, 1))


def test_a_slope_a_hole_and_the_edge_of_the_model(tmp_path):
    # Ground at 500 m that rises northward by one in four: a 45° ray from 100 m meets it at 80 m.
    north_m = (0.01 - (np.arange(200) + 0.5) * 1e-4) * 110_574
    heights = np.tile(500 + north_m[:, None] / 4, (1, 200)).astype(np.float32)
    origin = Origin(0, 10, 500)
    assert looking_north(write_dem(tmp_path / "a.tif", heights), origin, 100) == pytest.approx(
        (0, 80.45, 20), abs=0.1
    )
    assert np.isnan(looking_north(Dem(tmp_path / "a.tif"), Origin(0.0097, 10, 760), 100)).all()
    heights[90:96] = -9999
    for nodata in (-9999, None):
        assert np.isnan(
            looking_north(write_dem(tmp_path / "b.tif", heights, nodata=nodata), origin, 100)
        ).all()


def test_heights_above_take_off_are_anchored_to_the_terrain_there(tmp_path):
    dem = write_dem(tmp_path / "a.tif", np.full((200, 200), 500, np.int16))
    assert looking_north(dem, Origin(0, 10, 560, on_ground=True), 100)[1] == pytest.approx(
        100.6, abs=0.1
    )


def test_a_model_that_spans_the_date_line(tmp_path):
    dem = write_dem(tmp_path / "a.tif", np.full((200, 200), 7, np.int16), west=179.99)
    assert dem(np.array([[179.995, 0], [-179.995, 0]])) == pytest.approx([7, 7])


@pytest.mark.parametrize("name", ["zion_srtm_wgs84.tif", "mongon_utm17s.tif"])
def test_straight_down_onto_a_real_model_gives_its_own_cell(name):
    from rasterio.warp import transform

    with rasterio.open(path := shared(f"files/dem/{name}")) as file:
        (longitude,), (latitude,) = transform(
            file.crs, "EPSG:4326", *zip(file.xy(50, 60), strict=True)
        )
        height_m = float(file.read(1)[50, 60])
    relief = relief_at(Dem(path), Origin(latitude, longitude, 0), 1)
    assert relief.ranges(np.array([0, 0, 3000.0]), np.array([[0, 0, -1.0]]), 3000)[
        0
    ] == pytest.approx(3000 - height_m, abs=0.05)


def test_a_large_model_is_read_only_where_rays_go(tmp_path, monkeypatch):
    place = rasterio.Affine(1e-5, 0, 9.95, 0, -1e-5, 0.05)
    rasterio.open(
        tmp_path / "a.tif",
        "w",
        "GTiff",
        10_000,
        10_000,
        1,
        "EPSG:4326",
        place,
        "int16",
        tiled=True,
        sparse_ok=True,
    ).close()
    dem, windows = Dem(tmp_path / "a.tif"), []
    read = dem._read
    monkeypatch.setattr(
        dem, "_read", lambda window, shape: windows.append(window) or read(window, shape)
    )
    assert looking_north(dem, Origin(0, 10, 0), 100)[1] == pytest.approx(100.6, abs=0.1)
    assert 0 < sum(window.width * window.height for window in windows) < 500_000

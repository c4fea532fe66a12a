"""Each maker's tags give the same ray."""

import cv2
import numpy as np
import pytest
from made_up import dji, on_ground, opened, photograph, pose_of

from fire_tracking.pose.buffer import NoPoseError

HEIGHT = 'Camera:AboveGroundAltitude="400/4"'
MAKERS = {
    "dji": ("DJI", dji()),
    "autel": ("Autel Robotics", dji("drone")),
    "pix4d": ("Autel Robotics", f'{HEIGHT} Camera:Yaw="90" Camera:Pitch="45" Camera:Roll="0"'),
    "autel lite": ("Autel", f'{HEIGHT} Camera:Yaw="90" Camera:Pitch="-45" Camera:Roll="0"'),
    "parrot": (
        "Parrot",
        f"{HEIGHT}><drone-parrot:CameraYawDegree>90</drone-parrot:CameraYawDegree>"
        "<drone-parrot:CameraPitchDegree>-45</drone-parrot:CameraPitchDegree>",
    ),
    "skydio": (
        "Skydio",
        '><drone-skydio:VehicleOrientationNED drone-skydio:Pitch="3" drone-skydio:Yaw="10"/>'
        '<drone-skydio:CameraOrientationNED rdf:parseType="Resource">'
        "<drone-skydio:Pitch>-45</drone-skydio:Pitch><drone-skydio:Yaw>90</drone-skydio:Yaw>"
        "</drone-skydio:CameraOrientationNED>",
    ),
    "flipped": ("DJI", dji(GimbalYawDegree=-90, GimbalPitchDegree=-135, GimbalRollDegree=180)),
    "no gimbal heading": ("DJI", dji(GimbalYawDegree=0, FlightYawDegree=90)),
}
# 24 mm on an 800-pixel diagonal is 443.7 pixels, so this pixel is 0.5 to the right of the axis.
RIGHT_PX, RIGHT_M = (320 + 221.9, 240), (100, -70.7)


@pytest.mark.parametrize("maker", MAKERS)
def test_every_makers_angles(tmp_path, maker):
    path = photograph(tmp_path / "a.jpg", MAKERS[maker][1], make=MAKERS[maker][0])
    pose = pose_of(opened(path, "pose.takeoff_amsl_m=600"))
    assert on_ground(pose, RIGHT_PX) == pytest.approx(RIGHT_M, abs=0.1)


def test_zeros_are_not_angles(tmp_path):
    zeros = dji(GimbalYawDegree=0, GimbalPitchDegree=0, FlightYawDegree=90)
    path = photograph(tmp_path / "a.jpg", zeros)
    assert on_ground(pose_of(opened(path, "pose.pitch_deg=-45"))) == pytest.approx(
        (100, 0), abs=0.1
    )
    with pytest.raises(NoPoseError, match="pitch_deg"):
        pose_of(opened(path))


def test_a_photograph_without_angles_takes_none_from_its_neighbours(tmp_path):
    for second, xmp in enumerate((dji(), 'drone-dji:RelativeAltitude="100"', dji())):
        photograph(tmp_path / f"{second}.jpg", xmp, taken=f"2026:07:01 10:00:0{second}")
    recording = opened(tmp_path)
    assert on_ground(pose_of(recording, 2)) == pytest.approx((100, 0), abs=0.1)
    with pytest.raises(NoPoseError, match="direction"):
        pose_of(recording, 1)


@pytest.mark.parametrize(("focal", "zoom"), [(48, 1), (24, 2), (48, 2)])
def test_digital_zoom_counts_once(tmp_path, focal, zoom):
    path = photograph(tmp_path / "a.jpg", dji(), focal=focal, zoom=zoom)
    assert pose_of(opened(path)).lens.focal_px[0] == pytest.approx(887.4, abs=0.1)


@pytest.mark.parametrize(
    ("size_wh", "focal_px"), [((480, 640), 443.7), ((640, 360), 443.9), ((600, 400), 400.0)]
)
def test_a_nominal_focal_length_fits_each_shape_of_picture(tmp_path, size_wh, focal_px):
    pose = pose_of(opened(photograph(tmp_path / "a.jpg", dji(), size_wh)), 0, size_wh)
    assert pose.lens.focal_px == pytest.approx((focal_px, focal_px), abs=0.1)


DISTORTION = (-0.267, 0.112, 0.003, -0.002, -0.033)
DEWARP = dict(
    DewarpData=" 2020-01-01;4400,4300,-40,230," + ",".join(map(str, DISTORTION)),
    CalibratedOpticalCenterX=3200,
    CalibratedOpticalCenterY=2400,
    GimbalPitchDegree=-90,
    GimbalYawDegree=0.001,
    GimbalRollDegree=0,
)


@pytest.mark.parametrize("orientation", [1, 6, 3, 8])
def test_dewarp_data_holds_into_the_corners_however_the_picture_is_turned(tmp_path, orientation):
    k = np.array([[440, 0, 316], [0, 430, 263], [0, 0, 1.0]])
    ray, still = np.array([[0.85, -0.65, 1]]), np.zeros(3)
    (x, y), size_wh = (
        cv2.projectPoints(ray, still, still, k, np.array(DISTORTION))[0][0, 0],
        (640, 480),
    )
    for _ in range([1, 6, 3, 8].index(orientation)):
        x, y, size_wh = size_wh[1] - y, x, size_wh[::-1]
    path = photograph(tmp_path / "a.jpg", dji(**DEWARP), orientation=orientation)
    assert on_ground(pose_of(opened(path), 0, size_wh), (x, y)) == pytest.approx((85, 65), abs=0.05)


def test_dewarp_data_gives_way_to_the_user_and_to_a_picture_already_dewarped(tmp_path):
    told = pose_of(opened(photograph(tmp_path / "a.jpg", dji(**DEWARP)), "pose.hfov_deg=90"))
    flat = pose_of(opened(photograph(tmp_path / "b.jpg", dji(**DEWARP, DewarpFlag=1))))
    assert (told.lens.focal_px[0], told.lens.distortion) == (pytest.approx(320), ())
    assert flat.lens.distortion == ()


@pytest.mark.parametrize(("status", "above_m"), [("Normal", 70.7), ("TooFar", np.nan)])
def test_laser_range_and_rtk_accuracy(tmp_path, status, above_m):
    tags = dji(LRFStatus=status, LRFTargetDistance=100, RtkFlag=16, RtkStdLon=4, RtkStdLat=2)
    fix = pose_of(opened(photograph(tmp_path / "a.jpg", tags), "pose.hfov_deg=70")).fix
    assert (fix.above_ground_m, fix.sigma_m) == pytest.approx((above_m, 4), abs=0.1, nan_ok=True)

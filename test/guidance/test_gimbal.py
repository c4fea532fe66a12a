"""Gimbals as PX4 1.17 reports and obeys them."""

import math
from types import SimpleNamespace as Message

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fire_tracking.devtools.simulator.flight import ORIGIN
from fire_tracking.devtools.simulator.gimbal import Gimbal
from fire_tracking.guidance.gimbal import TAKEN, UNANSWERED, GimbalControl
from fire_tracking.inputs.telemetry.ulog import fill_from_ulog
from fire_tracking.pose import px4
from fire_tracking.pose.buffer import NoPoseError, PoseBuffer
from fire_tracking.pose.settings import PoseSettings
from helpers import shared

LEVEL, LOCKED = px4.ROLL_LOCK | px4.PITCH_LOCK, px4.ROLL_LOCK | px4.PITCH_LOCK | px4.YAW_LOCK
US, STATION = (1, px4.ONBOARD_COMPUTER), (255, 190)


def turned(yaw_deg, pitch_deg=0, roll_deg=0):
    """FRD to NED."""
    return Rotation.from_euler("ZYX", [yaw_deg, pitch_deg, roll_deg], degrees=True)


class Flight:
    """A tilted aircraft that turns at 30 degrees a second."""

    def __init__(self):
        self.poses = PoseBuffer(PoseSettings(hfov_deg=70, gimbal=True), live=True)
        self.reader = px4.Px4Poses(self.poses)

    def body_deg(self, time_s):
        return 90 + 30 * time_s, -10, 6

    def fly(self, time_s, report=None, **fields):
        stamp = {"timestamp": round(1e6 * (10 + time_s))}
        self.poses.positions.add(1000 * stamp["timestamp"], np.zeros(3))
        body = np.roll(turned(*self.body_deg(time_s)).as_quat(), 1)
        self.reader.vehicle_attitude(Message(q=body, quat_reset_counter=0, **stamp))
        if report is not None:
            self.reader.gimbal_device_attitude_status(
                Message(
                    q=np.roll(report.as_quat(), 1), failure_flags=0, delta_yaw=0.0, **stamp | fields
                )
            )

    def error_deg(self, time_s, camera):
        east, north, up = self.poses.at(round(1e9 * (10 + time_s)), (16, 9)).map_from_optical[:, 2]
        return math.degrees(math.acos(min(camera.apply([1, 0, 0]) @ [north, east, -up], 1)))


def levelled_by_px4(pitch_deg):
    """PX4 takes the aircraft's angles from the wanted ones, for joints of yaw, roll and pitch."""

    def attitudes(yaw, pitch, roll):
        joints = Rotation.from_euler("ZXY", [20, -roll, pitch_deg - pitch], degrees=True)
        return turned(20, pitch_deg - pitch, -roll), turned(yaw, pitch, roll) * joints

    return attitudes


# By kind: whether it reports for itself, its flags, and, from the aircraft's yaw, pitch and roll,
# what it reports and where the camera then looks.
KINDS = {
    "from north": (True, LOCKED | 64, lambda *_: (turned(40, -50), turned(40, -50))),
    "locked, frame unstated": (True, LOCKED, lambda *_: (turned(40, -50), turned(40, -50))),
    "following": (True, LEVEL | 32, lambda y, *_: (turned(20, -50), turned(y + 20, -50))),
    "locked, from the nose": (
        True,
        LOCKED | 32,
        lambda y, *_: (turned(40 - y, -50), turned(40, -50)),
    ),
    "servo, MNT_DO_STAB=0": (False, LOCKED, lambda y, *_: (turned(20, -50), turned(y + 20, -50))),
    "servo, MNT_DO_STAB=1": (False, LEVEL, levelled_by_px4(-50)),
    "servo, MNT_DO_STAB=2": (False, LOCKED, lambda y, *_: (turned(40 - y, -50), turned(40, -50))),
}


@pytest.mark.parametrize("rate_hz", [2, 4, 20])
@pytest.mark.parametrize("kind", KINDS)
def test_every_frame_has_the_cameras_direction(kind, rate_hz):
    (mavlink, flags, attitudes), flight = KINDS[kind], Flight()
    for step in range(40):
        time_s = step / 20
        report, camera = attitudes(*flight.body_deg(time_s))
        due = step % (20 // rate_hz) == 0
        flight.fly(
            time_s, report if due else None, device_flags=flags, received_from_mavlink=mavlink
        )
        if time_s >= 0.5:
            assert flight.error_deg(time_s, camera) < 0.5


def test_a_servo_gimbal_is_read_at_its_stop_straight_down():
    flight = Flight()
    for time_s, pitch_deg in ((0, -50), (0.05, -100)):
        report, camera = levelled_by_px4(pitch_deg)(*flight.body_deg(time_s))
        flight.fly(time_s, report, device_flags=LEVEL, received_from_mavlink=False)
    assert flight.error_deg(0.05, camera) < 0.1


def test_a_gimbal_that_stops_reporting_gives_no_pose():
    flight = Flight()
    flight.fly(0, turned(0, -50), device_flags=LEVEL)
    flight.fly(1)
    with pytest.raises(NoPoseError, match="gimbal attitude"):
        flight.error_deg(1, turned(0))


def test_a_log_without_the_gimbal_says_how_to_log_it():
    poses = PoseBuffer(PoseSettings(gimbal=True), live=False)
    (note,) = fill_from_ulog(poses, shared("files/ulog/sample_px4_events.ulg"), 0)
    assert "logger_topics.txt" in note


class Link:
    """Guidance's gimbal control and the simulated gimbal, on an aircraft that heads east."""

    def __init__(self, answers=True):
        self.control, self.gimbal, self.answers = GimbalControl(), Gimbal(0), answers
        self.now_s, self.sent = 0.0, []
        self.control.request()

    def send(self, sender, command, parameters):
        result = self.gimbal.command(command, sender, [*parameters, *[0] * (7 - len(parameters))])
        if self.answers:
            self.control.vehicle_command_ack(
                Message(command=command, result=result, target_component=sender[1])
            )

    def run(self, seconds, aim_deg=(-45, 20)):
        for _ in range(round(seconds / 0.05)):
            self.now_s += 0.05
            for command in self.control.commands(aim_deg, 1, self.now_s):
                self.sent.append(command)
                self.send(US, *command)
            self.gimbal.step(np.array([0, -100, 100.0]), math.pi / 2, 0.05)
        return self.gimbal.angles_deg


def test_it_is_commanded_from_the_nose_and_seldom_while_the_aim_is_steady():
    link = Link()
    assert link.run(5) == pytest.approx((20, -45), abs=0.1)
    assert (link.gimbal.yaw_locked, len(link.sent), link.control.lost_because) == (False, 6, "")


def test_it_yields_to_a_region_of_interest_until_it_is_asked_again():
    link = Link()
    link.run(1)
    link.send(STATION, px4.SET_ROI_LOCATION, [0] * 4 + [39.25, -120.75, ORIGIN.amsl_m])
    assert link.run(5) == pytest.approx((-90, -45), abs=0.3)
    assert (link.control.lost_because, link.gimbal.owner) == (TAKEN, (0, 0))
    link.control.request()
    assert link.run(5) == pytest.approx((20, -45), abs=0.1)


def test_it_yields_to_a_new_owner():
    link = Link()
    link.run(1)
    link.send(STATION, px4.GIMBAL_CONFIGURE, STATION)
    link.run(1.1)
    before = len(link.sent)
    link.run(3)
    assert (link.control.lost_because, link.gimbal.owner, len(link.sent)) == (
        TAKEN,
        STATION,
        before,
    )


def test_it_takes_nothing_before_it_has_an_aim():
    link = Link()
    link.run(5, None)
    assert (link.sent, link.control.lost_because) == ([], "")


def test_commands_that_px4_does_not_answer_are_reported():
    link = Link(answers=False)
    link.run(4)
    assert link.control.lost_because == UNANSWERED

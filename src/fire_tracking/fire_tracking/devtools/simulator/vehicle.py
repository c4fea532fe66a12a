"""A simple multicopter with a gimbal, which obeys PX4's offboard and gimbal rules. It is no
autopilot.
"""

import math
from typing import Any

import numpy as np

from fire_perception.boxes import Floats
from fire_tracking.devtools.simulator.gimbal import Gimbal
from fire_tracking.geometry.frames import wrapped
from fire_tracking.pose import px4

HOLD = 4
# PX4's COM_OF_LOSS_T.
OFFBOARD_LOSS_S = 1.0
POSITION_GAIN, VELOCITY_GAIN, MAX_ACCELERATION = 1.0, 3.0, 5.0
TURN_RAD_S = 1.0


class Vehicle:
    """In the simulated world: east, north and up."""

    def __init__(self, position: Floats, camera_deg: Floats) -> None:
        self.position, self.velocity = position.copy(), np.zeros(3)
        self.heading_rad = math.radians(camera_deg[0])
        # The active flight mode, and the one that the pilot last chose.
        self.nav_state = self.user_intention = HOLD
        self.gimbal = Gimbal(camera_deg[1])
        self.heartbeat_age_s = math.inf
        self._hold()

    @property
    def camera_deg(self) -> Floats:
        """Heading, pitch and roll."""
        yaw_deg, pitch_deg = self.gimbal.angles_deg
        return np.array([math.degrees(self.heading_rad) + yaw_deg, pitch_deg, 0])

    def heartbeat(self) -> None:
        self.heartbeat_age_s = 0.0

    def setpoint(self, position: Floats, velocity: Floats, heading_rad: float) -> None:
        """Obeyed in any mode, as by PX4, where it would fight the pilot."""
        self.wanted = position, np.nan_to_num(velocity), heading_rad

    def switch(self, nav_state: int) -> None:
        """The pilot's switch. Offboard is refused without a heartbeat."""
        if nav_state != px4.OFFBOARD or self.heartbeat_age_s < OFFBOARD_LOSS_S:
            self.nav_state = self.user_intention = nav_state
            self._hold()

    def status(self) -> dict[str, Any]:
        """The fields of VehicleStatus."""
        return {
            "arming_state": px4.ARMED,
            "nav_state": self.nav_state,
            "nav_state_user_intention": self.user_intention,
            "failsafe": self.nav_state != self.user_intention,
        }

    def step(self, dt_s: float) -> None:
        self.heartbeat_age_s += dt_s
        # The failsafe leaves the pilot's choice as it was, and ends when a heartbeat comes back.
        lost = self.user_intention == px4.OFFBOARD and self.heartbeat_age_s > OFFBOARD_LOSS_S
        if (nav_state := HOLD if lost else self.user_intention) != self.nav_state:
            self.nav_state = nav_state
            self._hold()
        position, velocity, heading_rad = self.wanted
        push = VELOCITY_GAIN * (
            velocity + POSITION_GAIN * (position - self.position) - self.velocity
        )
        self.velocity = self.velocity + np.clip(push, -MAX_ACCELERATION, MAX_ACCELERATION) * dt_s
        self.position = self.position + self.velocity * dt_s
        turn_rad = np.clip(
            wrapped(heading_rad - self.heading_rad), -TURN_RAD_S * dt_s, TURN_RAD_S * dt_s
        )
        self.heading_rad = wrapped(self.heading_rad + float(turn_rad))
        self.gimbal.step(self.position, self.heading_rad, dt_s)

    def _hold(self) -> None:
        self.wanted = self.position + self.velocity, np.zeros(3), self.heading_rad

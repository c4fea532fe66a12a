"""PX4's gimbal manager with a servo gimbal that levels itself (MNT_DO_STAB=2)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fire_perception.boxes import Floats
from fire_tracking.devtools.simulator.flight import ORIGIN, Flight
from fire_tracking.geometry import frames
from fire_tracking.guidance.gimbal import aim_deg
from fire_tracking.pose import px4

GAIN_PER_S, SLEW_DEG_S = 4.0, 60.0


class Gimbal:
    def __init__(self, pitch_deg: float) -> None:
        self.owner, self.yaw_locked = (0, 0), False
        # Yaw from the nose and pitch, and where they are told to go. A locked yaw is from north.
        self.angles_deg, self._wanted_deg = np.array([0, pitch_deg]), np.array([0, pitch_deg])
        self._region_of_interest: Floats | None = None

    def command(self, command: int, sender: tuple[int, int], parameters: Sequence[float]) -> int:
        first, second, _, _, fifth, sixth, seventh = parameters
        if command == px4.GIMBAL_CONFIGURE:
            if first >= 0:
                self.owner = (int(first), int(second))
            elif sender == self.owner:
                self.owner = (0, 0)
        elif command == px4.SET_ROI_LOCATION:  # From anyone, and the owner stays.
            in_map = np.append(ORIGIN.to_map(np.array([sixth, fifth])), seventh - ORIGIN.to_amsl(0))
            self._region_of_interest, self.yaw_locked = Flight.to_world(in_map), True
        elif command == px4.GIMBAL_PITCH_YAW and sender == self.owner:
            self._wanted_deg, self._region_of_interest = np.array([second, first]), None
            self.yaw_locked = bool(int(fifth) & px4.YAW_LOCK)
        else:
            return px4.DENIED
        return px4.ACCEPTED

    def step(self, position: Floats, heading_rad: float, dt_s: float) -> None:
        if self._region_of_interest is not None:
            self._wanted_deg = np.array(aim_deg(self._region_of_interest - position))
        wanted_deg = self._wanted_deg - (math.degrees(heading_rad) if self.yaw_locked else 0, 0)
        off_deg = (wanted_deg - self.angles_deg + 180) % 360 - 180
        self.angles_deg = (
            self.angles_deg + np.clip(GAIN_PER_S * off_deg, -SLEW_DEG_S, SLEW_DEG_S) * dt_s
        )

    def status(self, shake_deg: Floats) -> dict[str, Any]:
        """The fields of GimbalDeviceAttitudeStatus. The yaw is from the nose even when locked."""
        attitude = frames.attitude_from_angles(*np.append(self.angles_deg, 0) + shake_deg)
        return {
            "q": frames.attitude_to_px4(attitude).astype(np.float32),
            "device_flags": px4.ROLL_LOCK | px4.PITCH_LOCK | px4.YAW_LOCK * self.yaw_locked,
            "delta_yaw": 0.0,
            "received_from_mavlink": False,
        }

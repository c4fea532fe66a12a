"""A gimbal that does not report for itself. PX4 reports the angles that it commands."""

import math

from scipy.spatial.transform import Rotation

from fire_perception.boxes import Floats
from fire_tracking.pose.buffer import GimbalFrame

# Far above rounding, and reached by one report at a roll of 0.1 degrees.
LEVELLING_RAD2 = 1e-6
# A cosine of the pitch under which yaw and roll cannot be told apart.
VERTICAL = 1e-3


class ServoGimbal:
    """Either it levels itself, or PX4 does (MNT_DO_STAB=1) and its angles are then from the tilted
    body. The only sign of that is a roll that cancels the aircraft's.
    """

    def __init__(self) -> None:
        # Grows while the roll cancels the aircraft's, and falls while it does not.
        self._levelling = 0.0

    def attitude(self, reported: Rotation, body: Floats) -> tuple[Rotation, GimbalFrame]:
        matrix, body_roll_rad = reported.as_matrix(), math.atan2(body[2, 1], body[2, 2])
        cos_pitch = math.hypot(matrix[2, 1], matrix[2, 2])
        cancelling = -math.sin(body_roll_rad) * cos_pitch
        self._levelling += cancelling * (matrix[2, 1] - cancelling / 2)
        if self._levelling <= LEVELLING_RAD2:
            return reported, GimbalFrame.HEADING
        # PX4 packs the servos' angles as yaw, pitch, roll, but the joints go yaw, roll, pitch.
        roll_rad = math.atan2(*matrix[2, 1:]) if cos_pitch > VERTICAL else -body_roll_rad
        rest = (reported * Rotation.from_rotvec([-roll_rad, 0, 0])).as_matrix()
        yaw_rad, pitch_rad = (
            math.atan2(-rest[0, 1], rest[1, 1]),
            math.atan2(-rest[2, 0], rest[2, 2]),
        )
        return Rotation.from_euler("ZXY", [yaw_rad, roll_rad, pitch_rad]), GimbalFrame.BODY

"""Commands for PX4's gimbal manager. Whoever else steers the gimbal gets it."""

import math
from typing import Any

from fire_perception.boxes import Floats
from fire_tracking.geometry import frames
from fire_tracking.pose import px4

# A command's id and its first parameters.
Command = tuple[int, tuple[float, ...]]

LEAVE, RELEASE = -1.0, -3.0
# A command that crosses the operator's region of interest would undo it, so few are sent: one when
# the aim has moved, and otherwise one now and then, whose denial shows a change of owner.
MIN_PERIOD_S, MAX_PERIOD_S, AIM_STEP_DEG = 0.2, 1.0, 1.0
ANSWER_S = 3.0
TAKEN = "the operator took the gimbal"
UNANSWERED = "PX4 does not answer gimbal commands; set MNT_MODE_IN to 0 or 4"


def aim_deg(offset: Floats) -> tuple[float, float]:
    """The compass heading and the pitch of a line of sight in `map`."""
    east, north, up = offset
    return frames.compass_deg(east, north), math.degrees(math.atan2(up, math.hypot(east, north)))


class GimbalControl:
    def __init__(self) -> None:
        # Why it has let go, until it is asked again.
        self.lost_because = ""
        self._wanted = self._owned = False
        self._sent_deg, self._sent_s = (math.inf, math.inf), -math.inf
        self._unanswered_since_s = math.inf

    def request(self) -> None:
        """It takes the gimbal once, at the next aim."""
        self._wanted, self.lost_because = True, ""

    def vehicle_command_ack(self, message: Any) -> None:
        if not (self._wanted or self._owned):
            return
        if message.target_component != px4.ONBOARD_COMPUTER:
            # PX4 obeys these whoever owns the gimbal, and their answer is the only sign of them.
            if message.command in px4.GIMBAL_OVERRIDES and message.result == px4.ACCEPTED:
                self.lost_because = TAKEN
        elif message.command == px4.GIMBAL_PITCH_YAW and self._owned:
            self._unanswered_since_s = math.inf
            if message.result == px4.DENIED:
                self._owned, self.lost_because = False, TAKEN

    def commands(
        self, angles_deg: tuple[float, float] | None, system_id: int, now_s: float
    ) -> list[Command]:
        if self._owned and now_s - self._unanswered_since_s > ANSWER_S:
            self.lost_because = UNANSWERED
        if self.lost_because:
            return self.release()
        if angles_deg is None:
            self._unanswered_since_s = math.inf
            return []
        if self._wanted:
            self._wanted, self._owned = False, True
            self._sent_s, self._unanswered_since_s = now_s, math.inf
            self._sent_deg = (math.inf, math.inf)
            return [(px4.GIMBAL_CONFIGURE, (system_id, px4.ONBOARD_COMPUTER, LEAVE, LEAVE))]
        moved = math.dist(angles_deg, self._sent_deg) >= AIM_STEP_DEG
        if not self._owned or now_s - self._sent_s < (MIN_PERIOD_S if moved else MAX_PERIOD_S):
            return []
        self._sent_deg, self._sent_s = angles_deg, now_s
        self._unanswered_since_s = min(self._unanswered_since_s, now_s)
        # Without the yaw lock, the yaw is from the nose. A servo gimbal may ignore any other.
        level = px4.ROLL_LOCK | px4.PITCH_LOCK
        return [(px4.GIMBAL_PITCH_YAW, (*angles_deg, math.nan, math.nan, level))]

    def release(self) -> list[Command]:
        owned, self._wanted, self._owned = self._owned, False, False
        return [(px4.GIMBAL_CONFIGURE, (RELEASE, RELEASE, LEAVE, LEAVE))] if owned else []

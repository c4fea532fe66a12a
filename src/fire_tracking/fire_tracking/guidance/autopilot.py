"""PX4's flight mode and failsafes, as far as they decide whether guidance may act."""

from dataclasses import dataclass
from typing import Any

from fire_tracking.pose import px4


@dataclass(frozen=True)
class FlightMode:
    armed: bool = False
    failsafe: bool = False
    offboard: bool = False
    # The pilot's last choice, which a failsafe does not clear. While it is offboard, any heartbeat
    # puts the aircraft back in offboard.
    offboard_chosen: bool = False

    @classmethod
    def of(cls, status: Any) -> "FlightMode":
        return cls(
            status.arming_state == px4.ARMED,
            status.failsafe,
            status.nav_state == px4.OFFBOARD,
            status.nav_state_user_intention == px4.OFFBOARD,
        )

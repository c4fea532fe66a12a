"""What the tracker reports for a frame."""

from dataclasses import dataclass
from enum import IntEnum

from fire_perception.boxes import Flags, Floats, Ints
from fire_tracking.columns import Columns


class State(IntEnum):
    # Matched to a detection in this frame.
    ACTIVE = 1
    # Missed, but TC and PFM vouch for the predicted box. Never evidence of fire.
    VIRTUAL = 2
    # Missed, weak, under a better track or not passed by the second look, and still recoverable.
    # The box may be a prediction.
    INACTIVE = 3


@dataclass
class Tracks(Columns):
    ids: Ints
    kinds: Ints
    states: Ints
    xyxy_px: Floats
    scores: Floats
    health: Floats
    age_s: Floats
    # With the camera's motion taken out, when that is on.
    velocity_px_s: Floats

    @property
    def shown(self) -> Flags:
        return self.states != State.INACTIVE

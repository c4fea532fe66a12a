"""The settings of a simulated flight."""

from typing import Literal

from fire_perception.settings import Group, setting

Shape = Literal["blobs", "ring", "fingers", "line"]


class FlightSettings(Group):
    seed: int = setting(0, "Chooses the land, the fire and the flight.", 0, 2**31)
    seconds: float = setting(20.0, "The length of the flight.", 0.1, 3600)
    burning: bool = setting(True, "Off, the fire is out: only the scar and the decoys are left.")
    fire_age_s: float = setting(
        20.0, "How long the front has spread when the flight begins.", 0, 120
    )
    shape: Shape = setting(
        "blobs", "The front: nine flames apart, or an unbroken ring, ring with fingers, or line."
    )
    fps: float = setting(30.0, "Frames a second, before any are lost.", 1, 120)
    width: int = setting(640, "The images' width; they are 16 by 9.", 160, 3840)
    path: Literal["any", "orbit", "pass"] = setting("any", "How the aircraft flies.")
    roughness: float | None = setting(None, "From 0, calm, to 1. Unset, the seed chooses.", 0, 1)

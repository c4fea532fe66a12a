"""What localization tells the map. Nothing else from a sensor reaches it."""

from dataclasses import dataclass

from fire_perception.boxes import Ints
from fire_tracking.geometry.frames import Origin
from fire_tracking.geometry.terrain import Terrain
from fire_tracking.localization.scan import Scan
from fire_tracking.localization.track_rays import TrackRays
from fire_tracking.pose.buffer import CameraPose


@dataclass(frozen=True)
class Sighting:
    """What one camera saw in a fraction of a second, up to `time_s`."""

    time_s: float
    pose: CameraPose
    terrain: Terrain
    rays: TrackRays
    # From the frames that had a flame mask.
    scans: tuple[Scan, ...]
    # Every track that is still alive, seen or not.
    track_ids: Ints
    # The attitude noise, and the position error beyond the usual GNSS offset.
    sigma_rad: float
    sigma_m: float
    # Of the picture that the detector judged; 0 if it could not, so that nothing was seen clear.
    clear_width_px: int


@dataclass(frozen=True)
class FrameChange:
    """`map` or the clock has begun or jumped. Nothing from before may be mixed with what
    follows.
    """

    time_s: float
    origin: Origin | None
    terrain: Terrain
    # The error that this adds to all that is already mapped.
    sigma_m: float
    resets: int
    # How far the clock stepped back.
    back_s: float = 0.0

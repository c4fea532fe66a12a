"""Where the camera was, and which way it looked, at the moment of exposure."""

import bisect
import math
import threading
from dataclasses import dataclass, replace
from enum import Enum, IntEnum, auto
from operator import itemgetter

import numpy as np
from scipy.spatial.transform import Rotation

from fire_perception.boxes import Floats
from fire_perception.errors import InputError
from fire_perception.frame import NS_PER_S, Size
from fire_tracking.geometry import frames
from fire_tracking.geometry.frames import Origin
from fire_tracking.geometry.lens import Lens, unit
from fire_tracking.pose.settings import PoseSettings

CLOCK_MISMATCH_S = 3600.0
LIVE_SAMPLES, LIVE_GAP_S = 1000, 0.5
# Many logs have one row a second.
LOG_GAP_S = 2.5
# A gimbal may report only twice a second, and a report may be lost.
GIMBAL_AGE_S, GIMBAL_GAP_S = 0.75, 1.2
# A camera nearer the horizon is taken to show ground this far below it.
MIN_DEPRESSION_RAD = math.radians(15)
# A lens known only by its nominal focal length misplaces the picture's edge by about this much.
NOMINAL_LENS_SIGMA_M = 3.0


class PoseState(IntEnum):
    OK = 1
    DEAD_RECKONING = 2
    MISSING = 3
    STALE = 4
    CLOCK_MISMATCH = 5
    RESET = 6
    NO_CAMERA_MODEL = 7


class GimbalFrame(Enum):
    """What a gimbal's attitude is measured from."""

    EARTH = auto()
    HEADING = auto()
    BODY = auto()


class NoPoseError(Exception):
    def __init__(self, state: PoseState, detail: str) -> None:
        super().__init__(detail)
        self.state = state


@dataclass(frozen=True)
class Fix:
    """What a sample says besides its value."""

    origin: Origin | None = None
    # Counts the estimator's resets. Samples from either side of one are never mixed.
    resets: int = 0
    sigma_m: float = 0.0
    dead_reckoning: bool = False
    # From a range finder.
    above_ground_m: float = math.nan
    # Without a height the sample still gives the flight path, but locates nothing.
    has_height: bool = True
    gimbal_frame: GimbalFrame = GimbalFrame.EARTH
    # False for a row of a log that lacks the camera's angles, which its neighbours cannot supply.
    has_direction: bool = True
    # The picture is a photograph: the only look that there is.
    photograph: bool = False
    # How far the camera's heading may be out, where the log contradicts itself.
    heading_sigma_rad: float = 0.0


@dataclass(frozen=True)
class LoggedLens:
    """What a log says of the lens, from a moment on."""

    # The magnification over the widest view, which a lens that the user gives describes.
    zoom: float = 1.0
    # The nominal focal length, zoom included.
    focal_35mm: float | None = None
    # The maker's own calibration, zoom included.
    calibration: Lens | None = None


@dataclass(frozen=True)
class Correction:
    """What the pictures show to be wrong with a log."""

    # How much later in the log the pictures belong.
    shift_s: float = 0.0
    # To the right, upwards, and right side down.
    heading_rad: float = 0.0
    pitch_rad: float = 0.0
    roll_rad: float = 0.0
    focal_scale: float = 1.0
    # The error on the ground that the correction leaves.
    sigma_m: float = 0.0
    # The pictures settled the heading, whatever doubt the log itself raised.
    heading_known: bool = False

    def turned(self, map_from_optical: Floats) -> Floats:
        if not (self.heading_rad or self.pitch_rad or self.roll_rad):
            return map_from_optical
        turns = [[0, 0, -self.heading_rad], [self.pitch_rad, 0, self.roll_rad]]
        heading, tilt = Rotation.from_rotvec(turns).as_matrix()
        return heading @ map_from_optical @ tilt


NO_CORRECTION = Correction()


@dataclass(frozen=True)
class CameraPose:
    position: Floats
    map_from_optical: Floats
    lens: Lens
    fix: Fix = Fix()
    # The further attitude error of interpolating between samples far apart.
    sigma_rad: float = 0.0

    def rays(self, points_px: Floats) -> Floats:
        """Unit vectors in `map`."""
        rays = self.lens.rays(points_px) @ self.map_from_optical.T
        return unit(rays * self.fix.origin.stretch) if self.fix.origin else rays

    def to_optical(self, points: Floats) -> Floats:
        return (points - self.position) @ self.map_from_optical


def levelled(body: Floats) -> Floats:
    """The rotation by the heading alone."""
    return Rotation.from_rotvec([0, 0, frames.yaw_of(body)]).as_matrix()


def _reach_m(height_m: float, map_from_optical: Floats, lens: Lens) -> float:
    """How far from the point below the camera the ground in the upper part of the picture is."""
    above_axis_rad = math.atan(lens.size_wh[1] / 4 / lens.focal_px[1])
    depression_rad = math.asin(np.clip(-map_from_optical[2, 2], -1, 1)) - above_axis_rad
    return abs(height_m) / math.tan(max(depression_rad, MIN_DEPRESSION_RAD))


class Series:
    """Stamped vectors in order of time, each with the number of resets before it."""

    def __init__(
        self, name: str, live: bool, max_age_s: float, live_gap_s: float = LIVE_GAP_S
    ) -> None:
        self.name, self.live, self.max_age_s = name, live, max_age_s
        self.max_gap_s = live_gap_s if live else LOG_GAP_S
        self.stamps_ns: list[int] = []
        self.samples: list[tuple[Floats, Fix]] = []
        self.lock = threading.Lock()

    def add(self, stamp_ns: int, value: Floats, fix: Fix | None = None) -> None:
        if not np.isfinite(value).all():
            return
        with self.lock:
            if self.stamps_ns and stamp_ns <= self.stamps_ns[-1]:
                if not self.live or self.stamps_ns[-1] - stamp_ns < LIVE_GAP_S * NS_PER_S:
                    return
                del self.stamps_ns[:], self.samples[:]  # The clock stepped back.
            self.stamps_ns.append(stamp_ns)
            self.samples.append((value, fix or Fix()))
            if self.live and len(self.stamps_ns) > 2 * LIVE_SAMPLES:
                del self.stamps_ns[:LIVE_SAMPLES], self.samples[:LIVE_SAMPLES]

    def around(self, stamp_ns: int) -> tuple[Floats, Floats, float, float, Fix]:
        """The samples either side, the share of the way between them, and their gap in seconds."""
        with self.lock:
            stamps = self.stamps_ns
            if not stamps:
                raise NoPoseError(PoseState.MISSING, f"no {self.name} has been received")
            after = min(max(bisect.bisect_left(stamps, stamp_ns), 1), len(stamps) - 1)
            before = max(after - 1, 0)
            early_ns, late_ns = stamps[before], stamps[after]
            (early, early_fix), (late, fix) = self.samples[before], self.samples[after]
        gap_s = (late_ns - early_ns) / NS_PER_S
        outside_s = max(early_ns - stamp_ns, stamp_ns - late_ns) / NS_PER_S
        if outside_s > CLOCK_MISMATCH_S:
            detail = (
                f"images and {self.name} are stamped {outside_s:.0f} s apart, by different clocks"
            )
            raise NoPoseError(PoseState.CLOCK_MISMATCH, detail)
        if stamp_ns == early_ns:
            return early, early, 0.0, 0.0, early_fix
        if stamp_ns == late_ns:
            return late, late, 0.0, 0.0, fix
        if outside_s > self.max_age_s:
            raise NoPoseError(PoseState.STALE, f"the nearest {self.name} is {outside_s:.2f} s away")
        if gap_s > self.max_gap_s:
            raise NoPoseError(
                PoseState.STALE, f"the {self.name} has a gap or step of {gap_s:.1f} s"
            )
        if (early_fix.resets, early_fix.origin) != (fix.resets, fix.origin):
            raise NoPoseError(PoseState.RESET, f"the estimator reset its {self.name}")
        if early_fix.gimbal_frame != fix.gimbal_frame:
            raise NoPoseError(PoseState.RESET, "the gimbal changed its mode")
        share = (stamp_ns - early_ns) / (late_ns - early_ns) if gap_s else 0.0
        if share <= 0 or (share < 1 and not early_fix.has_height):
            fix = early_fix
        return early, late, min(max(share, -3.0), 4.0), gap_s, fix

    def vector_at(self, stamp_ns: int) -> tuple[Floats, Fix]:
        early, late, share, _, fix = self.around(stamp_ns)
        return early + share * (late - early), fix

    def rotation_at(self, stamp_ns: int) -> tuple[Floats, float, Fix]:
        """A rotation matrix, the error to expect of interpolating it, and its sample's fix."""
        early, late, share, gap_s, fix = self.around(stamp_ns)
        cosine = float(early @ late)
        turn_rad = 2 * math.acos(min(abs(cosine), 1.0))
        doubt_rad = turn_rad * abs(share * (1 - share)) * min(gap_s, 1.0)
        return (
            frames.matrix_of(early + share * (math.copysign(1, cosine) * late - early)),
            doubt_rad,
            fix,
        )


class PoseBuffer:
    """Filled by whatever reads the autopilot or a log, perhaps from another thread."""

    def __init__(self, settings: PoseSettings, live: bool, lens: Lens | None = None) -> None:
        self.settings, self.lens = settings, lens
        self.positions = Series("position", live, settings.max_age_s)
        self.attitudes = Series("attitude", live, settings.max_age_s)
        # The camera's own FLU frame, in `map` unless the sample's fix names another frame.
        self.gimbals = Series(
            "gimbal attitude", live, max(settings.max_age_s, GIMBAL_AGE_S), GIMBAL_GAP_S
        )
        # Stamps in order, each with the lens from then on.
        self.logged_lenses: list[tuple[int, LoggedLens]] = []
        self.on_gimbal = settings.gimbal
        # In order, each with the first and the last stamp that it holds for.
        self._corrections: list[tuple[int, float, Correction]] = []
        # Whether the pictures were rectified, and a pixel's width over its height.
        self.rectified, self.pixel_aspect = False, 1.0
        self.mount = frames.mounting(settings.yaw_deg, settings.pitch_deg or 0.0, settings.roll_deg)

    def lens_at(self, stamp_ns: int, size_wh: Size) -> Lens:
        lens = self._logged_lens(self.exposure_ns(stamp_ns), size_wh)
        return lens.for_image(size_wh, self.correction_at(stamp_ns).focal_scale)

    def _logged_lens(self, stamp_ns: int, size_wh: Size) -> Lens:
        """The user's own lens comes first, then the maker's calibration, then the nominal one."""
        logged, aspect = self.logged_lens_at(stamp_ns), self.pixel_aspect
        lens = self.lens
        if lens and self.rectified:
            lens = lens.rectified or lens
        if not lens and self.settings.hfov_deg:
            lens = Lens.from_hfov(self.settings.hfov_deg, size_wh, aspect)
        try:
            if lens:
                return lens.for_image(size_wh, logged.zoom, aspect)
            if logged.calibration:
                return logged.calibration.for_image(size_wh)
        except InputError as error:
            raise NoPoseError(PoseState.NO_CAMERA_MODEL, str(error)) from None
        if logged.focal_35mm:
            return Lens.from_focal_35mm(logged.focal_35mm, size_wh, aspect)
        detail = "the lens is not known; give a calibration or pose.hfov_deg"
        raise NoPoseError(PoseState.NO_CAMERA_MODEL, detail)

    def logged_lens_at(self, stamp_ns: int) -> LoggedLens:
        after = bisect.bisect_right(self.logged_lenses, stamp_ns, key=itemgetter(0))
        return self.logged_lenses[max(after - 1, 0)][1] if self.logged_lenses else LoggedLens()

    def aircraft_lonlat(self, stamp_ns: int) -> Floats | None:
        try:
            position, fix = self.positions.vector_at(self.exposure_ns(stamp_ns))
        except NoPoseError:
            return None
        return fix.origin.to_lonlat(position) if fix.origin else None

    def exposure_ns(self, stamp_ns: int) -> int:
        delay_s = self.settings.camera_delay_s - self.correction_at(stamp_ns).shift_s
        return stamp_ns - round(delay_s * NS_PER_S)

    def correct(self, first_ns: int, last_ns: float, correction: Correction) -> None:
        bisect.insort(self._corrections, (first_ns, last_ns, correction), key=itemgetter(0))

    def correction_at(self, stamp_ns: int) -> Correction:
        after = bisect.bisect_right(self._corrections, stamp_ns, key=itemgetter(0))
        if after and stamp_ns <= self._corrections[after - 1][1]:
            return self._corrections[after - 1][2]
        return NO_CORRECTION

    def at(self, stamp_ns: int, size_wh: Size) -> CameraPose:
        """The pose for an image with this stamp, or a NoPoseError that says what is missing."""
        pose, correction = self.as_logged(stamp_ns, size_wh), self.correction_at(stamp_ns)
        attitude, fix = correction.turned(pose.map_from_optical), pose.fix
        added_m = [correction.sigma_m]
        if fix.heading_sigma_rad and not correction.heading_known:
            added_m.append(fix.heading_sigma_rad * _reach_m(pose.position[2], attitude, pose.lens))
        if self.has_nominal_lens(stamp_ns):
            added_m.append(NOMINAL_LENS_SIGMA_M)
        if any(added_m):
            fix = replace(fix, sigma_m=math.hypot(fix.sigma_m, *added_m))
        lens = pose.lens.for_image(size_wh, correction.focal_scale)
        return CameraPose(pose.position, attitude, lens, fix, pose.sigma_rad)

    def has_nominal_lens(self, stamp_ns: int) -> bool:
        logged = self.logged_lens_at(stamp_ns)
        told = self.lens or self.settings.hfov_deg
        return bool(logged.focal_35mm and not (told or logged.calibration))

    def as_logged(self, stamp_ns: int, size_wh: Size) -> CameraPose:
        """With the log's own angles, lens and errors."""
        stamp_ns = self.exposure_ns(stamp_ns)
        position, fix = self.positions.vector_at(stamp_ns)
        if not fix.has_height:
            raise NoPoseError(PoseState.MISSING, "the log gives no usable height")
        mounted = self.settings.pitch_deg is not None and (
            self.attitudes.live or self.attitudes.samples
        )
        if not (fix.has_direction and (self.on_gimbal or mounted)):
            needs = (
                "or pose.gimbal"
                if self.attitudes.live
                else "and, without attitude, pose.heading_deg"
            )
            detail = f"the camera's direction is not known; set pose.pitch_deg {needs}"
            raise NoPoseError(PoseState.NO_CAMERA_MODEL, detail)
        if self.on_gimbal:
            camera, sigma_rad = self._gimbal_at(stamp_ns)
        else:
            body, sigma_rad, _ = self.attitudes.rotation_at(stamp_ns)
            camera = body @ self.mount.as_matrix()
        lens = self._logged_lens(stamp_ns, size_wh)
        return CameraPose(position, camera @ frames.FLU_FROM_OPTICAL, lens, fix, sigma_rad)

    def _gimbal_at(self, stamp_ns: int) -> tuple[Floats, float]:
        """The aircraft's turn is taken at exposure, since it may turn far between two reports."""
        camera, sigma_rad, fix = self.gimbals.rotation_at(stamp_ns)
        if fix.gimbal_frame == GimbalFrame.EARTH:
            return camera, sigma_rad
        body, body_sigma_rad, _ = self.attitudes.rotation_at(stamp_ns)
        carrier = body if fix.gimbal_frame == GimbalFrame.BODY else levelled(body)
        return carrier @ camera, math.hypot(sigma_rad, body_sigma_rad)

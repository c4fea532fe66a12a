"""Which way the camera looked: the gimbal's angles, checked against the compass and the course."""

import numpy as np

from fire_perception.boxes import Floats
from fire_tracking.geometry.frames import Origin
from fire_tracking.inputs.telemetry.flight_log import ON_GROUND_M, FlightLog, median_known
from fire_tracking.pose.settings import PoseSettings

# In real DJI records, a sound gimbal's heading is within 2° of the compass on average. Faulty
# ones are 12° to 28° from it, and keep within a few degrees of that through every turn.
AGREE_DEG, STEADY_DEG, STEADY_SHARE = 4.0, 8.0, 0.75
# A camera that is locked on the ground does not follow a turn this large.
TURN_DEG = 30.0
# A pilot may well film to the side throughout.
SIDEWAYS_DEG = (45.0, 135.0)
CORRECTED_SIGMA_DEG = 2.0
COURSE_STEP_S, MIN_SPEED_M_S, ALONG_DEG, MIN_ALONG_STEPS = 2.0, 2.0, 10.0, 5
NOT_RECORDED = "The gimbal's angles are all zero, which means that they were not recorded."
NO_GIMBAL_HEADING = "The gimbal's heading is always zero, so it was taken as not recorded."


def settle_directions(log: FlightLog, settings: PoseSettings) -> list[str]:
    """Leaves in the camera's columns the angles to use, with the user's word for what they lack."""
    _unflip(log)
    notes = _drop_zeros(log, settings)
    notes += _check_against_compass(log)
    if not np.isfinite(log.camera_heading).any():
        log.camera_heading = log.heading + settings.yaw_deg
    if not np.isfinite(log.camera_heading).any() and settings.heading_deg is not None:
        log.camera_heading = np.full(len(log), settings.heading_deg)
    if not np.isfinite(log.camera_pitch).any() and settings.pitch_deg is not None:
        log.camera_pitch = np.full(len(log), settings.pitch_deg)
    return notes


def _wrapped(angles_deg: Floats) -> Floats:
    return (angles_deg + 180) % 360 - 180


def _unflip(log: FlightLog) -> None:
    """Looking straight down, DJI may write the same attitude as upside down and facing back."""
    flipped = np.abs(_wrapped(log.camera_roll)) > 90
    log.camera_heading[flipped] += 180
    log.camera_pitch[flipped] = -180 - log.camera_pitch[flipped]
    log.camera_roll[flipped] -= 180


def _all_zero(values: Floats) -> bool:
    known = values[np.isfinite(values)]
    return bool(len(known)) and not known.any()


def _drop_zeros(log: FlightLog, settings: PoseSettings) -> list[str]:
    """Many aircraft write zero for an angle that they do not record."""
    no_heading, no_pitch = _all_zero(log.camera_heading), _all_zero(log.camera_pitch)
    told_heading = settings.heading_deg is not None
    if _all_zero(log.heading) and (told_heading or np.isfinite(log.camera_heading).any()):
        log.heading[:] = np.nan
    if no_pitch and (no_heading or settings.pitch_deg is not None):
        log.camera_pitch[:] = np.nan
    nose_elsewhere = (np.abs(_wrapped(log.heading)) > STEADY_DEG).any()
    if no_heading and (no_pitch or told_heading or nose_elsewhere):
        log.camera_heading[:] = np.nan
        return [NOT_RECORDED if no_pitch else NO_GIMBAL_HEADING]
    return []


def _check_against_compass(log: FlightLog) -> list[str]:
    """A gimbal that keeps one angle from the nose through turns is panned, or else misreports."""
    both = log[np.isfinite(log.camera_heading + log.heading)]
    if not len(both):
        return []
    apart_deg = _wrapped(both.camera_heading - both.heading)
    mean_deg = np.angle(np.exp(1j * np.radians(apart_deg)).sum(), deg=True)
    offset_deg = float(_wrapped(mean_deg + np.median(_wrapped(apart_deg - mean_deg))))
    steady = np.abs(_wrapped(apart_deg - offset_deg)) < STEADY_DEG
    if abs(offset_deg) < AGREE_DEG or steady.mean() < STEADY_SHARE:
        return []
    found = f"The gimbal's heading stays {abs(offset_deg):.0f}° from the compass"
    nose_first, camera_first = _steps_along(both, both.heading, both.camera_heading)
    # Nobody takes off with the camera panned and leaves it there.
    on_ground_deg = apart_deg[np.abs(both.above_takeoff_m) < ON_GROUND_M]
    if median_known(np.abs(on_ground_deg)) > AGREE_DEG and nose_first >= camera_first:
        log.camera_heading -= offset_deg
        log.heading_sigma_deg[:] = CORRECTED_SIGMA_DEG
        return [f"{found}, even on the ground, so it was corrected to the compass."]
    headings_deg = both.heading[steady]
    turns = np.ptp(_wrapped(headings_deg - headings_deg[0])) > TURN_DEG
    sideways = SIDEWAYS_DEG[0] < abs(offset_deg) < SIDEWAYS_DEG[1]
    course_objects = nose_first >= max(MIN_ALONG_STEPS, 3 * camera_first) and not sideways
    if not (turns or course_objects):
        return [f"{found}, and was taken to be panned."]
    # The 95% error then reaches the place that the other heading would give.
    log.heading_sigma_deg[:] = abs(offset_deg) / 2
    if turns and course_objects:
        log.camera_heading -= offset_deg
        return [f"{found} through turns. The course follows the compass, so that was used."]
    return [f"{found}. It was taken to be panned, but may misreport."]


def _steps_along(log: FlightLog, *headings_deg: Floats) -> list[int]:
    """For each heading: in how many steps of the flight it is nearest to the course, and on it."""
    rows = np.unique(np.floor(log.time_s / COURSE_STEP_S), return_index=True)[1]
    steps_m = np.diff(Origin(log.latitude[0], log.longitude[0]).to_map(log.lonlat[rows]), axis=0)
    moving = np.linalg.norm(steps_m, axis=1) > MIN_SPEED_M_S * np.diff(log.time_s[rows])
    course_deg = np.degrees(np.arctan2(*steps_m.T))
    off_deg = np.abs(_wrapped(np.array(headings_deg)[:, rows[1:]] - course_deg))[:, moving]
    return ((off_deg < ALONG_DEG) & (off_deg == off_deg.min(0))).sum(1).tolist()

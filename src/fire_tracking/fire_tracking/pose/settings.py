"""The settings of the camera's mounting and of the pose."""

from typing import Literal

from fire_perception.settings import Group, setting


class PoseSettings(Group):
    source: Literal["auto", "px4", "odometry", "pose", "camera", "none"] = setting(
        "auto",
        "px4 reads fmu/out; odometry reads `odom`, and pose reads `pose`, each with `gps/fix`; "
        "camera reads `camera/pose`. auto takes the first of them that speaks.",
    )
    px4_namespace: str = setting("", "The namespace of PX4's topics, if not the node's own.")
    px4_suffixes: bool = setting(True, "Add _vN to versioned PX4 topics. Turn off under Zenoh.")
    camera_delay_s: float = setting(0.0, "How long after exposure an image is stamped.", -5, 5)
    log_offset_s: float | None = setting(
        None,
        "How far into a flight log the video starts. Unset is where it says recording starts.",
        -1e6,
        1e6,
    )
    log_altitude: Literal["unknown", "takeoff", "sea"] = setting(
        "unknown",
        "What a log's plain `altitude` is measured from. It is not used until this is set.",
    )
    takeoff_amsl_m: float | None = setting(
        None,
        "The take-off point's height above sea level, for logs that have no height above it.",
        -500,
        9000,
    )
    geoid_m: float | None = setting(
        None,
        "Sea level's height above the ellipsoid, for `gps/fix`, RTK photographs and elevation "
        "models above the ellipsoid. Unset, z = 0 of `gps/fix` is taken to be on the ground.",
        -120,
        120,
    )
    topic: str = setting("", "In a bag with several: the odometry or pose topic.")
    max_age_s: float = setting(0.2, "The newest pose may be this much older than a frame.", 0, 5)
    gimbal: bool = setting(False, "The camera is on a gimbal that PX4 reports.")
    pitch_deg: float | None = setting(
        None,
        "The camera's pitch on the aircraft or, for a log without angles, to the horizon. "
        "-90 looks straight down. No position is given until it or a gimbal is set.",
        -135,
        45,
    )
    yaw_deg: float = setting(0.0, "A fixed camera's turn to the right of the nose.", -180, 180)
    roll_deg: float = setting(0.0, "A fixed camera's roll, right side down.", -180, 180)
    heading_deg: float | None = setting(
        None, "For a log without angles: the camera's compass heading.", -360, 360
    )
    hfov_deg: float | None = setting(
        None, "The horizontal field of view, unzoomed, when there is no calibration.", 0.5, 160
    )
    calibration: str = setting("", "A ROS camera calibration file, YAML or INI.")

"""Every topic and service: its type, its way, and what it is for."""

# How often fire/map is sent, and so how soon guidance can tell that it is late.
MAP_PERIOD_S = 1.0
WHILE_HEARD = "Made only while someone listens."
TOPICS = {
    "camera/image_raw": (
        "sensor_msgs/msg/Image",
        "in",
        ("Or `CompressedImage`, here or under `/compressed`."),
    ),
    "camera/camera_info": (
        "sensor_msgs/msg/CameraInfo",
        "in",
        ("Beside the image topic. It may follow a zoom."),
    ),
    "camera/pose": ("fire_msgs/msg/CameraPose", "in", "The camera's own pose, if you have it."),
    "odom": ("nav_msgs/msg/Odometry", "in", "The aircraft, in an east-north-up frame."),
    "pose": ("geometry_msgs/msg/PoseStamped", "in", "The same, without a covariance."),
    "gps/fix": ("sensor_msgs/msg/NavSatFix", "in", "Puts `odom` or `pose` on the Earth."),
    "fmu/out/...": (
        "px4_msgs",
        "in",
        "Local position, attitude and gimbal attitude. For guidance also status, failsafe flags, "
        "command acks, sticks, transponder reports, estimator flags and the range finder.",
    ),
    "fmu/in/...": (
        "px4_msgs",
        "out",
        ("From guidance only: offboard heartbeat, setpoint and gimbal commands."),
    ),
    "fire/detections": ("fire_msgs/msg/FireDetectionArray", "out", "Each frame's boxes."),
    "fire/observations": (
        "fire_msgs/msg/FireDetectionArray",
        "out",
        ("The same with the reduced image, for the tracker node."),
    ),
    "fire/tracks": ("fire_msgs/msg/FireTrackArray", "out", "Each frame's tracks."),
    "fire/map": (
        "fire_msgs/msg/FireMap",
        "out",
        ("Every fire and candidate known. Latched; once a second and on each alert."),
    ),
    "fire/alerts": (
        "fire_msgs/msg/FireMap",
        "out",
        ("One newly confirmed fire. The last 100 are latched."),
    ),
    "fire/fronts": (
        "fire_msgs/msg/FireFrontArray",
        "out",
        "Outlines and spread of the 100 fires seen last, with each frame.",
    ),
    "fire/lines": (
        "fire_msgs/msg/FlameLineArray",
        "out",
        "Their flame lines, with the spread along them, each time that `fire/map` is sent.",
    ),
    "fire/suppression_targets": (
        "fire_msgs/msg/SuppressionTargetArray",
        "out",
        "Ranked aim points, with each frame.",
    ),
    "fire/image_annotated": ("sensor_msgs/msg/Image", "out", WHILE_HEARD),
    "fire/markers": ("visualization_msgs/msg/MarkerArray", "out", WHILE_HEARD),
    "fire/points": ("sensor_msgs/msg/PointCloud2", "out", WHILE_HEARD),
    "/tf": ("tf2_msgs/msg/TFMessage", "out", "`map` to `fire_camera_optical`."),
    "/diagnostics": (
        "diagnostic_msgs/msg/DiagnosticArray",
        "out",
        "From every node, five times a second.",
    ),
    "fire/mark": (
        "fire_msgs/srv/MarkFire",
        "service",
        ("Declare a fire out, veto it as a target, or dismiss a false alarm."),
    ),
    "fire/set_guidance": (
        "fire_msgs/srv/SetGuidance",
        "service",
        "Choose guidance's mode and fire.",
    ),
}
TYPES = {name: kind for name, (kind, _, _) in TOPICS.items()}

"""The arguments of each launch file. `ros2 launch` imports this, so it imports nothing."""

# Each argument's default and help. Empty leaves the setting to the config file.
_ONBOARD = {
    "camera": (
        "",
        "A video file, V4L2 device, stream URL or gst: pipeline. Empty listens to a driver.",
    ),
    "image_topic": ("", "The driver's image topic, raw or compressed. Default: camera/image_raw."),
    "namespace": ("", "Moves every topic but /diagnostics and /tf."),
    "config": ("", "A YAML file of settings; start from config/firetrack.yaml."),
    "model": ("", "An ONNX detector in place of the shipped one."),
    "backend": ("", "auto, tensorrt, cuda, openvino or onnxruntime."),
    "pose_source": ("", "auto, px4, odometry, pose, camera or none."),
    "guidance": (
        "false",
        "Start the guidance node. It stays off until fire/set_guidance is called.",
    ),
    "rviz": ("false", "Open rviz2 with a ready layout."),
    "record": ("", "true records a bag that can replay the flight."),
    "composed": ("true", "false runs camera, detector and tracker as separate processes."),
}
_REPLAY = {
    "bag": ("", "The ROS 2 bag to play."),
    "lock_step": (
        "true",
        "Wait for each frame's tracks, so that none is dropped. false plays in real time.",
    ),
    "loop": ("false", "Play it again when it ends."),
    "out": ("out/replay", "The folder for tracks.txt; a number is added if it is in use."),
    **{
        name: _ONBOARD[name]
        for name in ("image_topic", "namespace", "config", "model", "backend", "rviz", "composed")
    },
}
_SIM = {
    "seed": ("0", "Chooses the land and the fire."),
    **{
        name: _ONBOARD[name]
        for name in ("namespace", "config", "model", "backend", "rviz", "record", "composed")
    },
}
ARGUMENTS = {"onboard": _ONBOARD, "sim": _SIM, "replay": _REPLAY}

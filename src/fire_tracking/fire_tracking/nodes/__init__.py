"""ROS 2 shells around the tracking, ground and flight stages."""

import fire_perception.nodes  # noqa: F401  It must load before NumPy does.

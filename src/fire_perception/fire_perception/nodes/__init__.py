"""ROS 2 shells around the perception stages."""

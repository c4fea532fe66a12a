"""ROS messages, made without ROS."""

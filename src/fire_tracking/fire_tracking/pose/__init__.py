"""Where the camera was: the buffer of poses, and what autopilots report."""

# PLATFORM=jetpack6 CAMERA=/dev/video0 PX4_MSGS=~/px4_msgs docker compose -f docker/compose.yaml up
include:
  - path: service.yaml
    # So that CONFIG=my.yaml is in the repository's folder, and not in docker/.
    project_directory: ..

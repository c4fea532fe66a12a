# PLATFORM=jetpack6 CAMERA=/dev/video0 PX4_MSGS=~/px4_msgs docker compose -f docker/compose.yaml up
services:
  firetrack:
    build:
      context: ..
      dockerfile: docker/${PLATFORM:-jetpack6}.Dockerfile
    runtime: nvidia
    # DDS needs the host's network, and its shared memory for large images.
    network_mode: host
    ipc: host
    restart: unless-stopped
    stop_signal: SIGINT
    environment:
      - ROS_DOMAIN_ID
      - NVIDIA_DRIVER_CAPABILITIES=all
    device_cgroup_rules:
      - "c 81:* rw" # V4L2 cameras
    volumes:
      - /dev:/dev
      - /tmp/argus_socket:/tmp/argus_socket
      - ${PX4_MSGS:-no-px4-msgs}:/px4_msgs:ro
      - ${CONFIG:-../config/firetrack.yaml}:/firetrack.yaml:ro
      - map:/root/.local/state/firetrack
      - cache:/root/.cache
    command: >-
      ros2 launch fire_tracking onboard.launch.py config:=/firetrack.yaml
      ${CAMERA:+camera:=${CAMERA}}

volumes:
  map:
  cache:
  no-px4-msgs:

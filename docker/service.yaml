# Start it through compose.yaml.
services:
  firetrack:
    build:
      context: .
      dockerfile: docker/${PLATFORM:-jetpack6}.Dockerfile
    runtime: nvidia
    # For DDS.
    network_mode: host
    ipc: host
    restart: unless-stopped
    stop_signal: SIGINT
    environment:
      - CAMERA
      - ROS_DOMAIN_ID
      - NVIDIA_DRIVER_CAPABILITIES=all
    device_cgroup_rules:
      - "c 81:* rw" # V4L2 cameras
    volumes:
      - /dev:/dev
      - /tmp/argus_socket:/tmp/argus_socket
      - map:/root/.local/state/firetrack
      - cache:/root/.cache
      # In the short form, a bare name would be a volume, and a mistyped path a new folder.
      - &input
        type: bind
        source: ${CONFIG:-config/firetrack.yaml}
        target: /firetrack.yaml
        read_only: true
        bind:
          create_host_path: false
      - <<: *input
        source: ${PX4_MSGS:-/dev/null}
        target: /px4_msgs
      - <<: *input
        source: ${DATA:-.}
        target: /data
    # The container's shell puts CAMERA in, as one word. Compose would split a gst: pipeline.
    command:
      - bash
      - -c
      - >-
        exec ros2 launch fire_tracking onboard.launch.py config:=/firetrack.yaml
        $${CAMERA:+"camera:=$$CAMERA"}

volumes:
  map:
  cache:

# JetPack 7, with ROS 2 Jazzy. Never built: see docs/install.md.
FROM nvcr.io/nvidia/tensorrt:25.08-py3
WORKDIR /opt/firetrack/source
COPY . .
RUN docker/install.sh jazzy "cuda-python>=13,<14"
# Shared memory does not work between root and the host's other users.
ENV FASTRTPS_DEFAULT_PROFILES_FILE=/opt/firetrack/source/src/fire_perception/fire_perception/nodes/udp_only.xml
ENTRYPOINT ["/opt/firetrack/source/docker/entrypoint.sh"]
CMD ["ros2", "launch", "fire_tracking", "onboard.launch.py"]

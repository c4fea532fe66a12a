# JetPack 6.1 or 6.2, with ROS 2 Humble. Never built: see docs/install.md.
FROM nvcr.io/nvidia/l4t-jetpack:r36.4.0
WORKDIR /opt/firetrack/source
COPY . .
RUN docker/install.sh humble "cuda-python>=12.6.1,<13"
# Shared memory does not work between root and the host's other users.
ENV FASTRTPS_DEFAULT_PROFILES_FILE=/opt/firetrack/source/src/fire_perception/fire_perception/nodes/udp_only.xml
ENTRYPOINT ["/opt/firetrack/source/docker/entrypoint.sh"]
CMD ["ros2", "launch", "fire_tracking", "onboard.launch.py"]

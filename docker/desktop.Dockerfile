# An x86_64 desktop with an NVIDIA GPU, with ROS 2 Jazzy. Never built: see docs/install.md.
FROM nvidia/cuda:12.8.1-cudnn-runtime-ubuntu24.04
WORKDIR /opt/firetrack/source
COPY . .
RUN docker/install.sh jazzy "cuda-python>=12.6.1,<13" "tensorrt-cu12>=10.3,<11"
# Shared memory does not work between root and the host's other users.
ENV FASTRTPS_DEFAULT_PROFILES_FILE=/opt/firetrack/source/src/fire_perception/fire_perception/nodes/udp_only.xml
ENTRYPOINT ["/opt/firetrack/source/docker/entrypoint.sh"]
CMD ["ros2", "launch", "fire_tracking", "onboard.launch.py"]

#!/usr/bin/env bash
# Installs ROS 2 release $1 and FireTrack into an Ubuntu image. Further arguments go to pip.
set -eo pipefail
release=$1
shift
export DEBIAN_FRONTEND=noninteractive

apt-get update
apt-get install -y --no-install-recommends ca-certificates curl
curl -fsSL https://raw.githubusercontent.com/ros/rosdistro/master/ros.key -o /usr/share/keyrings/ros.gpg
# shellcheck source=/dev/null
codename=$(. /etc/os-release && echo "$VERSION_CODENAME")
echo "deb [signed-by=/usr/share/keyrings/ros.gpg] http://packages.ros.org/ros2/ubuntu $codename main" \
    > /etc/apt/sources.list.d/ros2.list
apt-get update
apt-get install -y --no-install-recommends "ros-$release-ros-base" build-essential \
    gstreamer1.0-plugins-good python3-colcon-common-extensions python3-venv
python3 -c "import cv2" || apt-get install -y --no-install-recommends python3-opencv
rm -rf /var/lib/apt/lists/*

python3 -m venv --system-site-packages /opt/firetrack/venv
/opt/firetrack/venv/bin/pip install --no-cache-dir -r requirements-ros.txt "$@"
# shellcheck source=/dev/null
source "/opt/ros/$release/setup.bash"
/opt/firetrack/venv/bin/python -m colcon build --merge-install --install-base /opt/firetrack/install
rm -rf build log

#!/usr/bin/env bash
# shellcheck source=/dev/null
set -e
source /opt/firetrack/install/setup.bash
# px4_msgs must match the firmware, so it is mounted, and built on the first start.
if [ -d /px4_msgs ]; then
    [ -f /px4_msgs/package.xml ] || { echo "PX4_MSGS is not a clone of px4_msgs." >&2; exit 2; }
    colcon --log-base /dev/null build --paths /px4_msgs --merge-install \
        --build-base /root/.cache/px4_msgs/build --install-base /root/.cache/px4_msgs/install
    source /root/.cache/px4_msgs/install/local_setup.bash
fi
exec "$@"

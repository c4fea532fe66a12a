#!/usr/bin/env bash
# shellcheck source=/dev/null
set -e
source /opt/firetrack/install/setup.bash
# px4_msgs must match the firmware, so it is mounted, and built on the first start.
if [ -f /px4_msgs/package.xml ]; then
    colcon --log-base /dev/null build --paths /px4_msgs --merge-install \
        --build-base /root/.cache/px4_msgs/build --install-base /root/.cache/px4_msgs/install
    source /root/.cache/px4_msgs/install/local_setup.bash
fi
exec "$@"

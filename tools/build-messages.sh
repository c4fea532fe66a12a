#!/usr/bin/env bash
# Builds fire_msgs, and stand-ins for px4_msgs and tf2_msgs where the real ones are absent, into
# the virtual environment $1, and writes $1/ros.sh, which puts them on the path.
# Uses the ROS 2 that is sourced, or else the wheels of release $2.
set -euo pipefail
venv=$(realpath "$1")
export PATH="$venv/bin:$PATH"
echo "export PATH=\"$venv/bin:\$PATH\"" > "$venv/ros.sh"

if [ -z "${ROS_DISTRO:-}" ]; then
    if [ "$(uname -sm)" != "Linux x86_64" ]; then
        echo "No ROS 2 is sourced and its wheels are for x86_64 Linux only; the nodes are left out."
        exit 0
    fi
    pip install --quiet -r "tools/ros-$2.txt" -r tools/colcon.txt
    # These files keep a folder of the machine that built the wheels, and CMake stops on it.
    grep -rlZ --include='*Export.cmake' /opt/python/ "$venv/share" |
        xargs -0r sed -i -E 's|(INTERFACE_INCLUDE_DIRECTORIES) ".*/opt/python/.*"|\1 ""|' || true
    echo "export AMENT_PREFIX_PATH=\"$venv\" CMAKE_PREFIX_PATH=\"$venv\"" >> "$venv/ros.sh"
fi
for tool in cmake c++; do
    command -v $tool > /dev/null || { echo "Building the messages needs $tool." >&2; exit 1; }
done

source "$venv/ros.sh"
packages=(src/fire_msgs)
for name in px4_msgs tf2_msgs; do
    python -c "import $name" 2> /dev/null || packages+=("test/stand_ins/$name")
done
python -m colcon --log-base "$venv/ros/log" build --paths "${packages[@]}" --merge-install \
    --event-handlers console_direct- \
    --build-base "$venv/ros/build" --install-base "$venv/ros/install" \
    --cmake-args -DBUILD_TESTING=OFF -Wno-dev -DPython3_EXECUTABLE="$venv/bin/python"
echo "source \"$venv/ros/install/local_setup.bash\"" >> "$venv/ros.sh"

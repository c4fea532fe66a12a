import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from listening import diagnosed

from fire_tracking.launch_plan import onboard_plan
from helpers import ROOT

LOOPBACK_UP = """
import fcntl, socket, struct
SIOCSIFFLAGS, UP_AND_MULTICAST = 0x8914, 0x1001
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", UP_AND_MULTICAST))
"""
# Root's node in the container's place, and the host's listener as nobody, who may only read.
TWO_USERS = """
"$0" -c "$1"
FASTRTPS_DEFAULT_PROFILES_FILE=$3 FASTDDS_DEFAULT_PROFILES_FILE=$3 \\
    "$0" -m fire_tracking.nodes.watchdog &
trap "kill $!; wait" EXIT
setpriv --reuid 65534 --inh-caps +dac_read_search --ambient-caps +dac_read_search "$0" -c "$2"
"""
LISTENER = """
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
rclpy.init(args=["--ros-args", "--disable-external-lib-logs"])
node, heard = rclpy.create_node("host"), rclpy.Future()
node.create_subscription(DiagnosticArray, "/diagnostics", heard.set_result, 1)
rclpy.spin_until_future_complete(node, heard, timeout_sec=30)
print(heard.result().status[0].name)
"""


def port_locks_in_one_life(graph):
    graph.start(onboard_plan({})[-1])
    diagnosed(graph, "the pipeline has not started")
    files = Path(f"/proc/{graph.processes['watchdog'].pid}/fd").iterdir()
    locks = {p: p.read_bytes() for p in map(Path.resolve, files) if p.match("*_port*_el")}
    graph.stop("watchdog")
    return locks


def test_a_node_keeps_off_a_killed_ones_ports_and_clears_away_no_other_programs(graph):
    # After a real kill, whether Fast DDS clears these away first is a matter of timing.
    left = port_locks_in_one_life(graph)
    for lock, content in left.items():
        lock.write_bytes(content)
    others = [Path(f"/dev/shm/fastrtps_port9{os.getpid():07}{end}") for end in ("", "_el")]
    try:
        for file in others:
            file.touch()
        assert port_locks_in_one_life(graph).keys() - left
        assert all(file.exists() for file in others)
    finally:
        for file in others:
            file.unlink(missing_ok=True)


def test_the_containers_root_is_heard_by_another_user(tmp_path):
    if os.geteuid() or subprocess.run(["unshare", "--net", "true"]).returncode:
        pytest.skip("needs root, to be two users on a network of its own")
    (profile,) = {
        re.search("PROFILES_FILE=/opt/firetrack/source/(.+)", file.read_text())[1]
        for file in ROOT.glob("docker/*.Dockerfile")
    }
    # That network has only loopback. The LOCALHOST range would bring shared memory back.
    environment = os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "HOME": str(tmp_path)}
    script = TWO_USERS, sys.executable, LOOPBACK_UP, LISTENER, ROOT / profile
    heard = subprocess.check_output(["unshare", "--net", "bash", "-ec", *script], env=environment)
    assert b"fire_watchdog" in heard

"""Runs a launch plan without `ros2 launch`, on a private domain, with a node to watch it from."""

import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from fire_perception.errors import BAD_INPUT, InputError
from fire_perception.nodes.base import message_class
from fire_tracking.launch_plan import Process, local_discovery

DEVTOOL_NODES = ("replay", "simulator")


class Graph:
    def __init__(self, namespace: str = "") -> None:
        self.namespace, self.domain = f"/{namespace}", 20 + secrets.randbelow(80)
        os.environ.update(local_discovery())
        self.context = rclpy.Context()
        rclpy.init(
            args=[],
            context=self.context,
            domain_id=self.domain,
            signal_handler_options=SignalHandlerOptions.NO,
        )
        self.node = rclpy.create_node("onlooker", namespace=self.namespace, context=self.context)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)
        self.folder = tempfile.TemporaryDirectory()
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, *plan: Process) -> None:
        for process in plan:
            file = Path(self.folder.name, f"{process.executable}.yaml")
            file.write_text(
                json.dumps(
                    {"/**": {"ros__parameters": {"use_sim_time": False, **process.parameters}}},
                    ensure_ascii=False,
                )
            )
            folder = "devtools.nodes" if process.executable in DEVTOOL_NODES else "nodes"
            module = f"{process.package}.{folder}.{process.executable}"
            command = [sys.executable, "-m", module, "--ros-args"]
            command += ["--params-file", str(file), "-r", f"__ns:={self.namespace}"]
            environment = os.environ | {
                "ROS_DOMAIN_ID": str(self.domain),
                "ROS_LOG_DIR": self.folder.name,
            }
            with file.with_suffix(".txt").open("ab") as log:
                self.processes[process.executable] = subprocess.Popen(
                    command, env=environment, stdout=log, stderr=log
                )

    def log(self, executable: str) -> str:
        return Path(self.folder.name, f"{executable}.txt").read_text(errors="replace")

    def resident_mb(self, executable: str) -> float:
        pages = Path(f"/proc/{self.processes[executable].pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE") / 2**20

    def listen(self, topic: str, message_type: str, qos: Any = 100) -> list[Any]:
        """A list that fills as `until` spins."""
        messages: list[Any] = []
        self.node.create_subscription(message_class(message_type), topic, messages.append, qos)
        return messages

    def until(self, done: Callable[[], object], timeout_s: float) -> bool:
        """Spins until `done`. A node that fails meanwhile raises, with what it said."""
        end_s = time.monotonic() + timeout_s
        while not done():
            for name, process in self.processes.items():
                if process.poll():
                    said = self.log(name).strip()
                    if process.returncode == BAD_INPUT:
                        raise InputError(said.rpartition("firetrack: ")[2])
                    raise RuntimeError(f"{name} ended with status {process.returncode}:\n{said}")
            if time.monotonic() > end_s:
                return False
            self.executor.spin_once(0.02)
        return True

    def call(self, service: str, service_type: str, **request: Any) -> Any:
        kind = message_class(service_type)
        client = self.node.create_client(kind, service)
        for _ in range(10):  # The first call can be lost while the two sides find each other.
            if self.until(client.service_is_ready, 3):
                answer = client.call_async(kind.Request(**request))
                if self.until(answer.done, 3):
                    self.node.destroy_client(client)
                    return answer.result()
        raise TimeoutError(f"{service} does not answer")

    def stop(self, executable: str, how: int = signal.SIGINT) -> int:
        process = self.processes.pop(executable)
        process.send_signal(how)
        try:
            return process.wait(20)
        finally:
            process.kill()

    def close(self) -> None:
        for executable in list(self.processes):
            self.stop(executable)
        self.executor.shutdown()
        self.node.destroy_node()
        self.context.try_shutdown()
        self.folder.cleanup()

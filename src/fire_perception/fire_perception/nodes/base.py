"""What every node has: settings as parameters, diagnostics, a worker thread and a clean exit."""

import array
import importlib
import logging
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

from fire_perception.command_line import hide_secrets_from_ps
from fire_perception.errors import BAD_INPUT, InputError, one_line
from fire_perception.nodes.shared_memory import dead_ports_held, mark_our_ports
from fire_perception.process import stop_signals, tune_for_frames
from fire_perception.settings import AnyGroup, declared, flattened, validated
from fire_perception.sources.address import without_secrets

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
# A level, a line that says why, and figures.
Health = tuple[bytes, str, dict[str, Any]]

DIAGNOSTICS_S = 0.2
# Everything is missing at first, which is published but not worth a line in the log.
QUIET_START_S = 2.0
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@cache
def message_class(message_type: str) -> Any:
    package, folder, name = message_type.split("/")
    return getattr(importlib.import_module(f"{package}.{folder}"), name)


SEQUENCE_CODES = {"data": "B", "d": "d", "cropped": "H"} | dict.fromkeys(
    ("circles", "age", "spread_rate", "spread_rate_sigma", "spread_direction"), "f"
)


def make(message_type: str, /, **fields: Any) -> Any:
    for name, code in SEQUENCE_CODES.items():
        # Any other kind of sequence is checked element by element.
        if isinstance(values := fields.get(name), np.ndarray):
            fields[name] = array.array(code)
            fields[name].frombytes(values.view(np.uint8))
    return message_class(message_type)(**fields)


class FireNode(Node):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        mark_our_ports()
        self.stopping = threading.Event()
        self.failed = False
        # By the name of a stage, what says how it is.
        self.checks: dict[str, Callable[[], Health]] = {}
        self._levels: dict[str, bytes] = {}
        self._threads: list[threading.Thread] = []
        log = logging.getLogger("firetrack")
        log.handlers, log.propagate = [_ToRos(self)], False
        log.setLevel(logging.INFO)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)

    def read_settings(self, group: type[AnyGroup], strict: bool) -> AnyGroup:
        """One file serves all nodes, so unless `strict`, groups that this one lacks are passed
        over.
        """
        given = {name: parameter.value for name, parameter in self._parameter_overrides.items()}
        ours = {
            name: value
            for name, value in given.items()
            if name.split(".")[0] in group.model_fields
            or (strict and name != "use_sim_time" and not name.startswith("qos_overrides"))
        }
        settings = validated(group, ours)
        values = flattened(settings.model_dump())
        for name, field in declared(group):
            about = ParameterDescriptor(
                description=field.description, read_only=True, dynamic_typing=True
            )
            # Anyone on the network can read a parameter, and bags record them.
            shown = without_secrets(values[name]) if isinstance(values[name], str) else values[name]
            self.declare_parameter(name, shown, about, ignore_override=True)
        return settings

    def now_ns(self) -> int:
        return self.get_clock().now().nanoseconds

    def repeat(self, work: Callable[[], object]) -> None:
        """Calls `work`, which should wait briefly when idle, on a thread of its own until the
        end.
        """

        def loop() -> None:
            try:
                while not self.stopping.is_set():
                    work()
            except Exception:  # A node that lived on without its worker would look healthy.
                self.get_logger().fatal(traceback.format_exc())
                self.failed = True
                self.stopping.set()

        self._threads.append(threading.Thread(target=loop, daemon=True))

    def begin(self) -> None:
        self._begun_s = time.monotonic()
        self.repeat(self._report)
        for thread in self._threads:
            thread.start()

    def end(self) -> None:
        self.stopping.set()
        for thread in self._threads:
            thread.join(5.0)

    def _report(self) -> None:
        """On wall time, so that a stopped simulated clock does not silence it."""
        report = DiagnosticArray()
        report.header.stamp = self.get_clock().now().to_msg()
        for stage, check in list(self.checks.items()):
            level, message, figures = check()
            values = [
                KeyValue(key=key, value=f"{v:.1f}" if isinstance(v, float) else str(v))
                for key, v in figures.items()
            ]
            name, place = (
                f"{self.get_fully_qualified_name()}: {stage}",
                f"firetrack:{self.get_namespace()}",
            )
            report.status.append(
                DiagnosticStatus(
                    level=level, name=name, message=message, hardware_id=place, values=values
                )
            )
            if time.monotonic() - self._begun_s < QUIET_START_S:
                continue
            if level != self._levels.get(stage, OK):
                logging.getLogger("firetrack").log(
                    logging.INFO if level == OK else logging.WARNING, "%s: %s", stage, message
                )
            self._levels[stage] = level
        self._diagnostics.publish(report)
        self.stopping.wait(DIAGNOSTICS_S)


class Pulse:
    """How often something happens, and how long ago it last did."""

    def __init__(self) -> None:
        self.last_s, self.period_s, self.count = time.monotonic(), 0.0, 0

    def beat(self) -> None:
        now_s = time.monotonic()
        if self.count:
            self.period_s += (min(now_s - self.last_s, 2.0) - self.period_s) / min(self.count, 20)
        self.last_s, self.count = now_s, self.count + 1

    @property
    def age_s(self) -> float:
        return time.monotonic() - self.last_s

    @property
    def stopped(self) -> bool:
        return not self.count or self.age_s > max(0.6, 2.5 * self.period_s)

    @property
    def hz(self) -> float:
        return 0.0 if self.stopped or not self.period_s else 1 / self.period_s


class _ToRos(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self.logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties a severity to each line that logs.
        if record.levelno >= logging.WARNING:
            self.logger.warning(record.getMessage())
        else:
            self.logger.info(record.getMessage())


@dead_ports_held()
def run(build: Callable[[], FireNode]) -> None:
    """Spins until a signal, and finishes the node's files while it can still publish."""
    hide_secrets_from_ps()
    tune_for_frames()
    signalled = threading.Event()
    for number in stop_signals():
        signal.signal(number, lambda *_: signalled.set())
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = build()
    except (InputError, OSError) as error:
        print(f"firetrack: {one_line(error)}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    node.begin()
    try:
        while not (signalled.is_set() or node.stopping.is_set()):
            executor.spin_once(0.1)
    finally:
        node.end()
        executor.shutdown()
        node.destroy_node()
        rclpy.try_shutdown()
    sys.exit(int(node.failed))

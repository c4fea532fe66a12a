"""The whole graph against the simulated aircraft. px4_msgs may be the stand-in from
test/stand_ins.
"""

import json
import math
import re
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import rclpy
from listening import MAP, TRACKS, diagnosed, fresh, wait
from rclpy.qos import qos_profile_sensor_data

from fire_perception.nodes.base import LATCHED, OK, WARN, make, message_class
from fire_tracking.devtools.simulator.flight import ORIGIN, Flight
from fire_tracking.devtools.simulator.settings import FlightSettings
from fire_tracking.inputs.config import read_settings
from fire_tracking.launch_plan import onboard_plan, sim_plan
from fire_tracking.pose import px4
from fire_tracking.pose.topics import PX4_TOPICS
from fire_tracking.settings import Settings
from fire_tracking.topics import TYPES
from helpers import summary

GUIDE, MARK = (
    ("fire/set_guidance", "fire_msgs/srv/SetGuidance"),
    ("fire/mark", "fire_msgs/srv/MarkFire"),
)
SIMULATED = {
    "simulator.seed": 4,
    "simulator.fps": 6,
    "simulator.roughness": 0,
    "ground.level_sigma_m": 3,
}


def px4_name(way, topic):
    return px4.topic_name(
        "/simulated_px4", way, topic, message_class(f"px4_msgs/msg/{px4.TYPES[topic]}"), True
    )


def from_px4(graph, way, topic):
    return graph.listen(
        px4_name(way, topic), f"px4_msgs/msg/{px4.TYPES[topic]}", qos_profile_sensor_data
    )


def largest(maps):
    return max(maps[-1].fires, key=lambda fire: fire.radius)


def test_a_closed_loop_flight(graph, firetrack, tmp_path):
    crew = {"type": "Point", "coordinates": ORIGIN.to_lonlat(np.array([0, 900.0])).tolist()}
    zones = tmp_path / "zones.geojson"
    zones.write_text(
        json.dumps({"type": "Feature", "geometry": crew, "properties": {"radius": 50}})
    )
    settings = {"simulator.shape": "ring", "output.record": True, "targets.exclusions": str(zones)}
    graph.start(*sim_plan({}, SIMULATED | settings))
    maps, tracks = graph.listen("fire/map", MAP, LATCHED), graph.listen("fire/tracks", TRACKS)
    targets = graph.listen("fire/suppression_targets", "fire_msgs/msg/SuppressionTargetArray")
    markers, clouds = (
        graph.listen("fire/markers", "visualization_msgs/msg/MarkerArray"),
        graph.listen("fire/points", "sensor_msgs/msg/PointCloud2"),
    )
    lines = graph.listen("fire/lines", "fire_msgs/msg/FlameLineArray")
    transforms = graph.listen("/tf", "tf2_msgs/msg/TFMessage")
    beats, setpoints, commands = (
        from_px4(graph, "in", t)
        for t in ("offboard_control_mode", "trajectory_setpoint", "vehicle_command")
    )
    places, statuses = (
        from_px4(graph, "out", t) for t in ("vehicle_local_position", "vehicle_status")
    )
    wait(graph, lambda: maps and len(maps[-1].fires) >= 3 and targets and targets[-1].targets)
    assert beats == setpoints == commands == []
    diagnosed(graph, "exclusion zones in force: #1", OK)
    listed = dict(graph.node.get_topic_names_and_types())
    ours = {
        name.removeprefix("/uav/"): kind
        for name, (kind,) in listed.items()
        if name.startswith("/uav/")
    }
    assert ours.items() <= TYPES.items()

    spots = Flight(FlightSettings(seed=4)).blaze.spots
    mapped = np.array([fire.location.position[:2] for fire in fresh(graph, maps, 2).fires])
    assert np.sum(np.linalg.norm(mapped[:, None] - spots, axis=-1).min(0) < 12) >= 2
    assert not graph.call(*GUIDE, mode=2, fire_id=999).success
    # Young fires join each other, so an id may be gone by the time that it is asked for.
    wait(graph, lambda: graph.call(*GUIDE, mode=2, fire_id=largest(maps).id).success)
    fire, start = largest(maps), len(tracks)

    def on_it(track):
        apart_m = math.dist(track.location.position[:2], fire.location.position[:2])
        return track.state == 1 and apart_m < fire.radius + 10

    wait(graph, lambda: math.dist((places[-1].x, places[-1].y), (places[0].x, places[0].y)) > 25)
    assert np.mean([any(map(on_it, m.tracks)) for m in tracks[start:]]) >= 0.95
    assert all(
        np.isnan([*m.acceleration, *m.jerk, m.yawspeed]).all() and np.isfinite(m.position).all()
        for m in setpoints
    )
    assert {m.timestamp for m in beats} == {0}
    assert {m.command for m in commands} == {px4.GIMBAL_CONFIGURE, px4.GIMBAL_PITCH_YAW}
    assert {"aircraft", "footprint", "fires", "ellipses", "ids", "fronts", "exclusions"} <= {
        marker.ns for marker in markers[-1].markers
    }
    assert max(len(line.points) for line in lines[-1].lines) > 3
    assert len(clouds[-1].data) == 16 * clouds[-1].width > 0
    assert transforms[-1].transforms[0].transform.translation.z == pytest.approx(
        -places[-1].z, abs=1
    )

    aimed = targets[-1].targets[0].fire_id
    assert graph.call(*MARK, fire_id=aimed, action=2).success
    assert aimed not in [target.fire_id for target in fresh(graph, targets, 5).targets]

    # With perception gone, guidance holds, then falls silent, and PX4's own failsafe takes over.
    graph.stop("onboard")
    diagnosed(graph, "holding: the fire map is stale")
    wait(graph, lambda: statuses[-1].nav_state != px4.OFFBOARD)
    assert (statuses[-1].failsafe, statuses[-1].nav_state_user_intention) == (True, px4.OFFBOARD)
    (recording,) = tmp_path.glob(".local/state/firetrack/bags/*")
    firetrack("run", recording, "--out", "again")
    assert summary("again")["fires"] >= 3


def test_the_gimbal_yields_to_the_operator(graph):
    graph.start(*sim_plan({}, SIMULATED))
    maps, commands, beats = (
        graph.listen("fire/map", MAP, LATCHED),
        from_px4(graph, "in", "vehicle_command"),
        from_px4(graph, "in", "offboard_control_mode"),
    )
    operator = graph.node.create_publisher(
        message_class("px4_msgs/msg/VehicleCommand"), px4_name("in", "vehicle_command"), 1
    )
    wait(graph, lambda: maps and maps[-1].fires)
    wait(graph, lambda: graph.call(*GUIDE, mode=1, nearest=True).success)
    assert not graph.call(*GUIDE, mode=1, fire_id=0).success
    places = from_px4(graph, "out", "vehicle_local_position")
    wait(graph, lambda: places)

    def points_at_the_largest():
        fire, here = largest(maps), places[-1]
        east, north, up = fire.location.position - (here.y, here.x, -here.z)
        pitch_deg = math.degrees(math.atan2(up, math.hypot(east, north)))
        chosen = graph.call(*GUIDE, mode=1, fire_id=fire.id).success
        return chosen and abs(fresh(graph, commands, 2).param1 - pitch_deg) < 2

    # A young fire's position is still settling.
    wait(graph, points_at_the_largest)
    operator.publish(
        make(
            "px4_msgs/msg/VehicleCommand",
            command=px4.SET_ROI_LOCATION,
            source_component=190,
            param5=ORIGIN.latitude_deg,
            param6=ORIGIN.longitude_deg,
            param7=ORIGIN.amsl_m,
        )
    )
    diagnosed(graph, "the operator took the gimbal")
    fresh(graph, maps)
    before = len(commands)
    fresh(graph, maps, 2)
    assert (len(commands), beats) == (before, [])

    graph.stop("simulator")
    wait(graph, lambda: "PX4 has fallen silent" in graph.call(*GUIDE, mode=2, fire_id=1).message)


def test_each_killed_node_is_reported_and_the_map_outlives_it(graph, tmp_path):
    plan = {
        p.executable: p
        for p in sim_plan({"composed": "false"}, SIMULATED | {"ground.journal": str(tmp_path)})
    }
    graph.start(*plan.values())
    maps, tracks, alerts = (
        graph.listen("fire/map", MAP, LATCHED),
        graph.listen("fire/tracks", TRACKS),
        graph.listen("fire/alerts", MAP),
    )
    wait(graph, lambda: maps and len(maps[-1].fires) >= 3)
    before, run_id = fresh(graph, maps, 3), tracks[-1].run_id
    for name in ("tracker", "detector", "guidance", "simulator", "watchdog"):
        diagnosed(graph, "tracks are flowing", OK)
        graph.stop(name, signal.SIGKILL)
        diagnosed(graph, f"{name} has stopped")
        graph.start(plan[name])
        fresh(graph, tracks, 3)
    after = fresh(graph, maps, 2)
    assert (after.map_id, tracks[-1].run_id != run_id) == (before.map_id, True)
    now = {fire.id: fire for fire in after.fires}
    # A fire's position lies on one of its flames, and may move to another as it takes more in.
    kept = [
        math.dist(fire.location.position, now[fire.id].location.position)
        - max(now[fire.id].radius - fire.radius, 0)
        for fire in before.fires
        if fire.id in now
    ]
    assert len(kept) >= 3 and max(kept) < 15
    alerted = [message.fires[0].id for message in alerts]
    assert len(set(alerted)) == len(alerted)
    assert (tmp_path / "uav" / "fires.geojson").exists()


def test_a_silent_or_misnamed_px4_topic_is_named_and_tracks_go_on(graph, clip):
    settings = {"camera.loop": True, "pose.gimbal": True}
    graph.start(*onboard_plan({"camera": str(clip), "pose_source": "px4"}, settings))
    tracks = graph.listen("fire/tracks", TRACKS)
    diagnosed(graph, "is silent; check the uXRCE-DDS agent", WARN)
    kind = message_class("px4_msgs/msg/VehicleLocalPosition")
    graph.node.create_publisher(kind, "fmu/out/vehicle_local_position_v9", qos_profile_sensor_data)
    diagnosed(graph, "vehicle_local_position_v9 is there", WARN)

    def publisher(topic):
        kind = message_class(f"px4_msgs/msg/{px4.TYPES[topic]}")
        name = px4.topic_name("", "out", topic, kind, True)
        return graph.node.create_publisher(kind, name, qos_profile_sensor_data)

    def speak(out, **fields):
        def send():
            out.publish(out.msg_type(timestamp=time.time_ns() // 1000, **fields))

        return graph.node.create_timer(0.03, send)

    positions, attitudes, _ = map(publisher, PX4_TOPICS)
    diagnosed(graph, "no PX4 topic gives a message; check that the uXRCE-DDS agent", WARN)
    timers = [speak(attitudes, q=[1.0, 0.0, 0.0, 0.0])]
    diagnosed(graph, "check that px4_msgs matches the firmware", WARN)
    timers += [speak(positions, xy_valid=True, z_valid=True)]
    diagnosed(graph, "the gimbal is silent", WARN)
    for timer in timers:
        timer.cancel()
    diagnosed(graph, "PX4 has fallen silent", WARN)
    assert fresh(graph, tracks).tracks


def test_odometry_with_a_fix_locates_and_a_clock_mismatch_is_reported(graph, clip):
    graph.start(
        *onboard_plan(
            {"camera": str(clip)}, {"camera.loop": True, "pose.pitch_deg": -45, "pose.hfov_deg": 70}
        )
    )
    tracks, behind_s = graph.listen("fire/tracks", TRACKS), [0]
    kinds = {"odom": "nav_msgs/msg/Odometry", "gps/fix": "sensor_msgs/msg/NavSatFix"}
    odometry, fixes = (
        graph.node.create_publisher(message_class(kind), topic, qos_profile_sensor_data)
        for topic, kind in kinds.items()
    )

    def send():
        pose, fix = make(kinds["odom"]), make(kinds["gps/fix"], latitude=-33.0, longitude=151.0)
        pose.header.stamp = fix.header.stamp = graph.node.get_clock().now().to_msg()
        pose.header.stamp.sec -= behind_s[0]
        pose.pose.pose.position.z = 100.0
        odometry.publish(pose), fixes.publish(fix)

    graph.node.create_timer(0.03, send)
    wait(
        graph,
        lambda: (
            tracks and tracks[-1].origin.valid and any(t.location.valid for t in tracks[-1].tracks)
        ),
    )
    # Facing east, so every flame is east of the aircraft.
    assert all(151 < t.location.longitude < 151.005 for t in tracks[-1].tracks if t.location.valid)
    behind_s[0] = 10**9
    diagnosed(graph, "different clocks", WARN)
    assert fresh(graph, tracks, 2).tracks and not any(t.location.valid for t in tracks[-1].tracks)


def test_the_documented_settings_file_serves_both_the_launch_file_and_params_file(graph, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "flying.md").read_text()
    file = tmp_path / "my.yaml"
    file.write_text(re.search(r"```yaml\n(.*?pitch_deg.*?)```", page, re.S)[1])
    node = rclpy.create_node(
        "reader",
        context=graph.context,
        cli_args=["--ros-args", "--params-file", str(file)],
        automatically_declare_parameters_from_overrides=True,
    )
    assert node.get_parameter("pose.pitch_deg").value == -45
    assert read_settings(Settings, file).pose.pitch_deg == -45
    node.destroy_node()

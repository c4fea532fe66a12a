import signal
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import pytest
from listening import MAP, TRACKS, diagnosed, fresh, wait
from rclpy.qos import qos_profile_sensor_data

from fire_perception.errors import InputError
from fire_perception.messages import (
    COMPRESSED_IMAGE,
    IMAGE,
    header_message,
    jpeg_message,
    pixels_of,
    stamp_ns_of,
)
from fire_perception.nodes.base import make, message_class
from fire_tracking.launch_plan import Process, onboard_plan, replay_plan
from fire_tracking.nodes.tracker import QOS
from helpers import summary


@pytest.mark.parametrize(("composed", "how"), [("true", signal.SIGTERM), ("false", signal.SIGINT)])
def test_the_nodes_give_the_offline_runs_tracks_and_stop_cleanly(
    firetrack, graph, clip, tmp_path, composed, how
):
    firetrack("run", clip, "--out", "offline")
    fixed = {"camera.lock_step": True, "output.results": str(tmp_path / "live")}
    graph.start(*onboard_plan({"camera": str(clip), "composed": composed}, fixed))
    diagnosed(graph, "clip.mp4: ended")
    for name in list(graph.processes):
        assert (graph.stop(name, how), "Traceback" in graph.log(name)) == (0, False)
    assert Path("live/tracks.txt").read_text() == Path("offline/tracks.txt").read_text()
    assert summary("live")["frames"] == 24


def test_a_lock_step_replay_equals_the_offline_run(firetrack, graph, sequence, tmp_path):
    firetrack("convert", sequence, "--out", "bag")
    firetrack("run", "bag", "--out", "offline")
    arguments = {"bag": str(tmp_path / "bag"), "lock_step": "true", "composed": "false"}
    graph.start(*replay_plan(arguments, tmp_path / "live"))
    alerts = graph.listen("fire/alerts", MAP, QOS["fire/alerts"])
    wait(graph, lambda: graph.processes["replay"].poll() == 0)
    assert Path("live/tracks.txt").read_text() == Path("offline/tracks.txt").read_text()
    wait(graph, lambda: len(alerts) >= 3)


def test_a_looping_bag_resets_cleanly(firetrack, graph, sequence, tmp_path):
    firetrack("convert", sequence, "--out", "bag")
    graph.start(
        *replay_plan(
            {"bag": str(tmp_path / "bag"), "lock_step": "true", "loop": "true"}, tmp_path / "live"
        )
    )
    tracks = graph.listen("fire/tracks", TRACKS)
    # The first pass may be over before this test's own node is discovered.
    wait(graph, lambda: any(m.tracks for m in tracks))
    lap = next(m.origin.reset_count for m in tracks if m.tracks)
    wait(
        graph,
        lambda: tracks[-1].origin.reset_count > lap and any(t.fire_id for t in tracks[-1].tracks),
    )
    first, again = (
        {t.id for m in tracks if (m.origin.reset_count > lap) == later for t in m.tracks}
        for later in (False, True)
    )
    assert max(first) < min(again)


def test_a_best_effort_driver_is_heard_through_bad_frames_new_sizes_overload_and_a_freeze(
    graph, pictures
):
    graph.start(*onboard_plan({"image_topic": "cam/rgb"}))
    tracks, marked = (
        graph.listen("fire/tracks", TRACKS),
        graph.listen("fire/image_annotated", IMAGE, 2),
    )
    detections = graph.listen("fire/detections", "fire_msgs/msg/FireDetectionArray")
    diagnosed(graph, "nothing on /uav/cam/rgb")
    driver = graph.node.create_publisher(
        message_class(COMPRESSED_IMAGE), "cam/rgb/compressed", qos_profile_sensor_data
    )
    sent, shown = [], [pictures]

    def send():
        sent.append(time.time_ns())
        message = jpeg_message(
            make, header_message(make, sent[-1], "eye"), shown[0][len(sent) % len(shown[0])]
        )
        message.data = message.data[: 10 if shown[1:] else None]
        driver.publish(message)

    timer = graph.node.create_timer(0.1, send)
    wait(graph, lambda: tracks and tracks[-1].tracks and marked and detections)
    assert (tracks[-1].header.frame_id, stamp_ns_of(tracks[-1].header.stamp) in sent) == (
        "eye",
        True,
    )
    assert (pixels_of(marked[-1]).shape, len(detections[-1].image.data)) == ((352, 626, 3), 0)
    assert (tracks[-1].status.sight, tracks[-1].status.pose) == (1, 3)
    assert not any(track.location.valid for track in tracks[-1].tracks)
    shown.append("cut short")
    diagnosed(graph, "not a picture")
    shown[:] = [[cv2.resize(picture, (800, 600)) for picture in pictures]]
    wait(graph, lambda: tracks[-1].source_height == 600)
    timer.timer_period_ns = 2_000_000
    wait(graph, lambda: tracks[-1].status.overloaded and tracks[-1].status.frames_dropped)
    timer.timer_period_ns, shown[0] = 100_000_000, pictures[:1]
    diagnosed(graph, "frozen")
    wait(graph, lambda: tracks[-1].status.sight == 6)


def test_a_stream_is_opened_again_and_its_password_stays_hidden(graph, pictures):
    serving = threading.Event()

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if serving.is_set() else 503)
            self.end_headers()
            for picture in pictures * 50:
                if not serving.is_set():
                    return
                jpeg = cv2.imencode(".jpg", picture)[1].tobytes()
                self.wfile.write(
                    b"--x\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
                    % (len(jpeg), jpeg)
                )
                time.sleep(0.04)

    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        events = graph.listen("/parameter_events", "rcl_interfaces/msg/ParameterEvent")
        reports = graph.listen("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray")
        graph.start(
            *onboard_plan({"camera": f"http://me:hunter2@127.0.0.1:{server.server_port}/a"})
        )
        tracks = graph.listen("fire/tracks", TRACKS)
        for _ in range(2):
            diagnosed(graph, "NOT LOOKING FOR FIRE")
            diagnosed(graph, "***@127.0.0.1")
            serving.set()
            fresh(graph, tracks, 5)
            serving.clear()
        shown = graph.call(
            "firetrack/get_parameters", "rcl_interfaces/srv/GetParameters", names=["camera.source"]
        )
        server.shutdown()
    assert {message.status.sight for message in tracks} == {1}
    assert "127.0.0.1" in str(shown)
    assert "hunter2" not in f"{shown} {events} {reports} {graph.log('onboard')}"


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"detector.model": __file__}, "not an ONNX model"),
        ({"tracker.lifetime": 2}, "tracker.lifetime_s"),
        ({"camera.source": "/none.mp4"}, "no such file"),
    ],
)
def test_a_node_that_cannot_start_says_why_and_exits(graph, parameters, cause):
    graph.start(Process("fire_tracking", "onboard", parameters))
    with pytest.raises(InputError, match=cause):
        wait(graph, lambda: False)
    assert "Traceback" not in graph.log("onboard")

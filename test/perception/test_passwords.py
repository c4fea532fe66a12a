import socket
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fire_perception.sources.address import without_secrets


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('gst:rtspsrc user-pw="a ! b" latency=0 ! x', "gst:rtspsrc user-pw=*** latency=0 ! x"),
        ("gst:rtspsrc user-pw='a b=c' ! x", "gst:rtspsrc user-pw=*** ! x"),
        (r'gst:rtspsrc user-pw=(string)"a\" ! b" ! x', "gst:rtspsrc user-pw=*** ! x"),
        ('gst:rtspsrc user-pw="never closed ! x', "gst:rtspsrc user-pw=***"),
        ("gst:rtspsrc user-pw=not quoted ! x", "gst:rtspsrc user-pw=*** ! x"),
        ("gst:rtspsrc user-pw = a ! x", "gst:rtspsrc user-pw = *** ! x"),
        ("gst:rtspsrc user-pw=a&b!c ! x", "gst:rtspsrc user-pw=*** ! x"),
        ("souphttpsrc proxy-pw=a user-pw=b", "souphttpsrc proxy-pw=*** user-pw=***"),
        ("gst:rtspsrc location=rtsp://h user-pw=a@b ! x", "gst:rtspsrc location=rtsp://*** ! x"),
        ("rtsp:/me:a@h/s: no such file", "rtsp:/***@h/s: no such file"),
        ("rtsp:/h/s?auth=a: no such file", "rtsp:/h/s?***: no such file"),
        ("rtsp//me:a@h/s", "rtsp//me:***@h/s"),
        ("me:a@h/s", "me:***@h/s"),
        ("camera:=RTSP://me:a b@h/s", "camera:=RTSP://***@h/s"),
        ("rtmps:/h/live/a", "rtmps:/h/live/***"),
    ],
)
def test_only_the_secret_is_hidden_however_it_is_written(text, shown):
    assert without_secrets(text) == shown == without_secrets(shown)


@pytest.mark.parametrize(
    "text", ["C:/me@work/a.mp4", "rtsp://h:554/s", "--set compass=3: must be KEY=VALUE"]
)
def test_text_without_a_secret_is_left_alone(text):
    assert without_secrets(text) == text


@given(st.lists(st.sampled_from([*"§ @/:?#&=!'\"\\", "pw=", "://"])).map("§".join))
def test_no_part_of_any_password_is_shown(password):
    quoted = password.replace("\\", "\\\\").replace('"', '\\"')
    for text in (f"rtsp://me:{password}@h/s", f'gst:rtspsrc user-pw="{quoted}" ! x'):
        assert "§" not in without_secrets(text)


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", "rtsp:/me:hunter2@127.0.0.1/a"),
        ("run", "rtspsrc user-pw=hunter2 ! decodebin"),
        ("detect", "rtsp://me:hunter2@127.0.0.1/a", "--out", "boxes.json"),
    ],
)
def test_an_address_that_is_taken_for_a_file_is_refused_without_its_password(firetrack, arguments):
    outcome = firetrack(*arguments, ok=False)
    outcome.refused("***", "no such file")
    assert "hunter2" not in outcome.out + outcome.err


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_ps_does_not_show_the_password_and_the_camera_still_gets_it(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as camera:
        camera.settimeout(60)
        url = f"http://127.0.0.1:{camera.getsockname()[1]}/a?token=hunter2"
        code = "from fire_tracking.cli.main import main; main()"
        with subprocess.Popen([sys.executable, "-c", code, "run", url], cwd=tmp_path) as run:
            try:
                with camera.accept()[0] as connection:
                    request = connection.recv(1000)
                    shown = Path(f"/proc/{run.pid}/cmdline").read_bytes()
            finally:
                run.kill()
    assert b"token=hunter2" in request
    assert shown.rstrip(b"\0").endswith(b"/a?***")

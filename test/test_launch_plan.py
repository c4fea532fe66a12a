import pytest

from fire_perception.errors import InputError
from fire_tracking.launch_plan import onboard_plan, replay_plan, sim_plan


def names(plan):
    return [process.executable for process in plan]


def test_the_default_is_one_process_and_a_watchdog_and_no_guidance():
    assert names(onboard_plan({})) == ["onboard", "watchdog"]
    assert names(onboard_plan({"composed": "False"})) == ["detector", "tracker", "watchdog"]
    assert names(
        onboard_plan({"composed": "false", "camera": "/dev/video0", "guidance": "true"})
    ) == ["camera", "detector", "tracker", "watchdog", "guidance"]


def test_arguments_override_the_config_file_and_get_their_types(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "detector: {backend: cuda, threads: 3}\ntracker: {lifetime_s: 2}"
    )
    (process, _) = onboard_plan(
        {"config": str(tmp_path / "c.yaml"), "backend": "openvino", "record": "true", "model": ""}
    )
    assert process.parameters == {
        "detector.backend": "openvino",
        "detector.threads": 3,
        "tracker.lifetime_s": 2.0,
        "output.record": True,
    }


@pytest.mark.parametrize(
    "arguments", [{"backend": "tpu"}, {"guidance": "maybe"}, {"camera": "none.mp4"}]
)
def test_a_mistake_stops_the_launch(arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        onboard_plan(arguments)


def test_simulation_and_replay_touch_neither_the_real_map_nor_the_real_px4_topics(tmp_path):
    (tmp_path / "a.mcap").touch()
    (tmp_path / "c.yaml").write_text("ground.journal: /maps\npose.px4_namespace: uav_1")
    given = {"config": str(tmp_path / "c.yaml"), "bag": str(tmp_path / "a.mcap")}
    for process in (*sim_plan(given), *replay_plan(given, tmp_path)):
        assert process.parameters["ground.journal"] == ""
        assert process.parameters["pose.px4_namespace"] in ("/simulated_px4", "/replayed_px4")

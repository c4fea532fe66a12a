"""Every setting of a run, by group."""

from fire_perception.settings import Group, PerceptionSettings, setting
from fire_tracking.devtools.simulator.settings import FlightSettings
from fire_tracking.geometry.settings import GroundSettings
from fire_tracking.guidance.settings import GuidanceSettings
from fire_tracking.mapping.settings import TargetSettings
from fire_tracking.pose.settings import PoseSettings
from fire_tracking.tracker.settings import TrackerSettings


class OutputSettings(Group):
    results: str = setting("", "A new folder in which a node writes what `firetrack run` would.")
    video: bool = setting(False, "With results: also a marked-up video.")
    record: bool = setting(False, "A node records a bag that can replay the flight.")
    record_folder: str = setting("~/.local/state/firetrack/bags", "Where those bags go.")
    record_limit_gb: float = setting(
        20.0, "Recording stops when that folder holds this much. Nothing is deleted.", 0.001, 1e6
    )


class Settings(PerceptionSettings):
    tracker: TrackerSettings = TrackerSettings()
    pose: PoseSettings = PoseSettings()
    ground: GroundSettings = GroundSettings()
    targets: TargetSettings = TargetSettings()
    guidance: GuidanceSettings = GuidanceSettings()
    output: OutputSettings = OutputSettings()
    simulator: FlightSettings = FlightSettings()

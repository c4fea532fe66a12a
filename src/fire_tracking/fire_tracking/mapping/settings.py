"""The settings of suppression targets."""

from fire_perception.settings import Group, setting


class TargetSettings(Group):
    max_error_m: float = setting(15.0, "No target has a larger 95% error radius.", 0.1, 1000)
    expiry_s: float = setting(10.0, "A target lapses this long after its last sighting.", 0.1, 3600)
    lead_s: float = setting(5.0, "A moving head is led by this much of its travel.", 0, 600)
    exclusions: str = setting("", "A GeoJSON, KML or KMZ file of zones that no target may touch.")

"""The settings of the terrain, of pose errors and of the fire map."""

from fire_perception.settings import Group, setting

USUAL_JOURNAL = "~/.local/state/firetrack"


class GroundSettings(Group):
    dem: str = setting("", "A GeoTIFF elevation model, in metres above sea level.")
    dem_sigma_m: float = setting(3.0, "The elevation model's height error.", 0.01, 100)
    level_sigma_m: float = setting(
        30.0, "Without one: how far ground is from take-off level.", 0.1, 1e3
    )
    max_range_m: float = setting(3000.0, "Farther ground gives a bearing and no position.", 10, 2e4)
    gnss_sigma_m: float = setting(
        1.5, "The position error on each axis that does not average out.", 0, 100
    )
    attitude_sigma_deg: float = setting(1.0, "The attitude error that does average out.", 0.01, 20)
    heading_sigma_deg: float = setting(1.0, "The heading error that does not.", 0.01, 45)
    tilt_sigma_deg: float = setting(0.3, "The pitch error that does not.", 0.01, 20)
    confirm_s: float = setting(1.5, "A flame is a fire once seen for this long in all.", 0, 600)
    confirm_score: float = setting(0.5, "Only sightings that score this much count for that.", 0, 1)
    smoke_confirm_s: float = setting(5.0, "The time for smoke.", 0, 600)
    link_m: float = setting(8.0, "Flames with less ground between them are one fire.", 0, 500)
    forecast_s: float = setting(30.0, "How far ahead an outline is predicted.", 0, 600)
    journal: str = setting(
        USUAL_JOURNAL,
        "Where the nodes keep the fire map. Empty keeps nothing. The default follows "
        "`XDG_STATE_HOME`, and is not used while a file is played.",
    )

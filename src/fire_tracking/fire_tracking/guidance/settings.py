"""The limits of guidance."""

from fire_perception.settings import Group, setting


class GuidanceSettings(Group):
    standoff_m: float = setting(
        80.0, "The radius of an orbit, from the fire's edge or head.", 10, 2000
    )
    clearance_m: float = setting(
        40.0, "The nearest to come to any known fire, over the ground.", 5, 2000
    )
    max_speed_m_s: float = setting(5.0, "Horizontal speed.", 0.1, 20)
    max_climb_m_s: float = setting(1.5, "Vertical speed, up or down.", 0.1, 5)
    max_acceleration_m_s2: float = setting(1.5, "Horizontal, and vertical.", 0.1, 5)
    max_turn_deg_s: float = setting(30.0, "The rate of turning to face the fire.", 1, 120)
    min_height_m: float = setting(30.0, "The least height above the canopy.", 5, 1000)
    canopy_m: float = setting(40.0, "The height of the tallest trees.", 0, 120)
    max_height_m: float = setting(
        120.0, "Above the ground, unless the pilot or the floor is higher.", 10, 3000
    )
    max_distance_m: float = setting(500.0, "From where the pilot handed over.", 10, 10_000)
    traffic_m: float = setting(
        1000.0, "An orbit ends when a crewed aircraft will come this near.", 100, 20_000
    )
    stale_s: float = setting(
        1.0, "A map or pose this old is stale, and the aircraft holds.", 0.1, 10
    )
    give_up_s: float = setting(4.0, "After holding this long, the heartbeat stops.", 0.1, 60)

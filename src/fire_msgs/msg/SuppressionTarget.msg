# Advice only. People are not detected, and a crew's backburn looks like a spot fire.
uint32 fire_id

uint8 SPOT_FIRE=1
uint8 HEAD=2
uint8 FIRE=3
uint8 reason

Location aim
# Metres: the true point is this close with 95% probability.
float32 error_radius
# Metres by which the aim leads the flames last seen.
float32 lead
# The last real sighting.
builtin_interfaces/Time last_seen
# Not to be used after this.
builtin_interfaces/Time expires
# Of the flame line at the aim, in radians anticlockwise from east, from 0 to pi. NaN if it has none.
float32 line_direction

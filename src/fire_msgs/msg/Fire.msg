# Connected burning ground, or the origin of a plume whose flames are not seen.

# Unique within map_id, across restarts. When two fires join, the older id stays.
uint32 id
# FireDetection's FIRE or SMOKE.
uint8 kind
Location location
# Metres: the circle about the location that holds all of it.
float32 radius
builtin_interfaces/Time first_seen
# Smoke and crowns hide fire, so a fire is only ever "not seen since".
builtin_interfaces/Time last_seen
# Both are set only by an operator, through fire/mark.
bool declared_out
bool vetoed

# From 0 to 1, and no probability: 0.5 or more is confirmed, or was until it was dismissed.
float32 confidence
# An operator has called it a false alarm.
bool dismissed
# East, north and radius of circles in `map` that together hold its flames and its burnt edge.
float32[] circles

# One unbroken stretch along the foot of a fire's flames. A lone flame is one point.
uint32 fire_id
# In `map`, in order, about a metre apart. Each array below has one value for each.
geometry_msgs/Point32[] points
# Seconds from when each was last seen burning to the fire's last_seen.
float32[] age
# Metres a second at right angles to the line, and its standard deviation. Both are NaN where that
# is not known, and the rate is 0 where it cannot be told from still.
float32[] spread_rate
float32[] spread_rate_sigma
# Radians anticlockwise from east; NaN unless it spreads.
float32[] spread_direction
builtin_interfaces/Time last_seen

uint32 fire_id
# Rings in `map`, not closed: the ground that burns or has burnt, and the same forecast_time later.
geometry_msgs/Polygon outline
geometry_msgs/Polygon forecast
float32 forecast_time
# Square metres.
float32 area

# Not watched for long enough. The rate and direction are NaN.
uint8 MOTION_UNKNOWN=0
uint8 MOTION_STILL=1
uint8 MOTION_SPREADING=2
uint8 motion
# Metres a second, and radians anticlockwise from east, with their standard deviations.
float32 spread_rate
float32 spread_rate_sigma
float32 spread_direction
float32 spread_direction_sigma
# The leading flames; valid only when spreading.
Location head

# The spreading fire that this one lies ahead of, or 0.
uint32 spot_fire_of

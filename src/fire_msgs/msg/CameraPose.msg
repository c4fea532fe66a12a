# The camera's optical frame (right, down, forward) in `map`, at the header's stamp.
std_msgs/Header header
MapOrigin origin
geometry_msgs/Pose pose
# Metres on each axis; NaN if not known.
float32 position_sigma
bool dead_reckoning
# From a range finder; NaN without one.
float32 height_above_ground

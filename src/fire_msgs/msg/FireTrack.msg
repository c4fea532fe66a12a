# Unique within the array's run_id.
uint32 id
# FireDetection's FIRE or SMOKE.
uint8 kind

# Detected in this frame.
uint8 ACTIVE=1
# Missed, but motion and colour vouch for the predicted box. Not evidence of fire.
uint8 VIRTUAL=2
# Missed, weak, under a better track or not passed by the second look, and still recoverable.
# The box may be a prediction.
uint8 INACTIVE=3
uint8 state

# Left, top, right and bottom, in the source image's pixels.
float32[4] box
# Of the last real detection.
float32 score
# 1 when active; falls to 0 while it is missed.
float32 health
# Seconds since it was first detected.
float32 age
# Pixels a second, right and down, less the camera's own motion.
float32[2] velocity

# Unit vectors: to the box's centre in the camera's optical frame, which needs only the lens, and
# to the flame's foot in `map`, which needs the pose too. NaN when not valid.
bool bearing_valid
float64[3] bearing
bool map_bearing_valid
float64[3] map_bearing

# The fire on fire/map that it belongs to; 0 until that is confirmed.
uint32 fire_id
Location location

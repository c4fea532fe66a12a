# What an output is worth. An empty list means "nothing burns" only when sight is SIGHT_CLEAR and,
# for anything on the ground, pose is POSE_OK.

uint8 SIGHT_UNKNOWN=0
uint8 SIGHT_CLEAR=1
# The rest all mean "cannot assess".
uint8 SIGHT_BLACK=2
uint8 SIGHT_WASHED_OUT=3
uint8 SIGHT_GREY=4
uint8 SIGHT_FALSE_COLOUR=5
uint8 SIGHT_FROZEN=6
uint8 SIGHT_BLURRED=7
uint8 sight

# Detections come before the pose, and leave it unknown.
uint8 POSE_UNKNOWN=0
uint8 POSE_OK=1
# Positions are given, with growing covariance; targets are withheld.
uint8 POSE_DEAD_RECKONING=2
uint8 POSE_MISSING=3
uint8 POSE_STALE=4
uint8 POSE_CLOCK_MISMATCH=5
uint8 POSE_RESET=6
uint8 POSE_NO_CAMERA_MODEL=7
uint8 pose

# There were more boxes than could be returned.
bool saturated
# Frames were dropped since the last output, because work fell behind.
bool overloaded
uint32 frames_dropped
# For people: why the pose is not POSE_OK.
string detail

# A stand-in for tests.
uint64 timestamp
float32 min_distance
float32 max_distance
float32 current_distance
int8 signal_quality
uint8 orientation

# A stand-in for tests.
uint64 timestamp
uint64 timestamp_sample
float32[4] q
uint8 quat_reset_counter

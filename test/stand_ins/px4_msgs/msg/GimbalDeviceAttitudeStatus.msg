# A stand-in for tests.
uint64 timestamp
uint16 device_flags
float32[4] q
uint32 failure_flags
float32 delta_yaw
bool received_from_mavlink

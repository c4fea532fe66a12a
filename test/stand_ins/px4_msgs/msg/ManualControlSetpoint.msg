# A stand-in for tests.
uint64 timestamp
bool valid
bool sticks_moving

# A stand-in for tests.
uint64 timestamp
bool reject_hagl

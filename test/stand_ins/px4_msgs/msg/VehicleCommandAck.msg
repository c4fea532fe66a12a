# A stand-in for tests.
uint64 timestamp
uint32 command
uint8 result
uint8 target_system
uint16 target_component

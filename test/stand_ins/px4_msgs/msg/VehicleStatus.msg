# A stand-in for tests.
uint32 MESSAGE_VERSION=1
uint64 timestamp
uint8 arming_state
uint8 nav_state_user_intention
uint8 nav_state
uint8 system_id
bool failsafe

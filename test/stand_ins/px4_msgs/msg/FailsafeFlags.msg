# A stand-in for tests.
uint64 timestamp
bool manual_control_signal_lost
bool gcs_connection_lost

# A stand-in for tests.
uint64 timestamp
uint32 icao_address
float64 lat
float64 lon
float32 altitude
float32 heading
float32 hor_velocity
float32 ver_velocity
uint8 emitter_type
uint16 flags

# Where the `map` frame (east, north, up) is on Earth. Horizontal positions are PX4's azimuthal
# equidistant projection, on a sphere of radius 6,371,000 m, about this point.

# False leaves positions local, and every latitude and longitude NaN.
bool valid
float64 latitude
float64 longitude

uint8 DATUM_NONE=0
uint8 DATUM_MEAN_SEA_LEVEL=1
uint8 height_datum
# Of z = 0; NaN with DATUM_NONE.
float64 altitude

# Grows whenever `map` jumps. Positions from either side of a change must not be mixed.
uint32 reset_count

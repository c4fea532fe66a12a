# A place on the ground. When not valid, every number is NaN.
bool valid
# East, north and up in `map`, in metres, and their covariance, row by row.
float64[3] position
float64[9] covariance
# WGS 84 degrees; NaN when the origin is not valid.
float64 latitude
float64 longitude
# Metres above the datum, one of MapOrigin's; NaN with DATUM_NONE.
float64 altitude
uint8 height_datum

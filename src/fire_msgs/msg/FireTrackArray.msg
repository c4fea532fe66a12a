# The image's own header.
std_msgs/Header header
Status status
# Changes when the tracker starts again, and its track ids with it.
string run_id
MapOrigin origin
uint32 source_width
uint32 source_height
FireTrack[] tracks

std_msgs/Header header
Status status
string map_id
MapOrigin origin
FlameLine[] lines

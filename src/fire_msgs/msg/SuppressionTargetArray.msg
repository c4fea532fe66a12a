std_msgs/Header header
Status status
string map_id
MapOrigin origin
# Most urgent first. Each array replaces the last.
SuppressionTarget[] targets

# On fire/map, every fire known. On fire/alerts, one that has just been confirmed.
std_msgs/Header header
Status status
# The run that began this map, and so gave its ids. It lasts as long as the map's journal.
string map_id
MapOrigin origin
Fire[] fires
# On fire/map: what was seen but not confirmed, with id 0, and dismissed fires, with their ids.
Fire[] candidates

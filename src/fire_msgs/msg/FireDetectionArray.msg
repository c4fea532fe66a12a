# The image's own header.
std_msgs/Header header
Status status
uint32 source_width
uint32 source_height
FireDetection[] detections
# The model leaves room around small flames, so the tracker may draw its boxes in.
bool loose_boxes
# On fire/observations, the reduced bgr8 image that the detector saw. Empty on fire/detections.
sensor_msgs/Image image

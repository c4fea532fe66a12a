# The image's own header.
std_msgs/Header header
Status status
uint32 source_width
uint32 source_height
FireDetection[] detections
# On fire/observations, the reduced bgr8 image that the detector saw. Empty on fire/detections.
sensor_msgs/Image image

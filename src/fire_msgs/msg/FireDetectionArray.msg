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
# A PNG of that reduced image's size, 255 where it burns, inside boxes or not. Empty without a
# flame box.
sensor_msgs/CompressedImage flame_mask
# Whether tracks of these boxes must pass the second look. If false, they count as they are.
bool second_look
# For that: 96 x 96 bgr8 crops from the full-resolution image, one below the other, and the place
# of each one's box in `detections`. Empty on fire/detections.
sensor_msgs/Image crops
uint16[] cropped

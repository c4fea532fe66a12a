uint8 FIRE=1
uint8 SMOKE=2
uint8 kind
# Left, top, right and bottom, in the source image's pixels, from its top left corner.
float32[4] box
# 0 to 1. For the shipped model, 2% of fire-free pictures have a box that reaches 0.5.
float32 score

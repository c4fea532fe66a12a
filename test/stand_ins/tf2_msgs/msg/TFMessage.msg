# A stand-in for tests.
geometry_msgs/TransformStamped[] transforms

import numpy as np
from listening import diagnosed
from rclpy.qos import qos_profile_sensor_data

from fire_perception.messages import COMPRESSED_IMAGE, header_message, jpeg_message
from fire_perception.nodes.base import OK, make, message_class
from fire_tracking.launch_plan import onboard_plan


def test_the_watchdog_is_not_ok_while_the_camera_is_blind(graph, pictures):
    graph.start(*onboard_plan({"pose_source": "none"}))
    driver = graph.node.create_publisher(
        message_class(COMPRESSED_IMAGE), "camera/image_raw/compressed", qos_profile_sensor_data
    )
    shown = [np.zeros_like(pictures[0])]

    def send():
        shown.append(shown.pop(0))
        header = header_message(make, graph.node.get_clock().now().nanoseconds, "eye")
        driver.publish(jpeg_message(make, header, shown[0]))

    graph.node.create_timer(0.1, send)
    diagnosed(graph, "NOT LOOKING FOR FIRE: the picture is black")
    shown[:] = pictures
    diagnosed(graph, "tracks are flowing", OK)
    shown[:] = pictures[:1]
    diagnosed(graph, "NOT LOOKING FOR FIRE: the picture is frozen")

"""The map as rviz2 markers, a point cloud and transforms. Made only while someone listens."""

import math
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
import shapely
from geometry_msgs.msg import TransformStamped
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from fire_perception.boxes import Floats
from fire_perception.frame import NS_PER_S
from fire_perception.messages import header_message, image_message
from fire_perception.nodes.base import FireNode, make, message_class
from fire_tracking.geometry.terrain import Terrain
from fire_tracking.geometry.triangulation import ellipse_95
from fire_tracking.mapping.shapes import lines_of
from fire_tracking.mapping.snapshot import MapSnapshot
from fire_tracking.messages.conversions import MAP_FRAME, point_message, quaternion_message
from fire_tracking.outputs.drawing import marked_up
from fire_tracking.pipeline import Assessment
from fire_tracking.pose.buffer import CameraPose

ORANGE, YELLOW, WHITE, BLUE, GREY = (
    (1, 0.35, 0),
    (1, 0.85, 0),
    (1, 1, 1),
    (0.2, 0.6, 1),
    (0.6, 0.6, 0.6),
)
PURPLE, RED = (0.7, 0.4, 1), (1, 0, 0)
# The nearest to the origin. Every marker is made again five times a second.
MAX_ZONES = 50
MARKERS_NS = NS_PER_S // 5
FOOTPRINT_RANGE_M = 500.0
ARROW_S = 60.0


class Display:
    def __init__(self, node: FireNode, terrain: Callable[[CameraPose], Terrain]) -> None:
        self.terrain, self.marked_ns = terrain, 0
        self.images = node.create_publisher(Image, "fire/image_annotated", 2)
        self.markers = node.create_publisher(MarkerArray, "fire/markers", 2)
        self.points = node.create_publisher(PointCloud2, "fire/points", 2)
        self.tf = (
            node.create_publisher(message_class("tf2_msgs/msg/TFMessage"), "/tf", 10)
            if find_spec("tf2_msgs")
            else None
        )
        # A frame of our own, since the camera's may already have a parent.
        self.camera_frame = f"{node.get_namespace()}/fire_camera_optical".strip("/")

    def show(self, assessment: Assessment) -> None:
        stamp_ns, image = assessment.observation.stamp_ns, assessment.observation.image_bgr
        if image is not None and self.images.get_subscription_count():
            self.images.publish(
                image_message(
                    make,
                    header_message(make, stamp_ns, assessment.frame_id),
                    marked_up(image, assessment),
                )
            )
        header = header_message(make, stamp_ns, MAP_FRAME)
        if self.tf and assessment.pose and self.tf.get_subscription_count():
            placed = TransformStamped(header=header, child_frame_id=self.camera_frame)
            placed.transform.translation = point_message(make, assessment.pose.position, "Vector3")
            placed.transform.rotation = quaternion_message(make, assessment.pose.map_from_optical)
            self.tf.publish(make("tf2_msgs/msg/TFMessage", transforms=[placed]))
        if abs(stamp_ns - self.marked_ns) >= MARKERS_NS:
            self.marked_ns = stamp_ns
            if self.markers.get_subscription_count():
                self.markers.publish(_markers(header, assessment, self.terrain))
            if self.points.get_subscription_count():
                self.points.publish(_cloud(header, assessment.snapshot))


def _cloud(header: Any, snapshot: MapSnapshot) -> Any:
    burning = (fire.points for fire in snapshot.fires.values() if not fire.out)
    parts = [np.column_stack([points.positions, points.radii_m]) for points in burning]
    rows = np.vstack([np.empty((0, 4)), *parts]).astype("<f4")
    names = ("x", "y", "z", "radius")
    fields = [
        PointField(name=name, offset=4 * i, datatype=PointField.FLOAT32, count=1)
        for i, name in enumerate(names)
    ]
    size = {"height": 1, "width": len(rows), "point_step": 16, "row_step": 16 * len(rows)}
    return make(
        "sensor_msgs/msg/PointCloud2",
        header=header,
        fields=fields,
        is_dense=True,
        data=rows.ravel(),
        **size,
    )


def _markers(header: Any, assessment: Assessment, terrain: Callable[[CameraPose], Terrain]) -> Any:
    snapshot, pose = assessment.snapshot, assessment.pose
    markers = [Marker(header=header, action=Marker.DELETEALL)]

    def add(
        group: str,
        shape: int,
        points: Floats,
        colour: tuple[float, ...],
        size_m: float,
        text: str = "",
    ) -> None:
        marker = Marker(header=header, ns=group, id=len(markers), type=shape, text=text)
        marker.color = ColorRGBA(r=float(colour[0]), g=float(colour[1]), b=float(colour[2]), a=1.0)
        scale = (size_m, 2 * size_m, 0) if shape == Marker.ARROW else (size_m,) * 3
        marker.scale = point_message(make, np.array(scale), "Vector3")
        if points.ndim == 1:
            marker.pose.position = point_message(make, points)
        else:
            marker.points = [point_message(make, point) for point in points]
        markers.append(marker)

    def level(east_north: Floats, up_m: float) -> Floats:
        return np.column_stack([east_north, np.full(len(east_north), up_m)])

    if pose:
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]], float) * pose.lens.size_wh
        rays = pose.lens.rays(corners) @ pose.map_from_optical.T
        ranges = np.nan_to_num(
            terrain(pose).ranges(pose.position, rays, FOOTPRINT_RANGE_M),
            nan=FOOTPRINT_RANGE_M,
        )
        add("aircraft", Marker.SPHERE, pose.position, BLUE, 5.0)
        add("footprint", Marker.LINE_STRIP, pose.position + rays * ranges[:, None], BLUE, 0.6)
    for zone in snapshot.exclusions.zones[:MAX_ZONES]:
        for edge in shapely.get_rings(zone.area.simplify(0.5)):
            add(
                "exclusions",
                Marker.LINE_STRIP,
                level(shapely.get_coordinates(edge), 0),
                PURPLE,
                1.5,
            )
    for fire in snapshot.fires.values():
        long_m, short_m, angle_rad = ellipse_95(fire.covariance)
        turns = np.linspace(0, math.tau, 25)
        ring = (long_m * np.cos(turns) + 1j * short_m * np.sin(turns)) * np.exp(1j * angle_rad)
        add("fires", Marker.SPHERE, fire.position, GREY if fire.out or fire.kind else ORANGE, 3.0)
        add(
            "ellipses",
            Marker.LINE_STRIP,
            level(fire.position[:2] + np.column_stack([ring.real, ring.imag]), fire.position[2]),
            WHITE,
            0.3,
        )
        add(
            "ids",
            Marker.TEXT_VIEW_FACING,
            fire.position + np.array([0, 0, 8]),
            WHITE,
            6.0,
            str(fire.id),
        )
    for fire in snapshot.candidates:
        add("candidates", Marker.SPHERE, fire.position, YELLOW, 1.5)
    for front in snapshot.fronts.values():
        for edge in lines_of(front.outline.boundary):
            add("fronts", Marker.LINE_STRIP, level(edge, front.fire.position[2]), ORANGE, 0.8)
        for line in front.lines:
            if len(line) > 1:
                add("lines", Marker.LINE_STRIP, line.positions[:: 1 + len(line) // 200], RED, 1.2)
        if front.head is not None:
            way = np.array(
                [math.cos(front.spread.direction_rad), math.sin(front.spread.direction_rad), 0]
            )
            add(
                "spread",
                Marker.ARROW,
                np.array([front.head, front.head + way * front.spread.rate_m_s * ARROW_S]),
                YELLOW,
                1.2,
            )
    for target in snapshot.targets:
        add(
            "targets",
            Marker.ARROW,
            np.array([target.position + np.array([0, 0, 20]), target.position]),
            BLUE,
            1.0,
        )
    return MarkerArray(markers=markers)

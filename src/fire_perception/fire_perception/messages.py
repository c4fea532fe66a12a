"""Frames and observations to and from ROS messages, without ROS.

Reading takes any object with the right fields. Writing takes a `Make`, which builds a message
from its type's name and fields, so that nodes and bags share one conversion.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from fire_perception import MAX_IMAGE_PIXELS
from fire_perception.boxes import Pixels
from fire_perception.errors import InputError
from fire_perception.frame import NS_PER_S
from fire_perception.masks import StoredMask
from fire_perception.observation import Detections, Observation, Sight
from fire_perception.second_look.crops import CROP_SIDE_PX
from fire_perception.sources.images import decode_image

Make = Callable[..., Any]

IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
DEFAULT_IMAGE_TOPIC = "camera/image_raw"
UNSTATED_ORDER = {"8uc3": "bgr8", "8uc4": "bgra8", "8uc1": "mono8", "16uc1": "mono16"}
JPEG_QUALITY = 92


def camera_info_topic(image_topic: str) -> str:
    folder, slash, _ = image_topic.removesuffix("/compressed").rpartition("/")
    return f"{folder}{slash}camera_info"


def stamp_ns_of(stamp: Any) -> int:
    return int(stamp.sec) * NS_PER_S + int(stamp.nanosec)


def time_message(make: Make, stamp_ns: int) -> Any:
    seconds, nanoseconds = divmod(stamp_ns, NS_PER_S)
    return make("builtin_interfaces/msg/Time", sec=seconds, nanosec=nanoseconds)


def header_message(make: Make, stamp_ns: int, frame_id: str) -> Any:
    return make("std_msgs/msg/Header", stamp=time_message(make, stamp_ns), frame_id=frame_id)


def pixels_of(message: Any) -> Pixels:
    """An Image or a CompressedImage as BGR."""
    data = np.frombuffer(message.data, np.uint8)
    if hasattr(message, "format"):
        return decode_image(data, f"an image in format {message.format!r}")
    from rosbags.image.image import ImageError, image_to_cvimage, to_cvtype

    encoding = UNSTATED_ORDER.get(message.encoding.lower(), message.encoding.lower())
    width, rows = message.width, message.height
    what = f"a {width}x{rows} {message.encoding} image"
    if not 0 < width * rows <= MAX_IMAGE_PIXELS:
        raise InputError(f"{what}: the size must be from 1 to {MAX_IMAGE_PIXELS:,} pixels")
    try:
        depth, _, _, channels = to_cvtype(encoding)
        # The library knows nothing of padded rows, or of the colour rows below a planar image.
        rows += rows // 2 * (encoding in ("nv12", "nv21"))
        row_bytes = width * channels * depth // 8
        step = message.step or row_bytes
        if encoding in ("nv12", "nv21") and len(data) == step * message.height:
            step = len(data) // rows
        if step < row_bytes or len(data) < step * rows:
            raise InputError(f"{what} with a step of {step} cannot be {len(data)} bytes")
        packed = np.ascontiguousarray(data[: step * rows].reshape(rows, step)[:, :row_bytes])
        fields = {"encoding": encoding, "is_bigendian": bool(message.is_bigendian), "data": packed}
        return image_to_cvimage(SimpleNamespace(width=width, height=rows, **fields), "bgr8")
    except (ImageError, cv2.error):
        raise InputError(f"{what}: that encoding cannot be read as colour") from None


def image_message(make: Make, header: Any, image_bgr: Pixels) -> Any:
    height, width = image_bgr.shape[:2]
    size = {"height": height, "width": width, "step": 3 * width}
    return make(
        IMAGE, header=header, encoding="bgr8", is_bigendian=0, data=image_bgr.ravel(), **size
    )


def jpeg_message(make: Make, header: Any, image_bgr: Pixels) -> Any:
    data = cv2.imencode(".jpg", image_bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].ravel()
    return make(COMPRESSED_IMAGE, header=header, format="bgr8; jpeg compressed bgr8", data=data)


def status_message(
    make: Make,
    observation: Observation,
    dropped: tuple[int, int] = (0, 0),
    pose: int = 0,
    detail: str = "",
) -> Any:
    """`dropped` counts the frames lost in all, and since the last output."""
    return make(
        "fire_msgs/msg/Status",
        sight=int(observation.sight),
        pose=int(pose),
        saturated=bool(observation.saturated),
        overloaded=dropped[1] > 0,
        frames_dropped=dropped[0],
        detail=detail,
    )


def detections_message(
    make: Make, header: Any, status: Any, observation: Observation, with_image: bool
) -> Any:
    found, image = observation.detections, observation.image_bgr
    rows = zip(
        found.kinds.tolist(), found.xyxy_px.astype(np.float32), found.scores.tolist(), strict=True
    )
    shown = image if with_image and image is not None else np.empty((0, 0, 3), np.uint8)
    flames, mask = observation.flames, np.empty(0, np.uint8)
    if flames and image is not None:
        mask = cv2.imencode(".png", flames.over(image))[1].ravel()
    crops = dict(observation.crops or {}) if with_image else {}
    stacked = np.array(list(crops.values()), np.uint8).reshape(-1, CROP_SIDE_PX, 3)
    return make(
        "fire_msgs/msg/FireDetectionArray",
        header=header,
        status=status,
        source_width=observation.source_wh[0],
        source_height=observation.source_wh[1],
        detections=[
            make("fire_msgs/msg/FireDetection", kind=kind + 1, box=box, score=score)
            for kind, box, score in rows
        ],
        loose_boxes=observation.loose_boxes,
        image=image_message(make, header, shown),
        flame_mask=make(COMPRESSED_IMAGE, header=header, format="mono8; png compressed", data=mask),
        second_look=with_image and observation.crops is not None,
        crops=image_message(make, header, stacked),
        cropped=np.array(list(crops), np.uint16),
    )


def observation_of(message: Any) -> Observation:
    rows = [row for row, detection in enumerate(message.detections) if detection.kind in (1, 2)]
    known = [message.detections[row] for row in rows]
    found = Detections(
        np.array([detection.box for detection in known], np.float32).reshape(-1, 4),
        np.array([detection.score for detection in known], np.float32),
        np.array([detection.kind - 1 for detection in known], np.uint8),
    )
    if not (message.source_width and message.source_height):
        raise InputError("an observation without its source image's size")
    return Observation(
        stamp_ns_of(message.header.stamp),
        (message.source_width, message.source_height),
        found,
        pixels_of(message.image) if message.image.width else None,
        Sight(message.status.sight or Sight.CLEAR),
        message.status.saturated,
        message.loose_boxes,
        StoredMask(pixels_of(message.flame_mask)[..., 0]) if len(message.flame_mask.data) else None,
        _crops_of(message, rows) if message.second_look else None,
    )


def _crops_of(message: Any, rows: list[int]) -> dict[int, Pixels]:
    """By the place of each one's detection among `rows`."""
    if not len(message.cropped):
        return {}
    if (message.crops.width, message.crops.height / len(message.cropped)) != (CROP_SIDE_PX,) * 2:
        raise InputError(f"an observation whose crops are not {CROP_SIDE_PX} pixels square")
    crops = dict(
        zip(message.cropped, np.split(pixels_of(message.crops), len(message.cropped)), strict=True)
    )
    return {place: crops[row] for place, row in enumerate(rows) if row in crops}

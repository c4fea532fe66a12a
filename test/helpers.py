"""Small inputs that many tests need."""

import json
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from fire_perception.frame import NS_PER_S
from fire_perception.observation import Detections, Observation

ROOT = Path(__file__).parents[1]


def shared(path):
    found = ROOT.parent / "shared" / "data" / path
    if not found.exists():
        pytest.skip(f"needs the public data in ../shared/data/{path}")
    return found


def ns(seconds):
    return round(seconds * NS_PER_S)


def observed(time_s, boxes=(), scores=0.9, kinds=0, size_wh=(640, 480), image=None, loose=False):
    xyxy = np.array(boxes, float).reshape(-1, 4)
    found = Detections(
        xyxy,
        np.broadcast_to(scores, len(xyxy)).astype(float),
        np.broadcast_to(kinds, len(xyxy)).copy(),
    )
    return Observation(ns(time_s), size_wh, found, image, loose_boxes=loose)


def square(x, y, side=40):
    return [x, y, x + side, y + side]


def texture(width=640, height=480, seed=0):
    """Green ground, with detail at several scales."""
    rng = np.random.default_rng(seed)
    layers = [
        cv2.resize(
            rng.random((height // s + 2, width // s + 2)),
            (width, height),
            interpolation=cv2.INTER_CUBIC,
        )
        for s in (4, 16, 48)
    ]
    return np.clip(np.mean(layers, 0)[..., None] * (110, 230, 130), 0, 255).astype(np.uint8)


def write_video(
    path, images, fps=10, codec="libx264", pixels="yuv420p", times_s=None, rotation=0, **options
):
    with av.open(f"file:{path}", "w", options=options) as file:
        quality = {"crf": "14", "preset": "veryfast"} if codec.startswith("libx") else {}
        quiet = {"x265-params": "log-level=none"} if codec == "libx265" else {}
        stream = file.add_stream(codec, fps, quality | quiet)
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *images[0].shape[:2], pixels
        stream.time_base = context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")
            frame.pts, frame.time_base = (
                round(1000 * (times_s[index] if times_s else index / fps)),
                Fraction(1, 1000),
            )
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def summary(folder):
    return json.loads((Path(folder) / "summary.json").read_text())


def features(path, kind):
    return [
        f for f in json.loads(Path(path).read_text())["features"] if f["properties"]["kind"] == kind
    ]


def rows(path):
    lines = Path(path).read_text().splitlines()
    return np.array([line.split(",") for line in lines], float).reshape(-1, 10)


def metres_between(first_lonlat, second_lonlat):
    from pyproj import Geod

    return Geod(ellps="WGS84").inv(*first_lonlat[:2], *second_lonlat[:2])[2]

"""Photographs and logs of an invented site, and where a pixel of them lies on the ground."""

from pathlib import Path

import numpy as np
from PIL import Image

from fire_tracking.geometry.frames import Origin
from fire_tracking.inputs.config import read_settings
from fire_tracking.inputs.recording import open_recording
from fire_tracking.settings import Settings
from helpers import ns, texture

SITE = Origin(44.5, 6.25)
SIZE = (640, 480)


def opened(source, *settings, telemetry=None):
    chosen = read_settings(Settings, None, [f"camera.source={source}", *settings])
    return open_recording(chosen, telemetry and Path(telemetry))


def pose_of(recording, time_s=0.0, size_wh=SIZE):
    return recording.poses.at(ns(time_s), size_wh)


def on_ground(pose, pixel=None):
    """East and north of the aircraft, on level ground; the picture's middle unless told."""
    pixel = np.divide(pose.lens.size_wh, 2) if pixel is None else pixel
    ray = pose.map_from_optical @ pose.lens.rays(np.array([pixel], float))[0]
    return ray[:2] * pose.position[2] / -ray[2]


def dji(prefix="drone-dji", **tags):
    usual = dict(RelativeAltitude=100, GimbalYawDegree=90, GimbalPitchDegree=-45)
    return " ".join(f'{prefix}:{name}="{value}"' for name, value in (usual | tags).items())


def photograph(path, xmp, size_wh=SIZE, make="DJI", orientation=1, taken=None, zoom=1, focal=24):
    exif = Image.Exif()
    exif[271], exif[274] = make, orientation
    exif[0x8825] = {1: "N", 2: (44.0, 30.0, 0.0), 3: "E", 4: (6.0, 15.0, 0.0), 6: 700.0}
    exif[0x8769] = {41989: focal, 41988: float(zoom)} | ({36867: taken} if taken else {})
    # Pillow writes XMP itself only from version 11.
    packet = f"http://ns.adobe.com/xap/1.0/\0<rdf:Description {xmp}</rdf:Description>".encode()
    app1 = b"\xff\xe1" + (len(packet) + 2).to_bytes(2, "big") + packet
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(texture(*size_wh)).save(path, exif=exif, extra=app1)
    return path


def cues(*texts):
    return "".join(
        f"{n + 1}\n00:00:{n:02},000 --> 00:00:{n + 1:02},000\n{text}\n\n"
        for n, text in enumerate(texts)
    )


def cue(clock="", rel=100, amsl=700, east_deg=0.0, more="[focal_len: 24.00]"):
    return (
        f"{clock}\n[latitude: 44.5] [longitude: {6.25 + east_deg}] "
        f"[rel_alt: {rel} abs_alt: {amsl}] [gb_yaw: 90.0 gb_pitch: -45.0 gb_roll: 0.0] {more}"
    )

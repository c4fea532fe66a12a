"""The fire-tracking benchmark's sequences. Tuning and test sets share no seed, scene or frame."""

import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fire_perception import boxes
from fire_perception.frame import size_of
from fire_perception.observation import Kind
from fire_perception.sources.images import read_image
from fire_perception.training.datasets.coco import read_coco
from fire_perception.training.pictures import LabelledPicture
from fire_tracking.devtools.simulator.flight import Flight
from fire_tracking.devtools.simulator.render import Shot
from fire_tracking.devtools.simulator.sequence import write_flight, write_shots
from fire_tracking.devtools.simulator.settings import FlightSettings
from fire_tracking.devtools.simulator.virtual_camera import VirtualCamera, clip_scenes

# A third of the seeds are calm flights, a third moderate and a third rough. TC learns from 3000 on,
# and the detector has seen the land of 4000 on, with the fire out.
SEEDS = {"tune": range(1000, 1006), "test": range(2100, 2109)}
FLIGHT_S, PICTURE_S, CLIP_S, FPS = 8.0, 3.0, 5.0, 30
PICTURES = {"tune": 12, "test": 18}
ROUGHNESS = (0.0, 0.4, 1.0)
# Flames as a drone sees them: none takes up more of its picture than this.
LARGEST_SHARE = 0.06


def build_sets(folder: Path, pictures: Path | None, clip: Path | None) -> Iterator[None]:
    """Writes those that are missing under folder/SPLIT/SOURCE, yielding after each frame."""
    for split, seeds in SEEDS.items():
        for seed in seeds:
            if _missing(place := folder / split / "simulated" / f"flight{seed}"):
                settings = FlightSettings(
                    seed=seed, seconds=FLIGHT_S, fire_age_s=10 + 10 * (seed % 5)
                )
                yield from write_flight(Flight(settings), place)
        for index, picture in enumerate(_chosen(read_coco(pictures), split) if pictures else ()):
            if _missing(place := folder / split / "real" / f"picture{index:02}"):
                camera = VirtualCamera(seeds[0] + 100 + index, ROUGHNESS[index % 3], PICTURE_S)
                flames = picture.xyxy_px[picture.kinds == Kind.FIRE]
                scene = Shot(read_image(picture.path), 1 + np.arange(len(flames)), flames)
                times_s = camera.shake.frame_times_s(FPS)
                yield from write_shots(
                    place, (camera.shot(scene, time_s) for time_s in times_s), times_s, FPS
                )
    # One clip is one scene, so all of it is for testing.
    scenes = list(clip_scenes(clip, clip.with_suffix(".gt.txt"))) if clip else []
    length = round(CLIP_S * FPS)
    for index, start in enumerate(range(length, len(scenes) - length + 2, 2 * length)):
        if _missing(place := folder / "test" / "real" / f"clip{index}"):
            part, camera = (
                scenes[start : start + length],
                VirtualCamera(2300 + index, ROUGHNESS[index % 3], CLIP_S),
            )
            times_s = np.array([time_s - part[0][0] for time_s, _ in part])
            shots = (
                camera.shot(scene, time_s) for (_, scene), time_s in zip(part, times_s, strict=True)
            )
            yield from write_shots(place, shots, times_s, FPS)


def _missing(place: Path) -> bool:
    if (place / "img1").exists() and not (place / "seqinfo.ini").exists():  # Stopped half way.
        shutil.rmtree(place)
    return not place.exists()


def _chosen(pictures: list[LabelledPicture], split: str) -> list[LabelledPicture]:
    """Aerial or wildland pictures of small flames, one of each scene, in an order that is no
    one's choice.
    """
    scenes: dict[int, LabelledPicture] = {}
    for picture in pictures:
        flames = picture.xyxy_px[picture.kinds == Kind.FIRE]
        key = zlib.crc32(str(picture.tags.get("cluster", picture.path.name)).encode())
        wanted = (picture.is_aerial or picture.tags.get("wildland")) and key % 2 == (
            split == "test"
        )
        if wanted and len(flames):
            picture_px = np.prod(size_of(read_image(picture.path)))
            if boxes.areas(flames).max() <= LARGEST_SHARE * picture_px:
                scenes.setdefault(key, picture)
    return [scenes[key] for key in sorted(scenes)][: PICTURES[split]]

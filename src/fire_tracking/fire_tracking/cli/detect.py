"""`firetrack detect`."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from fire_perception import boxes
from fire_perception.boxes import Pixels
from fire_perception.detector.loading import load_detector
from fire_perception.errors import DamagedInputError, InputError, one_line
from fire_perception.frame import BgrPicture, Frame
from fire_perception.observation import Kind, Observation, Sight
from fire_perception.parallel import in_parallel, worker_count
from fire_perception.process import tune_for_frames
from fire_perception.segmentation import segmentations
from fire_perception.settings import DetectorSettings
from fire_perception.sources.images import IMAGE_SUFFIXES, files_in_order, read_image
from fire_perception.training.datasets.coco import read_coco
from fire_tracking.display import progress
from fire_tracking.outputs.journal import write_safely


def detect_pictures(
    images: Path, out: Path, settings: DetectorSettings, masks: bool, overwrite: bool
) -> None:
    if out.exists() and (not overwrite or out.samefile(images)):
        raise InputError(f"{out}: already exists; choose another --out, or add --overwrite")
    pictures = _pictures(images)
    tune_for_frames()
    if "min_score" not in settings.model_fields_set:  # Average precision needs the weak boxes too.
        settings = settings.model_copy(update={"min_score": 0.01})
    if settings.tiles_per_frame:  # A still has no next frame to leave tiles for.
        settings = settings.model_copy(update={"tiles_per_frame": 10_000})
    workers = worker_count(settings)
    detector = load_detector(settings, workers)
    out.parent.mkdir(parents=True, exist_ok=True)

    def observed(path: Path) -> tuple[Sight, list[dict[str, Any]]] | str:
        try:
            image = read_image(path)
        except (InputError, OSError) as error:
            return one_line(error)
        observation = detector.observe(Frame(0, BgrPicture(image)))
        return observation.sight, _results(observation, image if masks else None)

    rows, unread, sights = [], [], Counter[Sight]()
    with progress(images.name, len(pictures)) as advance:
        for names, result in zip(
            pictures.values(), in_parallel(observed, pictures, workers), strict=True
        ):
            advance()
            if isinstance(result, str):
                unread.append(result)
                continue
            sight, found = result
            sights[sight] += 1
            rows += [names | row for row in found]
    if not sights:
        raise InputError(unread[0])
    write_safely(out, json.dumps(rows))
    print(f"Detector: {detector}\n{len(rows)} boxes in {sights.total()} pictures: {out}")
    if blind := sights.total() - sights[Sight.CLEAR]:
        print(f"{blind} could not be assessed, being featureless, blurred, grey or false colour.")
    if unread:
        raise DamagedInputError(f"{unread[0]} ({len(unread)} left out; the rest are in {out})")


def _results(observation: Observation, masked_bgr: Pixels | None) -> list[dict[str, Any]]:
    found = observation.detections
    ltwh = boxes.to_ltwh(found.xyxy_px.astype(float)).round(2).tolist()
    rows = [
        {"category_id": kind + 1, "bbox": box, "score": round(score, 5)}
        for kind, box, score in zip(found.kinds.tolist(), ltwh, found.scores.tolist(), strict=True)
    ]
    if masked_bgr is not None and observation.flames:
        (flames,) = (found.kinds == Kind.FIRE).nonzero()
        mask = observation.flames.over(masked_bgr)
        shapes = segmentations(mask, found.xyxy_px[flames], found.scores[flames])
        for row, shape in zip(flames, shapes, strict=True):
            rows[row]["segmentation"] = shape
    return rows


def _pictures(images: Path) -> dict[Path, dict[str, Any]]:
    images.stat()
    if images.suffix.lower() == ".json":
        named = {p.path: (p.tags["id"], p.tags["file_name"]) for p in read_coco(images)}
    else:
        root = images if images.is_dir() else images.parent
        files = files_in_order(images.rglob("*") if images.is_dir() else [images], IMAGE_SUFFIXES)
        named = {
            path: (number, path.relative_to(root).as_posix())
            for number, path in enumerate(files, 1)
        }
    if not named:
        raise InputError(f"{images}: holds no pictures")
    return {path: {"image_id": number, "file_name": name} for path, (number, name) in named.items()}

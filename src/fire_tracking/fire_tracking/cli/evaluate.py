"""`firetrack eval`."""

import json
import math
from pathlib import Path

from fire_perception.errors import InputError, needs_extra
from fire_perception.mot.sequence import sequences_in
from fire_perception.mot.table import BoxTable, read_boxes
from fire_perception.mot.truth import Truth, read_truth
from fire_perception.sources.images import IMAGE_SUFFIXES, files_in_order
from fire_tracking.display import table
from fire_tracking.inputs.kinds import bag_parts


def print_scores(truth: Path, tracks: Path, as_json: bool, first_frame: int | None) -> None:
    truth.stat(), tracks.stat()
    if ".json" in (truth.suffix.lower(), tracks.suffix.lower()):
        rows, total, parts = _detection_scores(truth, tracks), "all", "parts"
    else:
        from fire_tracking.devtools.benchmarks.mot_scores import COMBINED, score_sequences

        rows, total, parts = (
            score_sequences(_pairs(truth, tracks, first_frame)),
            COMBINED,
            "sequences",
        )
    if as_json:
        rows = {
            name: {k: v for k, v in row.items() if not math.isnan(v)} for name, row in rows.items()
        }
        print(json.dumps({**rows.pop(total), parts: rows}, indent=2))
    else:
        print(table(rows if len(rows) > 2 else dict([next(iter(rows.items()))])))


def _detection_scores(truth: Path, results: Path) -> dict[str, dict[str, float]]:
    with needs_extra("eval"):
        from fire_perception.training.datasets.coco import read_coco, read_coco_results
        from fire_perception.training.datasets.mask_pictures import mask_pairs, read_mask_pictures
        from fire_perception.training.scoring import breakdown, mask_scores
        from fire_perception.training.validation import with_night

    if not truth.is_dir():
        pictures = read_coco(truth)
    elif pairs := mask_pairs(truth, files_in_order(truth.rglob("*"), IMAGE_SUFFIXES)):
        pictures = read_mask_pictures(pairs)
    else:
        raise InputError(f"{truth}: holds no pictures with masks; for boxes, give the COCO file")
    pictures = [with_night(picture) if picture.path.exists() else picture for picture in pictures]
    found, shapes = read_coco_results(results, pictures, truth if truth.is_dir() else None)
    scores = breakdown(list(zip(pictures, found, strict=True)))
    scores["all"] |= mask_scores(pictures, found, shapes)
    return scores


def _pairs(truth: Path, tracks: Path, first_frame: int | None) -> dict[str, tuple[Truth, BoxTable]]:
    sequences = sequences_in(truth) if truth.is_dir() else []
    if sequences:
        truths = {sequence.name: read_truth(sequence.truth, first_frame) for sequence in sequences}
    elif bag_parts(truth):
        from fire_tracking.inputs.bag_reader import Bag

        boxes = Bag(truth).truth()
        truths = {truth.resolve().name: Truth(boxes, boxes[:0], boxes[:0], boxes[:0])}
    else:
        files = sorted(truth.glob("*.txt")) if truth.is_dir() else [truth]
        truths = {file.stem: read_truth(file, first_frame) for file in files}
    if not truths:
        raise InputError(f"{truth}: holds no gt/gt.txt and no truth files")
    if len(truths) < len(sequences):
        raise InputError(f"{truth}: has sequences of the same name; give one split at a time")
    return {
        name: (rows, read_boxes(_tracks_file(tracks, name, len(truths) == 1)))
        for name, rows in truths.items()
    }


def _tracks_file(tracks: Path, name: str, alone: bool) -> Path:
    choices = [
        tracks / f"{name}.txt",
        tracks / name / "tracks.txt",
        tracks / "data" / f"{name}.txt",
    ]
    found = next(
        (path for path in choices + [tracks / "tracks.txt", tracks] * alone if path.is_file()), None
    )
    if found is None:
        raise InputError(f"{tracks}: holds neither {name}.txt nor {name}/tracks.txt")
    return found

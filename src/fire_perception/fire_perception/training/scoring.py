"""How good detections are. Average precision is pycocotools'."""

import contextlib
import io
from collections.abc import Sequence

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from fire_perception import boxes
from fire_perception.frame import size_of
from fire_perception.observation import Detections, Kind
from fire_perception.segmentation import SURE_SCORE
from fire_perception.sources.images import read_image
from fire_perception.training.flame_labels import drawn
from fire_perception.training.pictures import LabelledPicture, Segmentation

Results = Sequence[tuple[LabelledPicture, Detections]]

SMALL_SIDE_PX = 32
HIT_IOU = 0.1
FALSE_ALARM_SHARE = 0.02


def average_precision(
    results: Results, kind: Kind, max_side_px: float = 1e5
) -> tuple[float, float]:
    """AP and recall at IoU 0.5, in percent, over the pictures in which `kind` is labelled."""
    results = [result for result in results if kind in result[0].labelled]
    truth = [(p.xyxy_px[p.kinds == kind], np.ones(np.sum(p.kinds == kind))) for p, _ in results]
    found = [(d.xyxy_px[d.kinds == kind], d.scores[d.kinds == kind]) for _, d in results]
    if not any(len(xyxy) for xyxy, _ in truth):
        return np.nan, np.nan
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(_as_coco(truth), _as_coco(found), "bbox")
        evaluation.params.iouThrs = np.array([0.5])
        evaluation.params.areaRng, evaluation.params.maxDets = [[0, max_side_px**2]], [100]
        evaluation.evaluate()
        evaluation.accumulate()
    precision, recall = (float(evaluation.eval[key].mean()) for key in ("precision", "recall"))
    return (100 * precision, 100 * recall) if recall >= 0 else (np.nan, np.nan)


def alarm_score(results: Results, kind: Kind) -> float:
    """The score that 2% of the empty pictures reach."""
    tops = [d.scores[d.kinds == kind].max(initial=0) for p, d in results if p.is_empty]
    return float(np.quantile(tops, 1 - FALSE_ALARM_SHARE)) if tops else np.nan


def aerial_hits(results: Results) -> float:
    """The percentage of aerial flame pictures with a box on a flame above the alarm score."""
    threshold = alarm_score(results, Kind.FIRE)
    hits = []
    for picture, found in results:
        if picture.is_aerial and Kind.FIRE in picture.kinds:
            sure = found[(found.kinds == Kind.FIRE) & (found.scores > threshold)]
            flames = picture.xyxy_px[picture.kinds == Kind.FIRE]
            hits.append((boxes.ious(sure.xyxy_px, flames) >= HIT_IOU).any())
    return 100 * float(np.mean(hits)) if hits and np.isfinite(threshold) else np.nan


def headline(results: Results) -> dict[str, float]:
    scores = {f"ap50_{kind.name.lower()}": average_precision(results, kind)[0] for kind in Kind}
    return scores | {"aerial_hits": aerial_hits(results)}


def breakdown(results: Results) -> dict[str, dict[str, float]]:
    """AP50 and recall: overall, for small objects, at night, and for each view."""
    views = sorted({picture.tags["view"] for picture, _ in results if "view" in picture.tags})
    parts = {"all": results, "small": results}
    parts["night"] = [result for result in results if result[0].tags.get("night")]
    parts |= {view: [r for r in results if r[0].tags.get("view") == view] for view in views}
    table = {}
    for name, part in parts.items():
        row: dict[str, float] = {"pictures": len(part)}
        for kind in Kind:
            scores = average_precision(part, kind, SMALL_SIDE_PX if name == "small" else 1e5)
            row[f"ap50_{kind.name.lower()}"], row[f"recall_{kind.name.lower()}"] = scores
        table[name] = row
    table["all"]["aerial_hits"] = aerial_hits(results)
    return table


def mask_scores(
    pictures: Sequence[LabelledPicture],
    found: Sequence[Detections],
    shapes: Sequence[Sequence[list[Segmentation]]],
) -> dict[str, float]:
    """The mean IoU of flame pixels, in percent, over the pictures whose labels draw any.

    A picture's flames are those of its boxes that score SURE_SCORE. A box with no shape is filled.
    """
    ious = []
    for picture, boxed, own in zip(pictures, found, shapes, strict=True):
        if picture.flame_shapes:
            size_wh = size_of(read_image(picture.path))
            truth = drawn(picture.flame_shapes, size_wh, picture.path)
            rows = np.flatnonzero((boxed.kinds == Kind.FIRE) & (boxed.scores >= SURE_SCORE))
            filled = boxed.xyxy_px[:, [0, 1, 2, 1, 2, 3, 0, 3]].tolist()
            parts = [shape for row in rows.tolist() for shape in own[row] or [[filled[row]]]]
            mask = drawn(parts, size_wh, picture.path)
            if truth.any():
                ious.append(np.count_nonzero(mask & truth) / np.count_nonzero(mask | truth))
    return {"mask_iou": 100 * float(np.mean(ious))} if ious else {}


def _as_coco(pictures: Sequence[tuple[boxes.Floats, boxes.Floats]]) -> COCO:
    rows = [
        {"image_id": image, "bbox": ltwh, "area": ltwh[2] * ltwh[3], "score": score}
        for image, (xyxy, scores) in enumerate(pictures)
        for ltwh, score in zip(boxes.to_ltwh(xyxy).tolist(), scores.tolist(), strict=True)
    ]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image} for image in range(len(pictures))],
        "categories": [{"id": 1}],
        "annotations": [
            row | {"id": number, "category_id": 1, "iscrowd": 0}
            for number, row in enumerate(rows, 1)
        ],
    }
    coco.createIndex()
    return coco

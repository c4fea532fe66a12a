"""HOTA, MOTA and IDF1. The metrics are TrackEval's; this prepares its input."""

import contextlib
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from fire_perception import boxes
from fire_perception.boxes import Flags, Floats
from fire_perception.errors import InputError, needs_extra
from fire_perception.mot.table import BoxTable
from fire_perception.mot.truth import Truth

with needs_extra("eval"), contextlib.redirect_stdout(io.StringIO()):
    from trackeval.metrics import CLEAR, HOTA, Identity

Scores = dict[str, float]
COMBINED = "COMBINED"
PERCENTAGES = ("HOTA", "DetA", "AssA", "MOTA", "IDF1")
COUNTS = {"IDSW": "IDSW", "FP": "CLR_FP", "FN": "CLR_FN", "Frag": "Frag"}


def score_sequences(sequences: Mapping[str, tuple[Truth, BoxTable]]) -> dict[str, Scores]:
    """Each sequence's scores, and under COMBINED those of all together."""
    quiet = {"PRINT_CONFIG": False}
    prepared = {name: _prepared(name, *pair) for name, pair in sequences.items()}
    raw: dict[str, dict[str, Any]] = {name: {} for name in (*sequences, COMBINED)}
    for metric in (HOTA(), CLEAR(quiet), Identity(quiet)):
        results = {name: metric.eval_sequence(data) for name, data in prepared.items()}
        for name, result in (results | {COMBINED: metric.combine_sequences(results)}).items():
            raw[name] |= result
    return {
        name: {key: 100 * float(np.mean(result[key])) for key in PERCENTAGES}
        | {key: int(result[source]) for key, source in COUNTS.items()}
        for name, result in raw.items()
    }


def _prepared(name: str, truth: Truth, tracks: BoxTable) -> dict[str, Any]:
    for what, table in (("truth", truth.targets), ("tracks", tracks)):
        pairs, counts = np.unique(np.stack([table.frames, table.ids]), axis=1, return_counts=True)
        if (counts > 1).any():
            frame, track = pairs[:, counts.argmax()]
            raise InputError(f"{name}: id {track} is twice in frame {frame} of the {what}")
    tables = (truth.targets, truth.distractors, truth.bystanders, truth.regions, tracks)
    # Frames with no box on either side change no score.
    frames = np.union1d(truth.targets.frames, tracks.frames)
    true_ids, found_ids, ious = [], [], []
    for targets, distractors, bystanders, regions, found in zip(
        *(table.in_frames(frames) for table in tables), strict=True
    ):
        if len(distractors):
            rivals = np.vstack([distractors.xyxy_px, bystanders.xyxy_px, targets.xyxy_px])
            found = found[~_matched_to_first(len(distractors), rivals, found.xyxy_px)]
        if len(regions):
            found, targets = (t[~_inside(regions.xyxy_px, t.xyxy_px)] for t in (found, targets))
        true_ids.append(targets.ids)
        found_ids.append(found.ids)
        ious.append(boxes.ious(targets.xyxy_px, found.xyxy_px))
    data = {"num_timesteps": len(frames), "similarity_scores": ious}
    for side, ids in (("gt", true_ids), ("tracker", found_ids)):
        distinct = np.unique(np.concatenate([[], *ids]))
        data[f"{side}_ids"] = [np.searchsorted(distinct, frame) for frame in ids]
        data[f"num_{side}_ids"], data[f"num_{side}_dets"] = len(distinct), sum(map(len, ids))
    return data


def _matched_to_first(count: int, true_xyxy: Floats, found_xyxy: Floats) -> Flags:
    """MOT17's rule: the boxes whose best match, at IoU 0.5, is one of the first `count`."""
    ious = boxes.ious(true_xyxy, found_xyxy)
    ious[ious < 0.5] = 0
    rows, columns = linear_sum_assignment(ious, maximize=True)
    return np.isin(np.arange(len(found_xyxy)), columns[(rows < count) & (ious[rows, columns] > 0)])


def _inside(regions_xyxy: Floats, xyxy: Floats) -> Flags:
    """VisDrone's rule: the boxes that lie at least half in ignored regions."""
    return boxes.intersections(xyxy, regions_xyxy).sum(1) >= 0.5 * boxes.areas(xyxy)

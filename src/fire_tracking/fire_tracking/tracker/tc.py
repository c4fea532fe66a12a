"""Temporal correlation (section 2.3.1): the chance that a box continues a track's motion.

The network is in `training/tc_network.py`. Its inputs are relative to the track's last box and in
units of its size, so that one model serves any resolution.
"""

from functools import lru_cache
from pathlib import Path

import numpy as np
from onnx.utils import Extractor

from fire_perception.boxes import Floats, Ints
from fire_perception.detector.backends import choice
from fire_perception.detector.backends.interface import Backend
from fire_perception.detector.model_file import metadata_of, read_graph
from fire_perception.errors import InputError
from fire_tracking.tracker.table import TrackTable

WEIGHTS = Path(__file__).parents[1] / "weights"
METADATA = {"firetrack_tc": "1"}
STEP_FEATURES, BOX_FEATURES = 9, 9


def _relative(centre_size: Floats, last: Floats) -> Floats:
    shift = (centre_size[..., :2] - last[..., :2]) / np.sqrt(last[..., 2:3] * last[..., 3:])
    return np.concatenate([shift, np.log(centre_size[..., 2:] / last[..., 2:])], axis=-1)


def _squashed(values: Floats, dt_s: Floats) -> Floats:
    """Fine near zero and coarse far away, with the time step in frames of 1/30 s."""
    return np.arcsinh(np.concatenate([8 * values, 30 * dt_s[..., None]], axis=-1), dtype=np.float32)


def history_features(history: Floats, history_s: Floats) -> Floats:
    """For each of five steps: x, y, w, h, their changes, and the time step."""
    path = _relative(history, history[:, -1:])
    return _squashed(np.concatenate([path[:, 1:], np.diff(path, axis=1)], -1), np.diff(history_s))


def box_features(history: Floats, history_s: Floats, box: Floats, now_s: Floats | float) -> Floats:
    """A candidate's place and size, beside the last box and beside the recent mean, and the gap."""
    last = history[:, -1]
    values = np.concatenate([_relative(box, last), _relative(box, history.mean(1))], axis=-1)
    return _squashed(values, now_s - history_s[:, -1])


@lru_cache(maxsize=4)
def _halves(path: Path) -> list[Backend]:
    model = read_graph(path)
    if metadata_of(model) != METADATA:
        raise InputError(f"{path}: not a TC model that `firetrack train --tc` wrote")
    cut = Extractor(model).extract_model
    halves = cut(["history"], ["memory"]), cut(["pairs"], ["chance"])
    return [choice.start("onnxruntime", half.SerializeToString(), threads=1) for half in halves]


class TemporalCorrelation:
    def __init__(self, model: str) -> None:
        shipped = model in ("fire", "generic")
        self.encoder, self.decoder = _halves(
            WEIGHTS / f"tc_{model}.onnx" if shipped else Path(model)
        )

    def chances(self, table: TrackTable, rows: Ints, centre_size: Floats, now_s: float) -> Floats:
        """One chance for each pair of a row and a box. A track is encoded once an observation."""
        stale = np.unique(rows[np.isnan(table.memory[rows, 0])])
        if len(stale):
            steps = history_features(table.history[stale], table.history_s[stale])
            table.memory[stale] = self.encoder.infer(steps)[0]
        boxes = box_features(table.history[rows], table.history_s[rows], centre_size, now_s)
        return self.decoder.infer(np.hstack([table.memory[rows], boxes]))[0]

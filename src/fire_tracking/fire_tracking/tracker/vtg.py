"""Virtual trajectory generation (section 2.5): boxes for the flames that the detector missed."""

import numpy as np

from fire_perception.boxes import Floats, Ints
from fire_perception.frame import Size
from fire_tracking.tracker import pfm
from fire_tracking.tracker.matching import Matching
from fire_tracking.tracker.scene import Scene

# A virtual detection that scores less than this is moved by flow and momentum.
CORRECT_BELOW = 0.8
# The share of its flame colour that a box must keep for PFM to vouch for it in full.
KEPT_COLOUR = 0.7
TAKEN_IOU = 0.15


def health(scene: Scene, matching: Matching, rows: Ints, source_wh: Size) -> Floats:
    """Equations 13 and 14 for missed tracks, scaled to 0..1. Corrects the doubtful ones."""
    table, settings = scene.table, scene.settings
    fading = 1 - (scene.now_s - table.history_s[rows, -1]) / settings.virtual_s
    centre = scene.predicted[rows, :2]
    in_view = ((centre > 0) & (centre < source_wh)).all(1)
    hopeful = (fading >= settings.min_health) & in_view
    if hopeful.any():  # The flame that a duplicate track has lost is shown by the other already.
        rivals = scene.overlap[rows][:, matching.pairs()[1]]
        hopeful &= rivals.max(1, initial=0) < TAKEN_IOU
    result = np.zeros(len(rows))
    if hopeful.any():
        result[hopeful] = fading[hopeful] * _checked(scene, rows[hopeful])
    return result


def _checked(scene: Scene, rows: Ints) -> Floats:
    table, virtual = scene.table, scene.predicted[rows]
    # Without TC, the detector's last word stands in for it.
    score = scene.tc.chances(table, rows, virtual, scene.now_s) if scene.tc else table.scores[rows]
    if not scene.view:
        return score
    last, now = (
        scene.track_features(rows),
        scene.features_at(scene.view, virtual, table.kinds[rows]),
    )
    alike, beta = pfm.similarity(last, now), 2 * scene.settings.pfm_weight
    score = np.where(np.isnan(alike), score, (score + beta * alike) / (1 + beta))
    # A box that had the colour of flame and has lost it is hidden, or out.
    coloured = last[:, 0] > 0
    score[coloured] *= np.minimum(now[coloured, 0] / (KEPT_COLOUR * last[coloured, 0]), 1)

    # The prediction has carried the box by its momentum; meet the measured flow half way.
    doubtful = (score < CORRECT_BELOW) & ~np.isnan(alike)
    step_s = (scene.now_s - table.history_s[rows, -1]) / table.missed[rows]
    momentum_px = table.velocity[rows, :2] * step_s[:, None]
    correction = (pfm.mean_flow_px(now, virtual[:, 2:]) - momentum_px) / 2 * doubtful[:, None]
    table.drift[rows] += correction
    scene.predicted[rows, :2] += correction
    return score

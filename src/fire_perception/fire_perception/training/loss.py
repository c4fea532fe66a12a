"""The training losses."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate, max_pool2d
from torchvision.ops import box_convert, generalized_box_iou_loss

from fire_perception.masks import LEVEL_UNIT, MID_LEVEL
from fire_perception.models.layers import scores_of
from fire_perception.training.assignment import (
    GIOU_WEIGHT,
    L1_WEIGHT,
    Candidates,
    loose_iou,
    relative,
    touched_cells,
)
from fire_perception.training.batches import Batch

SCORE_WEIGHT = 2.0
# Presence is learnt from the cells that score more than this, in proportion.
PRESENCE_WEIGHT, CHOICE_WEIGHT, PRESENCE_FROM = 0.5, 2.0, 0.04
OVERLAP_WEIGHT, PIXEL_WEIGHT, CELL_WEIGHT = 1.0, 4.0, 10.0
# A cell holds flame if this much of any pixel in it does, so that thin lines count.
SPECK_SHARE = 0.15


def detection_loss(
    both_logits: Tensor, offsets: Tensor, grid: Tensor, batch: Batch, one_to_one: bool
) -> Tensor:
    """Quality focal loss on scores and GIoU on boxes; one to one, FSNet's matching as well.

    YOLOX's one objectness would be punished for smoke that a picture's labels leave out, so
    each class has its own: a score that learns the IoU of its box, and a presence that learns
    whether the cells that score are on anything at all. One to one, presence learns instead
    which single cell speaks for an object, while scores and boxes still learn from many.
    """
    logits, presence_logits = both_logits.chunk(2, dim=-1)
    centre_size = torch.cat([grid[:, :2] + offsets[..., :2], offsets[..., 2:]], dim=-1)
    xyxy, scores = box_convert(centre_size, "cxcywh", "xyxy"), logits.sigmoid()
    with torch.no_grad():
        counted = ~touched_cells(grid, batch.unknown, len(logits))
        present = touched_cells(grid, batch.objects, len(logits))
        candidates = Candidates(grid, batch.objects, xyxy)
        images, cells, kinds, truth = candidates.simota(scores)
        target = torch.zeros_like(logits)
        target[images, cells, kinds] = loose_iou(truth, xyxy[images, cells])
        counted[images, cells, kinds] = present[images, cells, kinds] = True
        doubted = (scores - PRESENCE_FROM).clamp(min=0) * (counted | present)

    focus = (scores - target).square() * counted
    score_loss = (binary_cross_entropy_with_logits(logits, target, reduction="none") * focus).sum()
    box_loss = GIOU_WEIGHT * generalized_box_iou_loss(xyxy[images, cells], truth, reduction="sum")
    count = max(len(truth), len(logits))
    if one_to_one:
        with torch.no_grad():
            images, cells, kinds, truth = candidates.hungarian(scores_of(both_logits))
        present.zero_()[images, cells, kinds] = True
        found = xyxy[images, cells]
        box_loss += GIOU_WEIGHT * generalized_box_iou_loss(found, truth, reduction="sum")
        box_loss += L1_WEIGHT * (relative(found, grid) - relative(truth, grid)).abs().sum()
    presence_loss = binary_cross_entropy_with_logits(
        presence_logits, present.float(), doubted, reduction="sum"
    )
    presence_weight = CHOICE_WEIGHT if one_to_one else PRESENCE_WEIGHT
    return (SCORE_WEIGHT * score_loss + presence_weight * presence_loss + box_loss) / count


def mask_loss(cells: Tensor, batch: Batch) -> Tensor:
    """Dice and cross entropy on the pixels, and cross entropy on whether a cell holds any flame.

    Every other pixel of every other row is judged, which teaches as much for a quarter of the work.
    """
    cells, flames, known = cells.permute(0, 3, 1, 2), batch.flames, batch.flames_known
    target, counted = flames[:, ::2, ::2] / 255, known[:, ::2, ::2].float()
    colours = (batch.images_bgr[:, ::2, ::2].float() - MID_LEVEL) / LEVEL_UNIT
    planes = interpolate(cells[:, :4], target.shape[1:], mode="bilinear").permute(0, 2, 3, 1)
    logits = (planes[..., :3] * colours).sum(-1) + planes[..., 3]
    pixel_loss = binary_cross_entropy_with_logits(logits, target, counted)
    # Dice is taken for each crop, so that a thin line weighs as much as a blaze.
    found, target = logits.sigmoid() * counted, target * counted
    shared, total = (found * target).sum((1, 2)), (found.square() + target.square()).sum((1, 2))
    overlap_loss = (1 - (2 * shared + 4) / (total + 4)).mean()

    stride = flames.shape[1] // cells.shape[2]
    holds = max_pool2d(flames.float(), stride) > SPECK_SHARE * 255
    # A missed cell loses its flame, and a false one only takes time.
    weights = torch.where(holds, 4.0, 1 - max_pool2d(1 - known.float(), stride))
    cell_loss = binary_cross_entropy_with_logits(cells[:, 4], holds.float(), weights)
    return OVERLAP_WEIGHT * overlap_loss + PIXEL_WEIGHT * pixel_loss + CELL_WEIGHT * cell_loss

"""The training loss, and the two ways of choosing which cells answer for which object."""

from collections.abc import Callable

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate, max_pool2d, one_hot
from torchvision.ops import box_convert, box_iou, generalized_box_iou, generalized_box_iou_loss

from fire_perception.masks import LEVEL_UNIT, MID_LEVEL
from fire_perception.models.layers import scores_of
from fire_perception.observation import Kind
from fire_perception.training.batches import Batch

Assignment = Callable[[Tensor, Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]

CENTRE_RADIUS_CELLS = 1.5
# A one-pixel error halves the IoU of a 4-pixel flame. Judged with this slack on every side, small
# flames get as many cells and as high a score as large ones.
SLACK_PX = 3.0
SCORE_WEIGHT, GIOU_WEIGHT, L1_WEIGHT = 2.0, 2.0, 5.0
# Presence is learnt from the cells that score more than this, in proportion.
PRESENCE_WEIGHT, CHOICE_WEIGHT, PRESENCE_FROM = 0.5, 2.0, 0.04
OVERLAP_WEIGHT, PIXEL_WEIGHT, CELL_WEIGHT = 1.0, 4.0, 10.0
# A cell holds flame if this much of any pixel in it does, so that specks count.
SPECK_SHARE = 0.15


def loosened(xyxy: Tensor) -> Tensor:
    return xyxy + xyxy.new_tensor([-1, -1, 1, 1]) * SLACK_PX


def cells_near(grid: Tensor, objects: Tensor) -> tuple[Tensor, Tensor]:
    """The cells near any object's centre, and for each object whether each of those is."""
    centres = (objects[:, None, :2] + objects[:, None, 2:4]) / 2
    near = ((grid[:, :2] - centres).abs() < CENTRE_RADIUS_CELLS * grid[:, 2:]).all(-1)
    cells = near.any(0).nonzero()[:, 0]
    return cells, near[:, cells]


def score_cost(scores: Tensor, objects: Tensor) -> Tensor:
    return -0.5 * (scores.T[objects[:, 4].long()] + 1e-8).log()


def simota(scores: Tensor, xyxy: Tensor, grid: Tensor, objects: Tensor) -> tuple[Tensor, Tensor]:
    """YOLOX: the cells chosen in one image, and the row of `objects` that each answers for."""
    cells, near = cells_near(grid, objects)
    iou = box_iou(loosened(objects[:, :4]), loosened(xyxy[cells])) * near
    cost = score_cost(scores[cells], objects) - 3 * (iou + 1e-8).log() + 1e5 * ~near

    # An object gets as many cells as its ten best IoUs add up to.
    wanted = iou.topk(min(10, len(cells))).values.sum(1, keepdim=True).long().clamp(min=1)
    chosen = cost.argsort(1).argsort(1) < wanted
    taken = chosen.any(0)
    return cells[taken], cost.masked_fill(~chosen, torch.inf).argmin(0)[taken]


def hungarian(scores: Tensor, xyxy: Tensor, grid: Tensor, objects: Tensor) -> tuple[Tensor, Tensor]:
    """FSNet, equations 12, 14 and 16: one cell for each object, at the least total cost."""
    cells, near = cells_near(grid, objects)
    giou = generalized_box_iou(objects[:, :4], xyxy[cells])
    l1 = torch.cdist(relative(objects[:, :4], grid), relative(xyxy[cells], grid), p=1)
    cost = score_cost(scores[cells], objects) + GIOU_WEIGHT * (1 - giou) + L1_WEIGHT * l1
    cost += 1e3 * ~near
    rows, columns = (torch.from_numpy(i).to(cells) for i in linear_sum_assignment(cost.cpu()))
    return cells[columns], rows


def relative(xyxy: Tensor, grid: Tensor) -> Tensor:
    """Centre and size as shares of the image."""
    return box_convert(xyxy, "xyxy", "cxcywh") / grid[:, :2].amax(0).repeat(2)


def touched_cells(grid: Tensor, rows: Tensor) -> Tensor:
    """For each cell and class, whether a box of that class reaches into it."""
    rows, centres, reach = rows.to(grid), grid[:, None, :2], grid[:, None, 2:] / 2
    inside = ((centres + reach > rows[:, :2]) & (centres - reach < rows[:, 2:4])).all(-1)
    return inside.float() @ one_hot(rows[:, 4].long(), len(Kind)).float() > 0


def matches(
    assign: Assignment, scores: Tensor, xyxy: Tensor, grid: Tensor, batch: Batch
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """For each cell chosen in the batch: its image, itself, and its object's kind and box."""
    found = [torch.empty((0, 7), device=scores.device)]
    for image, objects in enumerate(rows.to(grid) for rows in batch.objects):
        if len(objects):
            cells, rows = assign(scores[image], xyxy[image], grid, objects)
            index = torch.stack([torch.full_like(cells, image), cells], dim=1)
            found.append(torch.cat([index, objects[rows]], dim=1))
    table = torch.cat(found)
    images, cells, kinds = table[:, [0, 1, 6]].long().T
    return images, cells, kinds, table[:, 2:6]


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
        counted = ~torch.stack([touched_cells(grid, rows) for rows in batch.unknown])
        present = torch.stack([touched_cells(grid, rows) for rows in batch.objects])
        images, cells, kinds, truth = matches(simota, scores, xyxy, grid, batch)
        target = torch.zeros_like(logits)
        quality = box_iou(loosened(truth), loosened(xyxy[images, cells])).diagonal()
        target[images, cells, kinds] = quality
        counted[images, cells, kinds] = present[images, cells, kinds] = True
        doubted = (scores - PRESENCE_FROM).clamp(min=0) * (counted | present)

    focus = (scores - target).square() * counted
    score_loss = (binary_cross_entropy_with_logits(logits, target, reduction="none") * focus).sum()
    box_loss = GIOU_WEIGHT * generalized_box_iou_loss(xyxy[images, cells], truth, reduction="sum")
    count = max(len(truth), len(logits))
    if one_to_one:
        with torch.no_grad():
            images, cells, kinds, truth = matches(
                hungarian, scores_of(both_logits), xyxy, grid, batch
            )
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
    cells, device = cells.permute(0, 3, 1, 2), cells.device
    flames, known = batch.flames.to(device), batch.flames_known.to(device)
    target, counted = flames[:, ::2, ::2] / 255, known[:, ::2, ::2].float()
    colours = (batch.images_bgr[:, ::2, ::2].to(device).float() - MID_LEVEL) / LEVEL_UNIT
    planes = interpolate(cells[:, :4], target.shape[1:], mode="bilinear").permute(0, 2, 3, 1)
    logits = (planes[..., :3] * colours).sum(-1) + planes[..., 3]
    pixel_loss = binary_cross_entropy_with_logits(logits, target, counted)
    # Dice is taken for each crop, so that a thin line weighs as much as a blaze.
    found, target = logits.sigmoid() * counted, target * counted
    shared, total = (found * target).sum((1, 2)), (found.square() + target.square()).sum((1, 2))
    overlap_loss = (1 - (2 * shared + 4) / (total + 4)).mean()

    stride = flames.shape[1] // cells.shape[2]
    holds = max_pool2d(flames.float(), stride) > SPECK_SHARE * 255
    # A missed cell costs a fire, and a false one only a closer search.
    weights = torch.where(holds, 4.0, 1 - max_pool2d(1 - known.float(), stride))
    cell_loss = binary_cross_entropy_with_logits(cells[:, 4], holds.float(), weights)
    return OVERLAP_WEIGHT * overlap_loss + PIXEL_WEIGHT * pixel_loss + CELL_WEIGHT * cell_loss

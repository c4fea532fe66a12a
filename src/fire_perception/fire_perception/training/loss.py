"""The training loss, and the two ways of choosing which cells answer for which object."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot
from torchvision.ops import box_convert, box_iou, generalized_box_iou, generalized_box_iou_loss

from fire_perception.training.batches import Batch

CENTRE_RADIUS_CELLS = 1.5
# A one-pixel error halves the IoU of a 4-pixel flame. Judged with this slack on every side, small
# flames get as many cells and as high a score as large ones.
SLACK_PX = 3.0
SCORE_WEIGHT, GIOU_WEIGHT, L1_WEIGHT = 2.0, 2.0, 5.0
# Presence is learnt from the cells that score more than this, in proportion.
PRESENCE_WEIGHT, PRESENCE_FROM = 0.5, 0.04


def loosened(xyxy: Tensor) -> Tensor:
    return xyxy + xyxy.new_tensor([-1, -1, 1, 1]) * SLACK_PX


def cells_near(grid: Tensor, objects: Tensor) -> tuple[Tensor, Tensor]:
    """The cells near any object's centre, and for each object whether each of those is."""
    centres = (objects[:, None, :2] + objects[:, None, 2:4]) / 2
    near = ((grid[:, :2] - centres).abs() < CENTRE_RADIUS_CELLS * grid[:, 2:]).all(-1)
    cells = near.any(0).nonzero()[:, 0]
    return cells, near[:, cells]


def simota(logits: Tensor, xyxy: Tensor, grid: Tensor, objects: Tensor) -> tuple[Tensor, Tensor]:
    """YOLOX: the cells chosen in one image, and the row of `objects` that each answers for."""
    cells, near = cells_near(grid, objects)
    iou = box_iou(loosened(objects[:, :4]), loosened(xyxy[cells])) * near
    scores = logits[cells].sigmoid().T[objects[:, 4].long()]
    cost = -0.5 * (scores + 1e-8).log() - 3 * (iou + 1e-8).log() + 1e5 * ~near

    # An object gets as many cells as its ten best IoUs add up to.
    wanted = iou.topk(min(10, len(cells))).values.sum(1, keepdim=True).long().clamp(min=1)
    chosen = cost.argsort(1).argsort(1) < wanted
    taken = chosen.any(0)
    return cells[taken], cost.masked_fill(~chosen, torch.inf).argmin(0)[taken]


def hungarian(logits: Tensor, xyxy: Tensor, grid: Tensor, objects: Tensor) -> tuple[Tensor, Tensor]:
    """FSNet, equations 12, 14 and 16: one cell for each object, at the least total cost."""
    cells, near = cells_near(grid, objects)
    scores = logits[cells].sigmoid().T[objects[:, 4].long()]
    giou = generalized_box_iou(objects[:, :4], xyxy[cells])
    l1 = torch.cdist(relative(objects[:, :4], grid), relative(xyxy[cells], grid), p=1)
    cost = -scores + GIOU_WEIGHT * (1 - giou) + L1_WEIGHT * l1 + 1e3 * ~near
    rows, columns = (torch.from_numpy(i).to(cells) for i in linear_sum_assignment(cost.cpu()))
    return cells[columns], rows


def relative(xyxy: Tensor, grid: Tensor) -> Tensor:
    """Centre and size as shares of the image."""
    return box_convert(xyxy, "xyxy", "cxcywh") / grid[:, :2].amax(0).repeat(2)


def touched_cells(grid: Tensor, rows: Tensor, classes: int) -> Tensor:
    """For each cell and class, whether a box of that class reaches into it."""
    reach = grid[:, None, 2:] / 2
    centres = grid[:, None, :2]
    inside = ((centres + reach > rows[:, :2]) & (centres - reach < rows[:, 2:4])).all(-1)
    return inside.float() @ one_hot(rows[:, 4].long(), classes).float() > 0


def detection_loss(
    logits: Tensor, offsets: Tensor, grid: Tensor, batch: Batch, one_to_one: bool
) -> Tensor:
    """Quality focal loss on scores and GIoU on boxes; one to one, FSNet's L1 as well.

    YOLOX's one objectness would be punished for smoke that a picture's labels leave out, so
    each class has its own: a score that learns the IoU of its box, and a presence that learns
    whether the cells that score are on anything at all.
    """
    logits, presence_logits = logits.chunk(2, dim=-1)
    present, classes = torch.zeros_like(logits, dtype=torch.bool), logits.shape[-1]
    centre_size = torch.cat([grid[:, :2] + offsets[..., :2], offsets[..., 2:]], dim=-1)
    xyxy = box_convert(centre_size, "cxcywh", "xyxy")
    target, counted = torch.zeros_like(logits), torch.ones_like(logits, dtype=torch.bool)
    assign = hungarian if one_to_one else simota
    matches = [torch.empty((0, 7), device=logits.device)]
    with torch.no_grad():
        for image, (objects, unknown) in enumerate(zip(batch.objects, batch.unknown, strict=True)):
            counted[image] = ~touched_cells(grid, unknown.to(grid), classes)
            if len(objects):
                objects = objects.to(grid)
                present[image] = touched_cells(grid, objects, classes)
                cells, rows = assign(logits[image], xyxy[image], grid, objects)
                index = torch.stack([torch.full_like(cells, image), cells], dim=1)
                matches.append(torch.cat([index, objects[rows]], dim=1))
        matched = torch.cat(matches)
        images, cells, kinds = matched[:, [0, 1, 6]].long().T
        truth = matched[:, 2:6]
        quality = box_iou(loosened(truth), loosened(xyxy[images, cells])).diagonal()
        target[images, cells, kinds], counted[images, cells, kinds] = quality, True
        present[images, cells, kinds] = True
        doubted = (logits.sigmoid() - PRESENCE_FROM).clamp(min=0) * (counted | present)

    focus = (logits.sigmoid() - target).square() * counted
    score_loss = (binary_cross_entropy_with_logits(logits, target, reduction="none") * focus).sum()
    presence_loss = binary_cross_entropy_with_logits(
        presence_logits, present.float(), doubted, reduction="sum"
    )
    found = xyxy[images, cells]
    box_loss = GIOU_WEIGHT * generalized_box_iou_loss(found, truth, reduction="sum")
    if one_to_one:
        box_loss += L1_WEIGHT * (relative(found, grid) - relative(truth, grid)).abs().sum()
    total = SCORE_WEIGHT * score_loss + PRESENCE_WEIGHT * presence_loss + box_loss
    return total / max(len(matched), len(logits))

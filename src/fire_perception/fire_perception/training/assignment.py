"""Which cells predict which object. A whole batch is assigned at once, so a GPU seldom waits."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn.functional import one_hot
from torchvision.ops import box_convert, generalized_box_iou_loss

from fire_perception.observation import Kind

# For each chosen cell: its image, itself, and its object's kind and box.
Matches = tuple[Tensor, Tensor, Tensor, Tensor]

# That is 3 x 3 cells of each level, and no network has more than four levels.
CENTRE_RADIUS_CELLS, MAX_NEAR = 1.5, 36
# A one-pixel error halves the IoU of a 4-pixel flame. Judged with this slack on every side, small
# flames get as many cells and as high a score as large ones.
SLACK_PX = 3.0
GIOU_WEIGHT, L1_WEIGHT = 2.0, 5.0
FAR_COST = 1e3


def loose_iou(first: Tensor, second: Tensor) -> Tensor:
    """Of each pair."""
    overlap = first[..., 2:].minimum(second[..., 2:]) - first[..., :2].maximum(second[..., :2])
    shared = (overlap + 2 * SLACK_PX).clamp(min=0).prod(-1)
    areas = sum((box[..., 2:] - box[..., :2] + 2 * SLACK_PX).prod(-1) for box in (first, second))
    return shared / (areas - shared)


def relative(xyxy: Tensor, grid: Tensor) -> Tensor:
    """Centre and size as shares of the image."""
    return box_convert(xyxy, "xyxy", "cxcywh") / grid[:, :2].amax(0).repeat(2)


def touched_cells(grid: Tensor, rows: Tensor, image_count: int) -> Tensor:
    """For each image, cell and class, whether a box of that class reaches into it."""
    centres, reach = grid[:, None, :2], grid[:, None, 2:] / 2
    inside = ((centres + reach > rows[:, :2]) & (centres - reach < rows[:, 2:4])).all(-1)
    places = one_hot((rows[:, 5] * len(Kind) + rows[:, 4]).long(), image_count * len(Kind))
    return (inside.float() @ places.float() > 0).unflatten(1, (image_count, -1)).transpose(0, 1)


class Candidates:
    """The cells near each object's centre, and the boxes that they predict."""

    def __init__(self, grid: Tensor, objects: Tensor, xyxy: Tensor) -> None:
        centres = (objects[:, None, :2] + objects[:, None, 2:4]) / 2
        near = ((grid[:, :2] - centres).abs() < CENTRE_RADIUS_CELLS * grid[:, 2:]).all(-1)
        near, self.cells = near.float().topk(min(MAX_NEAR, len(grid)))
        self.grid, self.near, self.truth = grid, near > 0, objects[:, None, :4]
        self.kinds, self.images = objects[:, 4:5].long(), objects[:, 5:].long()
        self.boxes = xyxy[self.images, self.cells]

    def simota(self, scores: Tensor) -> Matches:
        """YOLOX: an object gets as many cells as its ten best IoUs add up to."""
        iou = loose_iou(self.truth, self.boxes) * self.near
        cost = self._score_cost(scores) - 3 * (iou + 1e-8).log()
        wanted = iou.topk(min(10, iou.shape[1])).values.sum(1, keepdim=True).long().clamp(min=1)
        chosen = (cost.argsort(1).argsort(1) < wanted) & self.near
        # A cell that two objects chose goes to the cheaper.
        places, cost = (
            self.images * len(self.grid) + self.cells,
            cost.masked_fill(~chosen, torch.inf),
        )
        least = cost.new_full((len(scores) * len(self.grid),), torch.inf)
        least.scatter_reduce_(0, places.flatten(), cost.flatten(), "amin")
        return self._matches(*(chosen & (cost == least[places])).nonzero().T)

    def hungarian(self, scores: Tensor) -> Matches:
        """FSNet, equations 12, 14 and 16: one cell for each object, at the least total cost."""
        truth = self.truth.expand_as(self.boxes)
        l1 = (relative(truth, self.grid) - relative(self.boxes, self.grid)).abs().sum(-1)
        cost = self._score_cost(scores) + L1_WEIGHT * l1
        cost += GIOU_WEIGHT * generalized_box_iou_loss(truth, self.boxes)
        costs, cells, images = (part.cpu().numpy() for part in (cost, self.cells, self.images))
        chosen = np.zeros(cells.shape, bool)
        for image in np.unique(images):
            (own,) = (images[:, 0] == image).nonzero()
            distinct = np.unique(cells[own])
            columns = distinct.searchsorted(cells[own])
            table = np.full((len(own), len(distinct)), 2 * FAR_COST)
            np.put_along_axis(table, columns, costs[own], axis=1)
            rows, taken = linear_sum_assignment(table)
            chosen[own[rows]] = columns[rows] == taken[:, None]
        return self._matches(*torch.from_numpy(np.array(chosen.nonzero())).to(self.cells))

    def _score_cost(self, scores: Tensor) -> Tensor:
        own = scores[self.images, self.cells, self.kinds]
        return -0.5 * (own + 1e-8).log() + FAR_COST * ~self.near

    def _matches(self, rows: Tensor, columns: Tensor) -> Matches:
        return (
            self.images[rows, 0],
            self.cells[rows, columns],
            self.kinds[rows, 0],
            self.truth[rows, 0],
        )

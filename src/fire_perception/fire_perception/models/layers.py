"""The parts that every detection network here has."""

import math
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn

from fire_perception.observation import Kind

Activation = Callable[..., nn.Module]

IMAGENET_MEAN_BGR = (103.53, 116.28, 123.675)
IMAGENET_STD_BGR = (57.375, 57.12, 58.395)
CONTEST_GAIN = 8.0
BACKBONE_STRIDES = (4, 8, 16, 32)


def conv(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, act: Activation = nn.ReLU
) -> nn.Sequential:
    """Convolution, batch norm and activation. Every back end fuses ReLU, and it survives INT8."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        act(inplace=True),
    )


def scores_of(logits: Tensor) -> Tensor:
    """Each class's chance of a well-placed box, held down by any doubt that it is there at all.

    By its box alone, a blaze with no clear edge scores less than a crisp red car.
    """
    chances = logits.sigmoid()
    return chances[..., : len(Kind)] * chances[..., len(Kind) :]


def parts_of(tensor: Tensor, count: int, axis: int) -> list[Tensor]:
    """Equal parts. `chunk` exports as a sequence, which TensorRT does not read."""
    size = tensor.shape[axis] // count
    return [tensor.narrow(axis, part * size, size) for part in range(count)]


def doubled(features: Tensor) -> Tensor:
    return nn.functional.interpolate(features, scale_factor=2.0)


class Normaliser(nn.Module):
    """BGR bytes, shaped (batch, height, width, 3), as a pretrained network takes them."""

    mean: Tensor
    inverse_std: Tensor

    def __init__(self) -> None:
        super().__init__()
        mean, std = torch.tensor([IMAGENET_MEAN_BGR, IMAGENET_STD_BGR]).view(2, 1, 3, 1, 1)
        self.register_buffer("mean", mean.clone(), persistent=False)
        self.register_buffer("inverse_std", 1 / std, persistent=False)

    def forward(self, image_bgr: Tensor) -> Tensor:
        return (image_bgr.float().permute(0, 3, 1, 2) - self.mean) * self.inverse_std


class Backbone(nn.Module):
    """Features at each of BACKBONE_STRIDES."""

    def __init__(
        self, stem: nn.Module, stages: Iterable[nn.Module], channels: Sequence[int]
    ) -> None:
        super().__init__()
        self.stem, self.stages, self.channels = stem, nn.ModuleList(stages), channels

    def forward(self, image: Tensor) -> list[Tensor]:
        levels = [self.stem(image)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        return levels


class DecoupledHead(nn.Module):
    """Scores and boxes for one pyramid level, each from a branch of its own."""

    def __init__(
        self, inputs: int, width: int, stride: int, depth: int = 1, act: Activation = nn.ReLU
    ) -> None:
        super().__init__()
        self.inputs, self.stride = inputs, stride

        def branch(bias: Sequence[float]) -> nn.Sequential:
            last = nn.Conv2d(width, len(bias), 1)
            nn.init.normal_(last.weight, std=0.01)
            last.bias = nn.Parameter(torch.tensor(bias))
            hidden = [conv(width if layer else inputs, width, 3, 1, act) for layer in range(depth)]
            return nn.Sequential(*hidden, last)

        # Start from "nothing here, and if so three cells wide".
        self.scores = branch([-4.6] * len(Kind) + [0.0] * len(Kind))
        self.boxes = branch([0.0, 0.0, math.log(3), math.log(3)])

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """A map of logits, and a row of offsets for each cell."""
        raw = _rows(self.boxes(features)).float()
        offsets = torch.cat([raw[..., :2], raw[..., 2:].clamp(max=6).exp()], dim=-1)
        return self.scores(features).float(), offsets * self.stride


class MaskHead(nn.Module):
    """The cells of a `LearntMask`, from the finest level of the neck and the backbone's there."""

    def __init__(self, inputs: int, width: int = 32) -> None:
        super().__init__()
        last = nn.Conv2d(width, 5, 1)
        nn.init.normal_(last.weight, std=0.01)
        # Start from "flame is red and not blue, but there is none here".
        last.bias = nn.Parameter(torch.tensor([-0.5, 0.3, 1.0, -6.0, -3.0]))
        self.layers = nn.Sequential(
            conv(inputs, width), conv(width, width, 3), conv(width, width, 3), last
        )

    def forward(self, levels: list[Tensor]) -> Tensor:
        return self.layers(torch.cat(levels, dim=1)).float().permute(0, 2, 3, 1)


def _rows(features: Tensor) -> Tensor:
    return features.flatten(2).transpose(1, 2)


def contested(levels: Sequence[Tensor]) -> list[Tensor]:
    """Lowers each cell's presence by as much as its best neighbour, in place or scale, beats it.

    Convolutions alone take very long to learn to silence all but one of many like cells. This is
    a form of the 3D max filter of Wang et al. (2021), and is trained through.
    """
    scores, presences = zip(*(parts_of(level, 2, 1) for level in levels), strict=True)
    bids = [score.detach() + presence for score, presence in zip(scores, presences, strict=True)]
    out = []
    for i, bid in enumerate(bids):
        best = bid
        if i:
            best = best.maximum(nn.functional.max_pool2d(bids[i - 1], 3, 2, 1))
        if i + 1 < len(bids):
            best = best.maximum(nn.functional.interpolate(bids[i + 1], size=bid.shape[2:]))
        behind = nn.functional.max_pool2d(best, 3, 1, 1) - bid
        out.append(torch.cat([scores[i], presences[i] - CONTEST_GAIN * behind], dim=1))
    return out


class Network(nn.Module):
    """Backbone, neck and heads.

    Takes BGR bytes, shaped (batch, height, width, 3). Gives, for each cell of `anchor_grid`,
    logits for `scores_of` and a box as centre offset and size in pixels. Offsets stay small, so
    half precision costs them nothing, as it would absolute coordinates. With a mask head, it also
    gives that head's cells.
    """

    def __init__(
        self,
        backbone: Backbone,
        neck: nn.Module,
        heads: list[DecoupledHead],
        best_boxes: int | None = None,
    ) -> None:
        """`best_boxes` is the N of a network that is trained to give one box an object."""
        super().__init__()
        self.best_boxes, self.normalised = best_boxes, Normaliser()
        self.backbone, self.neck, self.heads = backbone, neck, nn.ModuleList(heads)
        self.strides = tuple(head.stride for head in heads)
        self.finest = BACKBONE_STRIDES.index(self.strides[0])
        self.mask_head: MaskHead | None = MaskHead(heads[0].inputs + backbone.channels[self.finest])

    def forward(self, image_bgr: Tensor) -> list[Tensor]:
        return self.detect(self.backbone(self.normalised(image_bgr)))

    def detect(self, backbone_levels: list[Tensor]) -> list[Tensor]:
        levels = self.neck(backbone_levels)
        outputs = [head(level) for head, level in zip(self.heads, levels, strict=True)]
        logits, offsets = zip(*outputs, strict=True)
        maps = contested(logits) if self.best_boxes else logits
        out = [torch.cat([_rows(level) for level in maps], dim=1), torch.cat(offsets, dim=1)]
        if self.mask_head:
            out.append(self.mask_head([levels[0], backbone_levels[self.finest]]))
        return out

"""YOLOX (Ge et al., 2021): an anchor-free detector with a path-aggregation neck."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from fire_perception.models.backbones import mobilenet
from fire_perception.models.layers import (
    Activation,
    Backbone,
    DecoupledHead,
    Network,
    conv,
    doubled,
)

STRIDES = (8, 16, 32)


class PyramidPooling(nn.Module):
    """Widens the view of the coarsest level, for flames and plumes that fill the picture."""

    def __init__(self, inputs: int, outputs: int, act: Activation = nn.ReLU) -> None:
        super().__init__()
        self.squeeze = conv(inputs, inputs // 2, act=act)
        self.mix = conv(inputs * 2, outputs, act=act)

    def forward(self, features: Tensor) -> Tensor:
        pooled = [self.squeeze(features)]
        for _ in range(3):
            pooled.append(nn.functional.max_pool2d(pooled[-1], 5, 1, 2))
        return self.mix(torch.cat(pooled, dim=1))


class LightNeck(nn.Module):
    """Top-down, then bottom-up, adding levels where the paper's neck concatenates them."""

    def __init__(self, channels: Sequence[int], widths: Sequence[int]) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(map(conv, channels[:-1], widths[:-1]))
        self.lateral.append(PyramidPooling(channels[-1], widths[-1]))
        self.narrow = nn.ModuleList(conv(coarse, fine) for fine, coarse in pairwise(widths))
        self.mix_down = nn.ModuleList(conv(width, width, 3) for width in widths[:-1])
        self.halve = nn.ModuleList(conv(fine, coarse, 3, 2) for fine, coarse in pairwise(widths))
        self.mix_up = nn.ModuleList(conv(width, width, 3) for width in widths[1:])

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        used = levels[-len(self.lateral) :]
        out = [lateral(level) for lateral, level in zip(self.lateral, used, strict=True)]
        for i in reversed(range(len(out) - 1)):
            out[i] = self.mix_down[i](out[i] + doubled(self.narrow[i](out[i + 1])))
        for i in range(len(out) - 1):
            out[i + 1] = self.mix_up[i](out[i + 1] + self.halve[i](out[i]))
        return out


silu_conv = partial(conv, act=nn.SiLU)


class CrossStage(nn.Module):
    """Half the channels pass through the bottlenecks, and half go round them."""

    def __init__(self, inputs: int, outputs: int, depth: int, shortcut: bool = False) -> None:
        super().__init__()
        half, self.shortcut = outputs // 2, shortcut
        self.through, self.round = silu_conv(inputs, half), silu_conv(inputs, half)
        self.bottlenecks = nn.ModuleList(
            nn.Sequential(silu_conv(half, half), silu_conv(half, half, 3)) for _ in range(depth)
        )
        self.mix = silu_conv(outputs, outputs)

    def forward(self, features: Tensor) -> Tensor:
        inner = self.through(features)
        for bottleneck in self.bottlenecks:
            inner = inner + bottleneck(inner) if self.shortcut else bottleneck(inner)
        return self.mix(torch.cat([inner, self.round(features)], dim=1))


class CrossStageNeck(nn.Module):
    def __init__(self, widths: Sequence[int], depth: int) -> None:
        super().__init__()
        pairs = list(pairwise(widths))
        self.narrow = nn.ModuleList(silu_conv(coarse, fine) for fine, coarse in pairs)
        self.mix_down = nn.ModuleList(CrossStage(2 * fine, fine, depth) for fine, _ in pairs)
        self.halve = nn.ModuleList(silu_conv(fine, fine, 3, 2) for fine, _ in pairs)
        self.mix_up = nn.ModuleList(CrossStage(2 * fine, coarse, depth) for fine, coarse in pairs)
        self.to_head = nn.ModuleList(silu_conv(width, widths[0]) for width in widths)

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        out = levels[1:]
        for i in (1, 0):
            out[i + 1] = self.narrow[i](out[i + 1])
            out[i] = self.mix_down[i](torch.cat([doubled(out[i + 1]), out[i]], dim=1))
        for i in (0, 1):
            out[i + 1] = self.mix_up[i](torch.cat([self.halve[i](out[i]), out[i + 1]], dim=1))
        return [narrow(level) for narrow, level in zip(self.to_head, out, strict=True)]


def yolox_small(pretrained: bool) -> Network:
    """The shipped size."""
    backbone, widths = mobilenet(pretrained), (48, 64, 96)
    heads = [DecoupledHead(w, w // 2, stride) for w, stride in zip(widths, STRIDES, strict=True)]
    return Network(backbone, LightNeck(backbone.channels[1:], widths), heads)


def yolox_darknet(base: int, depth: int) -> Network:
    """The paper's sizes, which train from scratch: s is (32, 1) and l is (64, 3)."""
    c4, c8, c16, c32 = (base * factor for factor in (2, 4, 8, 16))
    focus = nn.Sequential(nn.PixelUnshuffle(2), silu_conv(12, base, 3))
    stem = nn.Sequential(focus, silu_conv(base, c4, 3, 2), CrossStage(c4, c4, depth, True))
    stages = [
        nn.Sequential(silu_conv(c4, c8, 3, 2), CrossStage(c8, c8, 3 * depth, True)),
        nn.Sequential(silu_conv(c8, c16, 3, 2), CrossStage(c16, c16, 3 * depth, True)),
        nn.Sequential(
            silu_conv(c16, c32, 3, 2),
            PyramidPooling(c32, c32, nn.SiLU),
            CrossStage(c32, c32, depth),
        ),
    ]
    widths = (c8, c16, c32)
    heads = [DecoupledHead(c8, c8, stride, 2, nn.SiLU) for stride in STRIDES]
    return Network(Backbone(stem, stages, (c4, *widths)), CrossStageNeck(widths, depth), heads)

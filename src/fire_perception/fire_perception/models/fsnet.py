"""FSNet: a backbone, four EBblock stages, a feature pyramid, and N boxes without suppression."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fire_perception.models.backbones import mobilenet, resnet101
from fire_perception.models.layers import Backbone, DecoupledHead, Network, conv, parts_of

HEADS = 4
GROUP_KERNELS = (3, 5, 7)


class ChannelNorm(nn.LayerNorm):
    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def aggregator(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    """Equation 9: one token that stands for its kernel x kernel group."""
    depthwise = nn.Conv2d(inputs, inputs, kernel, 1, kernel // 2, groups=inputs, bias=False)
    return nn.Sequential(depthwise, conv(inputs, outputs, act=nn.Hardswish))


class GroupAttention(nn.Module):
    """The GA_block of section 3.3.

    Of five segments of Q, K and V, one attends as it is, three attend as groups of different
    sizes, and the last is aggregated but skips attention.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        segment = width // 5
        self.qkv = nn.Conv2d(width, 3 * width, 1)
        self.groups = nn.ModuleList(
            [nn.Identity(), *(aggregator(segment, segment, k) for k in GROUP_KERNELS)]
        )
        self.bypass = aggregator(3 * segment, segment, 3)
        self.mix = conv(width, width, act=nn.Hardswish)

    def forward(self, features: Tensor) -> Tensor:
        parts = [parts_of(part, 5, 1) for part in parts_of(self.qkv(features), 3, 1)]
        # Q, K and V share each aggregator, so they go through it as one batch.
        groups = [group(torch.cat([p[i] for p in parts])) for i, group in enumerate(self.groups)]
        q, k, v = parts_of(torch.cat(groups, dim=1).flatten(2).unflatten(1, (HEADS, -1)), 3, 0)
        # Equation 10 in GroupMixFormer's form, softmax(K)ᵀV, linear in the number of tokens.
        context = v @ k.softmax(dim=-1).transpose(2, 3)
        attended = (context @ q * q.shape[2] ** -0.5).flatten(1, 2).unflatten(2, features.shape[2:])
        bypassed = self.bypass(torch.cat([part[4] for part in parts], dim=1))
        return self.mix(torch.cat([attended, bypassed], dim=1))


class Encoder(nn.Module):
    def __init__(self, width: int, expansion: int) -> None:
        super().__init__()
        # Position is encoded by a convolution, so that any input size works.
        self.position = nn.Conv2d(width, width, 3, 1, 1, groups=width)
        self.attention = nn.Sequential(ChannelNorm(width), GroupAttention(width))
        self.feed_forward = nn.Sequential(
            ChannelNorm(width),
            nn.Conv2d(width, width * expansion, 1),
            nn.GELU(),
            nn.Conv2d(width * expansion, width, 1),
        )

    def forward(self, features: Tensor) -> Tensor:
        features = features + self.position(features)
        features = features + self.attention(features)
        return features + self.feed_forward(features)


class EBblock(nn.Module):
    """Each stage embeds the one before at half the size and adds the backbone's level there."""

    def __init__(
        self, channels: Sequence[int], widths: Sequence[int], depth: int, pyramid: int
    ) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(map(conv, channels, widths))
        self.embed = nn.ModuleList(conv(widths[i], widths[i + 1], 3, 2) for i in range(3))
        self.stages = nn.ModuleList(
            nn.Sequential(*(Encoder(width, 2 * depth) for _ in range(depth))) for width in widths
        )
        self.to_pyramid = nn.ModuleList(conv(width, pyramid) for width in widths)

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        used = levels[-len(self.lateral) :]
        fed = [lateral(level) for lateral, level in zip(self.lateral, used, strict=True)]
        out = [self.stages[0](fed[0])]
        for i, embed in enumerate(self.embed, 1):
            embedded = embed(out[-1])
            out.append(self.stages[i](embedded + fed[i] if i < len(fed) else embedded))
        out = [narrow(level) for narrow, level in zip(self.to_pyramid, out, strict=True)]
        for i in (2, 1, 0):
            out[i] = out[i] + nn.functional.interpolate(out[i + 1], size=out[i].shape[2:])
        return out


def fsnet_small(pretrained: bool) -> Network:
    """Strides 8 to 64, and N = 100, since a fire line has more flames than the paper's 20."""
    return _fsnet(mobilenet(pretrained), 1, (40, 80, 120, 120), 1, 40, 100)


def fsnet_paper(pretrained: bool) -> Network:
    return _fsnet(resnet101(pretrained), 0, (80, 160, 320, 320), 2, 128, 20)


def _fsnet(
    backbone: Backbone, first: int, widths: Sequence[int], depth: int, pyramid: int, boxes: int
) -> Network:
    neck = EBblock(backbone.channels[first:], widths, depth, pyramid)
    heads = [
        DecoupledHead(pyramid, pyramid, 4 << level, depth) for level in range(first, first + 4)
    ]
    return Network(backbone, neck, heads, boxes)

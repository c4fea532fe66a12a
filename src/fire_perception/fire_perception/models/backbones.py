"""Pretrained networks from timm, changed to take BGR."""

from typing import Any

import timm
from torch import nn

from fire_perception.errors import InputError
from fire_perception.models.layers import Backbone


def mobilenet(pretrained: bool) -> Backbone:
    net = _created("mobilenetv4_conv_small.e2400_r224_in1k", "conv_stem", pretrained)
    stem = nn.Sequential(net.conv_stem, net.bn1, net.blocks[0])
    return Backbone(stem, net.blocks[1:4], (32, 64, 96, 128))


def resnet101(pretrained: bool) -> Backbone:
    net = _created("resnet101.a1_in1k", "conv1", pretrained)
    stem = nn.Sequential(net.conv1, net.bn1, net.act1, net.maxpool, net.layer1)
    return Backbone(stem, (net.layer2, net.layer3, net.layer4), (256, 512, 1024, 2048))


def convnext(pretrained: bool) -> Any:
    return _created(
        "convnext_atto.d2_in1k",
        "stem.0",
        pretrained,
        "pretrained=false",
        num_classes=0,
        drop_path_rate=0.1,
    )


def dinov2() -> Any:
    name = "vit_small_patch14_dinov2.lvd142m"
    return _created(name, "patch_embed.proj", True, "teacher=false", dynamic_img_size=True)


def _created(
    name: str, first_layer: str, pretrained: bool, instead: str = "start=random", **options: Any
) -> Any:
    try:
        net = timm.create_model(name, pretrained=pretrained, **options)
    except OSError:
        advice = f"check the connection, or train with --set {instead}"
        raise InputError(f"{name}: cannot be downloaded from huggingface.co; {advice}") from None
    weight = net.get_parameter(f"{first_layer}.weight")
    weight.data = weight.data.flip(1)
    return net

"""Backbones by name."""

from difflib import get_close_matches
from pathlib import Path

import timm
import torch

from texture_lightning.errors import InputError
from texture_lightning.networks.backbone import Backbone, TileShape
from texture_lightning.networks.timm_models import (
    has_published_weights,
    is_timm_model,
    load_timm,
    timm_backbone,
)
from texture_lightning.networks.torchvision_models import TORCHVISION_BACKBONES, load_torchvision

BACKBONES = {
    "alexnet": "alexnet",
    "vgg19": "vgg19",
    "googlenet": "googlenet",
    "shufflenet_v2": "shufflenet_v2_x1_0",
    "resnet18": "resnet18.a1_in1k",
    "resnet50": "resnet50.a1_in1k",
    "mobilenet_v2": "mobilenetv2_100.ra_in1k",
    "efficientnet_b0": "efficientnet_b0.ra_in1k",
    "dinov2_small": "vit_small_patch14_dinov2.lvd142m",
}


def check_backbone(name: str) -> None:
    """Refuse a name that is neither a short name nor a timm model."""
    if name in BACKBONES or is_timm_model(name):
        return
    close = get_close_matches(name, [*BACKBONES, *timm.list_models()], n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    raise InputError(
        f"Unknown backbone {name!r}.{hint} Use one of {', '.join(BACKBONES)}, or a timm model."
    )


def build_backbone(name: str, weights: str, tile_shape: TileShape) -> Backbone:
    """Build a backbone for one tile shape. `weights` is "pretrained", "random" or a file."""
    check_backbone(name)
    model_name = BACKBONES.get(name, name)
    source = weights if weights in ("pretrained", "random") else Path(weights)
    if isinstance(source, Path) and not source.is_file():
        raise InputError(f"Weights file {source} doesn't exist. Give a file, pretrained or random.")
    from_torchvision = TORCHVISION_BACKBONES.get(model_name)
    if source == "pretrained" and not (from_torchvision or has_published_weights(model_name)):
        raise InputError(
            f"timm publishes no weights for {name}. Choose another backbone, or give "
            "--model.weights a file or random."
        )
    try:
        if from_torchvision:
            model = load_torchvision(model_name, source)
        else:
            model = load_timm(model_name, source, tile_shape)
    except Exception as error:  # hubs, zip files and unpicklers share no error class
        raise InputError(_loading_failure(name, source, error)) from error
    backbone = (from_torchvision or timm_backbone)(model, tile_shape)
    return backbone.to(memory_format=torch.channels_last)


def _loading_failure(name: str, source: str | Path, error: Exception) -> str:
    cause = " ".join(str(error).split())[:160]
    if isinstance(source, Path):
        return (
            f"{source} doesn't hold weights for {name} ({cause}). Give that network's state dict."
        )
    return (
        f"Can't fetch the pretrained weights of {name} ({cause}). Connect to the network, or "
        "download them elsewhere and pass --model.weights FILE."
    )

"""Backbones by name."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import timm
import torch
from torch.overrides import TorchFunctionMode

from texture_lightning.errors import InputError
from texture_lightning.networks.backbone import Backbone, TileShape, shorten
from texture_lightning.networks.timm_models import (
    create_timm,
    cut_timm,
    has_published_weights,
    is_timm_model,
    load_timm,
)
from texture_lightning.networks.torchvision_models import (
    TORCHVISION_CUTS,
    create_torchvision,
    load_torchvision,
)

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


@torch.inference_mode(False)  # or the weights could never train
def build_backbone(
    name: str, weights: str | None, tile_shape: TileShape, depth: int | None = None
) -> Backbone:
    """Build a backbone for one tile shape.

    Args:
        name: A short name, or a timm model.
        weights: "pretrained", "random", a file, or None if the caller will load a state dict.
        tile_shape: The (height, width) of its tiles.
        depth: How many leading blocks to keep. None keeps all.
    """
    check_backbone(name)
    model_name = BACKBONES.get(name, name)
    own_cut = TORCHVISION_CUTS.get(model_name)
    file = None if weights in ("pretrained", "random", None) else Path(str(weights))
    if file and not file.is_file():
        raise InputError(f"Weights file {file} doesn't exist. Give a file, pretrained or random.")
    if weights == "pretrained" and not (own_cut or has_published_weights(model_name)):
        raise InputError(
            f"timm publishes no weights for {name}. Choose another backbone, or give "
            "--model.weights a file or random."
        )
    with nullcontext() if weights == "random" else _SkipRandomInit():
        model = create_torchvision(model_name) if own_cut else create_timm(model_name, tile_shape)
    if file or weights == "pretrained":
        try:
            if own_cut:
                load_torchvision(model, model_name, file)
            else:
                load_timm(model, file)
        except Exception as error:  # hubs, zip files and unpicklers share no error class
            raise InputError(_loading_failure(name, file, error)) from error
    try:
        cut = own_cut(tile_shape) if own_cut else cut_timm(model, tile_shape)
        backbone = Backbone(model, cut if depth is None else shorten(model, cut, depth))
    except (RuntimeError, AssertionError) as error:  # timm asserts that sizes divide
        raise InputError(
            f"{name} can't take {tile_shape[1]}x{tile_shape[0]} tiles ({error}). "
            "Change --data.tile_size, or choose another backbone."
        ) from error
    return backbone.to(memory_format=torch.channels_last)


@contextmanager
def same_random_weights() -> Iterator[None]:
    """Draw the same numbers every time, and leave the caller's sequence where it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield


class _SkipRandomInit(TorchFunctionMode):
    """Fills with zeros where a constructor would draw weights that are about to be replaced.

    The meta device would also lose the buffers that a model computes and doesn't save.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.__name__.endswith(("uniform_", "normal_", "erfinv_")):
            tensor = args[0] if args else kwargs["tensor"]
            tensor.detach().zero_()
            return tensor
        return func(*args, **kwargs or {})


def _loading_failure(name: str, file: Path | None, error: Exception) -> str:
    cause = " ".join(str(error).split())[:160]
    if file:
        return f"{file} doesn't hold weights for {name} ({cause}). Give that network's state dict."
    return (
        f"Can't fetch the pretrained weights of {name} ({cause}). Connect to the network, or "
        "download them elsewhere and pass --model.weights FILE."
    )

"""The networks that only torchvision has, as backbones."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn
from torchvision import models

from texture_lightning.networks.backbone import Backbone, Layout, TileShape

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def _plain(model: Any, cuts: Sequence[int], size: TileShape) -> Backbone:
    blocks = [model.features[start:end] for start, end in pairwise(cuts)]
    tail = nn.Sequential(model.avgpool, nn.Flatten(), *model.classifier[:-1])
    return Backbone(blocks, range(len(blocks)), tail, Layout(*_IMAGENET, size))


def _googlenet(model: Any, size: TileShape) -> Backbone:
    blocks = [
        model.conv1,
        nn.Sequential(model.maxpool1, model.conv2, model.conv3),
        nn.Sequential(model.maxpool2, model.inception3a),
        model.inception3b,
        nn.Sequential(model.maxpool3, model.inception4a),
        *(getattr(model, f"inception4{letter}") for letter in "bcde"),
        nn.Sequential(model.maxpool4, model.inception5a),
        model.inception5b,
    ]
    # ImageNet's scale followed by torchvision's `transform_input` comes to this.
    layout = Layout((0.5,) * 3, (0.5,) * 3, size)
    return Backbone(blocks, [0, 1, 3, 8, 10], nn.Sequential(model.avgpool, nn.Flatten()), layout)


def _shufflenet(model: Any, size: TileShape) -> Backbone:
    first, *others = model.stage2
    blocks = [model.conv1, nn.Sequential(model.maxpool, first), *others]
    blocks += [*model.stage3, *model.stage4]
    tail = nn.Sequential(model.conv5, nn.AdaptiveAvgPool2d(1), nn.Flatten())
    return Backbone(blocks, [0, 4, 12, 16], tail, Layout(*_IMAGENET, size))


TORCHVISION_BACKBONES: dict[str, Callable[[Any, TileShape], Backbone]] = {
    "alexnet": lambda model, size: _plain(model, [0, 3, 6, 8, 10, 13], size),
    "vgg19": lambda model, size: _plain(model, [0, 5, 10, 19, 28, 37], size),
    "googlenet": _googlenet,
    "shufflenet_v2_x1_0": _shufflenet,
}


def load_torchvision(name: str, weights: str | Path) -> nn.Module:
    """Create a model. `weights` is "pretrained", "random" or a file."""
    options = {"aux_logits": False, "init_weights": False} if name == "googlenet" else {}
    model = models.get_model(name, **options)
    if weights == "random":
        return model
    if not isinstance(weights, Path):
        published = models.get_model_weights(name)["DEFAULT"]
        state = published.get_state_dict(check_hash=True, weights_only=True)
    elif weights.suffix == ".safetensors":
        state = load_file(weights)
    else:
        state = torch.load(weights, map_location="cpu", weights_only=True)
    # GoogLeNet's side classifiers aren't used.
    model.load_state_dict({key: value for key, value in state.items() if not key.startswith("aux")})
    return model

"""The networks that only torchvision has, and their cuts."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision import models

from texture_lightning.networks.backbone import (
    Cut,
    Layout,
    Step,
    TileShape,
    adaptive_average,
    average,
)

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def _pool_and_flatten(model: Any, maps: Tensor) -> Tensor:
    return adaptive_average(maps, model.avgpool.output_size[0]).flatten(1)


def _plain(ends: Sequence[int], size: TileShape) -> Cut:
    blocks = [[f"features.{index}" for index in range(*span)] for span in pairwise([0, *ends])]
    tail: list[Step] = [_pool_and_flatten, "classifier"]
    return Cut(blocks, range(len(blocks)), tail, Layout(*_IMAGENET, size))


def _googlenet(size: TileShape) -> Cut:
    blocks = [["conv1"], ["maxpool1", "conv2", "conv3"], ["maxpool2", "inception3a"]]
    blocks += [["inception3b"], ["maxpool3", "inception4a"]]
    blocks += [[f"inception4{letter}"] for letter in "bcde"]
    blocks += [["maxpool4", "inception5a"], ["inception5b"]]
    # ImageNet's scale followed by torchvision's `transform_input` comes to this.
    return Cut(blocks, [0, 1, 3, 8, 10], [average], Layout((0.5,) * 3, (0.5,) * 3, size))


def _shufflenet(size: TileShape) -> Cut:
    units = [f"stage{stage}.{unit}" for stage, n in ((2, 4), (3, 8), (4, 4)) for unit in range(n)]
    blocks = [["conv1"], ["maxpool", units[0]], *([unit] for unit in units[1:])]
    return Cut(blocks, [0, 4, 12, 16], ["conv5", average], Layout(*_IMAGENET, size))


TORCHVISION_CUTS: dict[str, Callable[[TileShape], Cut]] = {
    "alexnet": partial(_plain, [3, 6, 8, 10, 13]),
    "vgg19": partial(_plain, [5, 10, 19, 28, 37]),
    "googlenet": _googlenet,
    "shufflenet_v2_x1_0": _shufflenet,
}


def create_torchvision(name: str) -> nn.Module:
    """Create a model without its classifier's last layer."""
    options = {"aux_logits": False, "init_weights": False} if name == "googlenet" else {}
    model = models.get_model(name, **options)
    model.set_submodule(_classifier(model), nn.Identity())
    return model


def load_torchvision(model: nn.Module, name: str, file: Path | None) -> None:
    """Load the weights in `file`, or else the published ones."""
    if file is None:
        published = models.get_model_weights(name)["DEFAULT"]
        state = published.get_state_dict(check_hash=True, weights_only=True)
    elif file.suffix == ".safetensors":
        state = load_file(file)
    else:
        state = torch.load(file, map_location="cpu", weights_only=True)
    unused = "aux", f"{_classifier(model)}."  # GoogLeNet has side classifiers too
    model.load_state_dict({key: state[key] for key in state if not key.startswith(unused)})


def _classifier(model: nn.Module) -> str:
    return "fc" if hasattr(model, "fc") else "classifier.6"

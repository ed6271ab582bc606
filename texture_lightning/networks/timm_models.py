"""timm's models as backbones."""

import inspect
import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from timm.models.vision_transformer import VisionTransformer, global_pool_nlc
from torch import Tensor, nn

from texture_lightning.hardware import choose_device
from texture_lightning.networks.backbone import Backbone, Layout, TileShape

_VIT_TAP_EVERY = 3
_MAX_UNFUSED_PATCHES = 1024
_WEIGHTS_FILE = "model.safetensors"


def is_timm_model(name: str) -> bool:
    """Tell whether timm itself defines `name`, with its weights' tag if one is given."""
    return timm.is_model(name) and ("." not in name or name in timm.list_pretrained(name))


def has_published_weights(name: str) -> bool:
    """Tell whether a timm model has weights on the hub. Many are defined without any."""
    config = timm.get_pretrained_cfg(name)
    return bool(config and config.hf_hub_id)


def load_timm(name: str, weights: str | Path, tile_shape: TileShape) -> nn.Module:
    """Create a model without its classifier. `weights` is "pretrained", "random" or a file."""
    options: dict[str, Any] = {}
    if timm.models.is_model_in_modules(name, ["vision_transformer"]) and (
        patch := _patch_size(name)
    ):
        options["img_size"] = tuple(patch * math.ceil(side / patch) for side in tile_shape)
    model: Any = timm.create_model(name, num_classes=0, **options)
    if weights == "random":
        return model
    # timm's own loading is lenient once the classifier is dropped, and leaves layers random.
    config = model.pretrained_cfg
    file = weights if isinstance(weights, Path) else _published_weights(config["hf_hub_id"])
    state = timm.models.load_state_dict(str(file), weights_only=True)
    # This brings published files up to timm's present layout, and resamples position embeddings.
    update = getattr(inspect.getmodule(model), "checkpoint_filter_fn", None)
    if update and (weights == "pretrained" or isinstance(model, VisionTransformer)):
        state = update(state, model)
    heads = config["classifier"]
    heads = [heads] if isinstance(heads, str) else heads
    model.load_state_dict({key: state[key] for key in state if key.rpartition(".")[0] not in heads})
    return model


def _published_weights(repository: str) -> str:
    # Downloading asks the hub for news even when the file is here.
    cached = try_to_load_from_cache(repository, _WEIGHTS_FILE)
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    return cached if isinstance(cached, str) else hf_hub_download(repository, _WEIGHTS_FILE)


def timm_backbone(model: Any, tile_shape: TileShape) -> Backbone:
    """Take a timm model apart into blocks."""
    config = model.eval().pretrained_cfg
    scale = config["mean"], config["std"]
    if type(model) is VisionTransformer and model.attn_pool is None:
        return _transformer(model, scale)
    fixed = config.get("fixed_input_size", False)
    size = getattr(getattr(model, "patch_embed", None), "img_size", config["input_size"][1:])
    size = tuple(size) if fixed else tile_shape
    channels_last = getattr(model, "output_fmt", "NCHW") == "NHWC"
    layout = Layout(*scale, size, resize=fixed, channels_last=channels_last)
    children, features = _trace(model, size)
    if features.ndim == 3:
        prefix = getattr(model, "num_prefix_tokens", 0)
        side = math.isqrt(features.shape[1] - prefix)
        layout = Layout(*scale, size, fixed, prefix, grid=(side, side))
    layers = [layer for child in children for layer in _flatten(child, getattr(model, child))]
    taps = {tap["module"] for tap in getattr(model, "feature_info", ())}
    blocks, tapped, rest = _group(layers, taps)
    if features.ndim == 3 or not blocks or not _reproduces([*blocks, *rest], size, features):
        # Its layers don't simply follow one another, so it can only be used whole.
        return Backbone([_Call(model, "forward_features")], [0], _SharedHead(model), layout)
    for child in children:
        delattr(model, child)
    tail = nn.Sequential(*rest, _Call(model, "forward_head", pre_logits=True))
    return Backbone(blocks, tapped, tail, layout)


class _Call(nn.Module):
    """One method of a model, as a module."""

    def __init__(self, model: nn.Module, method: str, **options: bool) -> None:
        super().__init__()
        self.model, self.method, self.options = model, method, options

    def forward(self, x: Tensor) -> Tensor:
        return getattr(self.model, self.method)(x, **self.options)


class _SharedHead(nn.Module):
    """The head of a model whose weights are registered elsewhere."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.head = model.forward_head

    def forward(self, x: Tensor) -> Tensor:
        return self.head(x, pre_logits=True)


class _TokenPool(nn.Module):
    def __init__(self, kind: str, prefix_tokens: int) -> None:
        super().__init__()
        self.kind, self.prefix_tokens = kind, prefix_tokens

    def forward(self, x: Tensor) -> Tensor:
        return global_pool_nlc(x, self.kind, self.prefix_tokens)


def _patch_size(name: str) -> int | None:
    digits = name.partition("patch")[2].split("_")[0]
    return int(digits) if digits.isdigit() else None


def _transformer(model: Any, scale: tuple[Any, Any]) -> Backbone:
    blocks = list(model.blocks)
    # On a CPU in bfloat16, two matrix products are three times faster than the fused kernel,
    # but they hold every pair of patches in memory.
    if choose_device().type == "cpu" and model.patch_embed.num_patches <= _MAX_UNFUSED_PATCHES:
        for block in blocks:
            getattr(block, "attn", block).fused_attn = False
    pool = _TokenPool(model.global_pool, model.num_prefix_tokens)
    tail = nn.Sequential(model.norm, pool, model.fc_norm)
    # With these gone, `forward_features` is the patch embedding.
    model.blocks = model.norm = model.fc_norm = nn.Identity()
    blocks[0] = nn.Sequential(_Call(model, "forward_features"), blocks[0])
    embedding = model.patch_embed
    layout = Layout(*scale, embedding.img_size, False, pool.prefix_tokens, embedding.grid_size)
    return Backbone(blocks, range(len(blocks))[::-_VIT_TAP_EVERY][::-1], tail, layout)


def _probe(size: TileShape) -> Tensor:
    return torch.linspace(-1, 1, 3 * size[0] * size[1]).view(1, 3, *size)


@torch.no_grad()
def _trace(model: Any, size: TileShape) -> tuple[list[str], Tensor]:
    """Return the children that make the features, in the order they run, and those features."""
    order: list[str] = []
    hooks = [
        part.register_forward_pre_hook(lambda *_, name=name: order.append(name))
        for name, child in model.named_children()
        for part in child.modules()
    ]
    features = model.forward_features(_probe(size))
    for hook in hooks:
        hook.remove()
    return list(dict.fromkeys(order)), features


@torch.no_grad()
def _reproduces(layers: list[nn.Module], size: TileShape, features: Tensor) -> bool:
    try:
        return torch.equal(nn.Sequential(*layers)(_probe(size)), features)
    except (RuntimeError, TypeError, ValueError):
        return False


def _flatten(name: str, module: nn.Module) -> Iterator[tuple[set[str], nn.Module]]:
    """Yield layers, each with the names of all the modules that end with it."""
    if type(module) is not nn.Sequential or not len(module):
        yield {name}, module
        return
    layers = [
        layer
        for key, child in module.named_children()
        for layer in _flatten(f"{name}.{key}", child)
    ]
    layers[-1][0].add(name)
    yield from layers


def _group(
    layers: list[tuple[set[str], nn.Module]], taps: set[str]
) -> tuple[list[nn.Module], list[int], list[nn.Module]]:
    """Return blocks of one weighted layer each, the taps' indices, and what follows the last."""
    blocks: list[list[nn.Module]] = [[]]
    tapped = []
    for names, layer in layers:
        if _has_kernels(layer) and any(map(_has_kernels, blocks[-1])):
            blocks.append([])
        blocks[-1].append(layer)
        if names & taps:
            tapped.append(len(blocks) - 1)
            blocks.append([])
    end = tapped[-1] + 1 if tapped else 0
    rest = [layer for block in blocks[end:] for layer in block]
    return [nn.Sequential(*block) for block in blocks[:end]], tapped, rest


def _has_kernels(layer: nn.Module) -> bool:
    return any(parameter.ndim > 1 for parameter in layer.parameters())

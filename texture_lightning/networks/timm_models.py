"""timm's models, and their cuts."""

import inspect
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from texture_lightning.networks.backbone import Cut, Layout, TileShape

_VIT_TAP_EVERY = 3
_WEIGHTS_FILE = "model.safetensors"


def is_timm_model(name: str) -> bool:
    """Tell whether timm itself defines `name`, with its weights' tag if one is given."""
    return timm.is_model(name) and ("." not in name or name in timm.list_pretrained(name))


def has_published_weights(name: str) -> bool:
    """Tell whether a timm model has weights on the hub. Many are defined without any."""
    config = timm.get_pretrained_cfg(name)
    return bool(config and config.hf_hub_id)


def create_timm(name: str, tile_shape: TileShape) -> nn.Module:
    """Create a model without its classifier. A vision transformer's patches cover the tile."""
    model = timm.create_model(name, num_classes=0)
    if type(model) is VisionTransformer:
        patch = model.patch_embed.feat_ratio()
        height, width = (patch * math.ceil(side / patch) for side in tile_shape)
        model.set_input_size((height, width))
    return model


def load_timm(model: Any, file: Path | None) -> None:
    """Load the weights in `file`, or else the published ones."""
    # timm's own loading is lenient once the classifier is dropped, and leaves layers random.
    config = model.pretrained_cfg
    source = file or _published_weights(config["hf_hub_id"])
    state = timm.models.load_state_dict(str(source), weights_only=True)
    # This brings published files up to timm's present layout, and resamples position embeddings.
    update = getattr(inspect.getmodule(model), "checkpoint_filter_fn", None)
    if update and (file is None or isinstance(model, VisionTransformer)):
        state = update(state, model)
    heads = config["classifier"]
    heads = [heads] if isinstance(heads, str) else heads
    model.load_state_dict({key: state[key] for key in state if key.rpartition(".")[0] not in heads})


def _published_weights(repository: str) -> str:
    # Downloading asks the hub for news even when the file is here.
    cached = try_to_load_from_cache(repository, _WEIGHTS_FILE)
    return cached if isinstance(cached, str) else hf_hub_download(repository, _WEIGHTS_FILE)


def cut_timm(model: Any, tile_shape: TileShape) -> Cut:
    """Cut a model into blocks, or leave it as one if its layers don't simply follow one another."""
    config = model.eval().pretrained_cfg
    scale = config["mean"], config["std"]
    if type(model) is VisionTransformer and model.attn_pool is None:
        return _cut_transformer(model, scale)
    fixed = config.get("fixed_input_size", False)
    size = getattr(getattr(model, "patch_embed", None), "img_size", config["input_size"][1:])
    size = tuple(size) if fixed else tile_shape
    channels_last = getattr(model, "output_fmt", "NCHW") == "NHWC"
    layout = Layout(*scale, size, resize=fixed, channels_last=channels_last)
    chain, features = _trace(model, size)
    if features.ndim == 3:
        prefix = getattr(model, "num_prefix_tokens", 0)
        side = math.isqrt(features.shape[1] - prefix)
        chain, layout = [], Layout(*scale, size, fixed, prefix, grid=(side, side))
    stage_ends = {tap["module"] for tap in getattr(model, "feature_info", ())}
    blocks, taps, rest = _group(model, chain, stage_ends)
    if not blocks:
        return Cut([["forward_features"]], [0], [_pre_logits], layout)
    return Cut(blocks, taps, [*rest, _pre_logits], layout)


def _pre_logits(model: Any, x: Tensor) -> Tensor:
    return model.forward_head(x, pre_logits=True)


def _cut_transformer(model: Any, scale: tuple[Any, Any]) -> Cut:
    blocks = [[f"blocks.{index}"] for index in range(len(model.blocks))]
    blocks[0][:0] = "patch_embed", "_pos_embed", "patch_drop", "norm_pre"
    embedding = model.patch_embed
    layout = Layout(*scale, embedding.img_size, False, model.num_prefix_tokens, embedding.grid_size)
    return Cut(blocks, range(len(blocks))[::-_VIT_TAP_EVERY][::-1], ["norm", _pre_logits], layout)


@torch.inference_mode(False)  # or tensors don't count their changes
@torch.no_grad()
def _trace(model: Any, size: TileShape) -> tuple[list[list[str]], Tensor]:
    """Return the layers that make the features if each feeds only the next, and those features."""
    latest: Any = torch.zeros(1, 3, *size)
    version, chain, broken = latest._version, [], False

    def is_latest(x: object) -> bool:
        return x is latest and getattr(x, "_version", None) == version

    def before(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        nonlocal broken
        given = [value for value in (*args, *kwargs.values()) if value is not None]
        # SelecSLS wraps a tensor in a list for layers that take either.
        if len(given) == 1 and isinstance(given[0], list) and given[0] is not latest:
            given = given[0]
        broken |= len(given) != 1 or not is_latest(given[0])

    def after(names: list[str], _: nn.Module, __: object, output: Any) -> None:
        nonlocal latest, version, broken
        broken |= names in chain
        latest, version = output, getattr(output, "_version", None)
        chain.append(names)

    hooks = []
    for names, layer in _layers(model):
        hooks.append(layer.register_forward_pre_hook(before, with_kwargs=True))
        hooks.append(layer.register_forward_hook(partial(after, names)))
    features = model.forward_features(latest)
    for hook in hooks:
        hook.remove()
    return [] if broken or not is_latest(features) else chain, features


def _layers(module: nn.Module, prefix: str = "") -> Iterator[tuple[list[str], nn.Module]]:
    """Yield children, opening sequences. Each has its name, then those of sequences it ends."""
    for key, child in module.named_children():
        if type(child) is nn.Sequential and len(child):
            *others, (names, last) = _layers(child, f"{prefix}{key}.")
            yield from (*others, ([*names, prefix + key], last))
        else:
            yield [prefix + key], child


def _group(
    model: nn.Module, chain: list[list[str]], stage_ends: set[str]
) -> tuple[list[list[str]], list[int], list[str]]:
    """Return blocks of one weighted layer each, the taps' indices, and what follows the last."""

    def has_kernels(name: str) -> bool:
        return any(parameter.ndim > 1 for parameter in model.get_submodule(name).parameters())

    blocks: list[list[str]] = [[]]
    taps: list[int] = []
    for names in chain:
        across_tap = [blocks[-2][-1], names[0]] if taps and not blocks[-1] else []
        if [type(model.get_submodule(name)) for name in across_tap] == [nn.Conv2d, nn.BatchNorm2d]:
            blocks[-2].append(names[0])  # a tap never parts a convolution from its BatchNorm
            continue
        if has_kernels(names[0]) and any(map(has_kernels, blocks[-1])):
            blocks.append([])
        blocks[-1].append(names[0])
        if stage_ends.intersection(names):
            taps.append(len(blocks) - 1)
            blocks.append([])
    end = taps[-1] + 1 if taps else 0
    return blocks[:end], taps, [name for block in blocks[end:] for name in block]

"""Brings the encoders in checkpoints of format 1 (release 0.2.0) up to date.

Format 1 named a weight after its place in the cut, and so stored weights in the order that they
run. They are matched by that order.
"""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import timm
import torch
from timm.layers import resample_abs_pos_embed
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor

from texture_lightning.console import log
from texture_lightning.errors import InputError
from texture_lightning.networks.backbone import TileShape
from texture_lightning.networks.encoder import Encoder

_MODEL = "backbone.model."


def input_shape(name: str, tile_shape: TileShape) -> TileShape:
    """Return the shape to build a backbone for, so that it sees its tiles as it did in format 1.

    That differs from `tile_shape` for transformers, such as DeiT, whose tiles were padded all the
    way to the size that they were published for.
    """
    sized = timm.models.is_model_in_modules(name, ["vision_transformer"])
    if not timm.is_model(name) or (sized and re.search(r"patch\d+(_|$)", name)):
        return tile_shape
    with torch.device("meta"):
        model = timm.create_model(name)
    if type(model) is not VisionTransformer:
        return tile_shape
    return max(model.patch_embed.img_size, tile_shape)


def migrate_encoder_state(old_state: Mapping[str, Tensor], encoder: Encoder) -> dict[str, Tensor]:
    """Rename format 1's weights, given in their stored order without `network.encoder.`."""
    expected = encoder.state_dict()
    names = _in_old_order(expected, encoder)
    if [key.rpartition(".")[2] for key in old_state] != [key.rpartition(".")[2] for key in names]:
        raise InputError("The checkpoint's weights don't fit its backbone. Fit the model anew.")
    state = dict(zip(names, old_state.values(), strict=True))
    key, model = f"{_MODEL}pos_embed", encoder.backbone.model
    if (
        type(model) is VisionTransformer
        and key in state
        and state[key].shape != expected[key].shape
    ):
        log.warning(
            "This model was fitted on only part of each tile. It now sees all of it, so its "
            "predictions differ from those of release 0.2.0. Fit it anew."
        )
        prefix = 0 if model.no_embed_class else model.num_prefix_tokens
        side = math.isqrt(state[key].shape[1] - prefix)
        grid = model.patch_embed.grid_size
        state[key] = resample_abs_pos_embed(state[key], list(grid), [side, side], prefix)
    return state


def migrate_optimizer_state(old: Mapping[str, Any], encoder: Encoder) -> dict[str, Any]:
    """Renumber an optimiser's state, which has the encoder's trainable parameters, then others."""
    parameters = dict(encoder.named_parameters())
    new_names = [name for name, parameter in parameters.items() if parameter.requires_grad]
    old_names = [n for n in _in_old_order(parameters, encoder) if _was_trainable(n, encoder)]
    (group,) = old["param_groups"]
    others = [f"other.{index}" for index in range(len(group["params"]) - len(old_names))]
    by_name = dict(zip(old_names + others, map(old["state"].get, group["params"]), strict=True))
    state = {}
    for index, name in enumerate(new_names + others):
        moments = by_name[name] or {}
        shapes = {value.shape for value in moments.values() if getattr(value, "ndim", 0)}
        if moments and (name in others or shapes <= {parameters[name].shape}):  # not resampled
            state[index] = moments
    positions = list(range(len(new_names + others)))
    return {"state": state, "param_groups": [group | {"params": positions}]}


def _in_old_order(keys: Iterable[str], encoder: Encoder) -> list[str]:
    backbone = encoder.backbone
    if backbone.layout.grid:  # transformers register their layers in the order that they run
        return list(keys)
    layers = backbone.layers([*backbone.blocks, backbone.cut.tail])
    prefixes = ["backbone.mean", "backbone.std", *(f"{_MODEL}{name}." for name in layers), ""]
    return sorted(keys, key=lambda key: [key.startswith(start) for start in prefixes].index(True))


def _was_trainable(name: str, encoder: Encoder) -> bool:
    """Format 1 unfroze whole blocks, with the parameters in them that get no gradient."""
    backbone, start, stop = encoder.backbone, encoder.n_frozen, encoder.depth
    if not name.startswith(_MODEL) or start == stop:
        return not name.startswith(_MODEL)
    if len(backbone.blocks) == 1 or encoder.get_parameter(name).requires_grad:
        return True

    def within(blocks: Any) -> bool:
        return name.startswith(tuple(f"{_MODEL}{layer}." for layer in backbone.layers(blocks)))

    in_tail = not backbone.layout.grid and not within(backbone.blocks)
    return within(backbone.blocks[start:stop]) or (in_tail and not encoder.pooling.taps)

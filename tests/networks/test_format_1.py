from pathlib import Path

import pytest
import torch

from texture_lightning.errors import InputError
from texture_lightning.networks import format_1
from texture_lightning.networks.catalogue import build_backbone
from texture_lightning.networks.encoder import Encoder


def encoder(name, side=64, freeze="all"):
    return Encoder(build_backbone(name, "random", (side, side)), "multi-depth", freeze)


def test_stored_weights_reach_the_layers_that_they_belong_to():
    stored = torch.load(Path(__file__).parents[1] / "fixtures" / "format_1.ckpt")["state_dict"]
    prefix = "network.encoder."
    old = {key.removeprefix(prefix): stored[key] for key in stored if key.startswith(prefix)}
    new = encoder("test_resnet")
    new.load_state_dict(format_1.migrate_encoder_state(old, new))
    model = new.backbone.model
    assert torch.equal(model.conv1[0].weight, old["backbone.blocks.0.0.weight"])
    assert torch.equal(model.layer4[0].conv2.weight, old["backbone.blocks.6.0.conv2.weight"])
    with pytest.raises(InputError, match="don't fit"):
        format_1.migrate_encoder_state(old, encoder("test_vit"))


def test_a_transformer_that_padded_its_tiles_is_built_as_it_was():
    assert format_1.input_shape("test_vit", (96, 96)) == (160, 160)
    assert format_1.input_shape("deit_tiny_patch16_224", (256, 256)) == (256, 256)
    for name in ("dinov2_small", "vit_tiny_patch16_224.augreg_in21k", "test_resnet", "alexnet"):
        assert format_1.input_shape(name, (96, 96)) == (96, 96)


def test_a_transformer_that_cropped_its_tiles_still_loads():
    old, new = encoder("test_vit", 160, "none"), encoder("test_vit", 192, "none")
    new.load_state_dict(format_1.migrate_encoder_state(old.state_dict(), new))
    assert torch.equal(new.backbone.model.cls_token, old.backbone.model.cls_token)
    moments = migrated_moments([p for p in old.parameters() if p.requires_grad], new)
    assert 1 not in moments  # the position embedding, which has another shape now
    assert torch.equal(moments[0], old.backbone.model.cls_token)


def test_moments_follow_their_parameters_when_unreached_ones_are_frozen():
    new, head = encoder("test_vit3", freeze="none"), torch.ones(3)
    expected = [*(p for p in new.parameters() if p.requires_grad), head]
    moments = migrated_moments([*new.parameters(), head], new)
    assert len(moments) == len(expected) < len(list(new.parameters()))
    assert all(moments[index] is parameter for index, parameter in enumerate(expected))


def migrated_moments(parameters, new):
    state = {index: {"exp_avg": parameter} for index, parameter in enumerate(parameters)}
    old = {"state": state, "param_groups": [{"params": list(state)}]}
    migrated = format_1.migrate_optimizer_state(old, new)["state"]
    return {index: moments["exp_avg"] for index, moments in migrated.items()}

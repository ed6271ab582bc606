import pickle
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn

from texture_lightning import hardware
from texture_lightning.data.io.reader import read_micrograph
from texture_lightning.errors import InputError
from texture_lightning.networks import acceleration
from texture_lightning.networks.catalogue import build_backbone
from texture_lightning.networks.encoder import Encoder
from texture_lightning.networks.evidence import evidence
from texture_lightning.networks.inference import encode, encoder_key, encoder_keys
from texture_lightning.networks.int8 import Int8Linear

CPU = torch.device("cpu")
TILES = list(np.random.default_rng(0).integers(0, 256, (5, 64, 64, 1), np.uint8))
needs_int8 = pytest.mark.skipif(hardware.inference_precision(CPU) != "int8", reason="needs AVX2")


def build(name="test_vit", pooling="multi-depth", freeze="all", seed=0, side=64):
    torch.manual_seed(seed)
    return Encoder(build_backbone(name, "random", (side, side)), pooling, freeze)


def errors(found, expected):
    return np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)


@needs_int8
@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_an_int8_layer_is_close_to_its_float_one(seed, centred):
    torch.manual_seed(seed)
    layer = nn.Linear(40 + seed, 30, bias=seed % 2).requires_grad_(False)
    x = torch.randn(2, 9, 40 + seed) + torch.randn(2, 1, 1)
    x[0, 0] = 0
    assert (Int8Linear(layer, centred)(x.clone()) - layer(x)).norm() < 0.02 * layer(x).norm()


@needs_int8
def test_the_largest_products_do_not_saturate():
    """This can fail only without VNNI, as under ONEDNN_MAX_CPU_ISA=AVX2."""
    layer = nn.Linear(384, 64).requires_grad_(False)
    layer.weight.fill_(1)[::2] = -1
    x = torch.ones(1, 32, 384)
    torch.testing.assert_close(Int8Linear(layer, False)(x.clone()), layer(x))


@needs_int8
def test_int8_stays_within_its_tolerance_on_steel(real_data):
    files = sorted((real_data / "uhcsdb").rglob("micrograph*.*"))
    images = [read_micrograph(file).pixels for file in files[:: len(files) // 6]]
    tiles = [np.atleast_3d(image)[:224, :224, :1] for image in images]
    encoder = Encoder(build_backbone("dinov2_small", "pretrained", (224, 224), 8), "multi-depth")
    found = errors(encode(encoder, tiles, "int8")[0], encode(encoder, tiles, "32-true")[0])
    assert 0.01 < np.median(found) < 0.05 and found.max() < 0.15


@needs_int8
@pytest.mark.parametrize("threads", [1, 2])
def test_int8_features_depend_on_neither_batch_nor_threads(threads):
    encoder, before = build(), torch.get_num_threads()
    alone = np.concatenate([encode(encoder, [tile], "int8")[0] for tile in TILES])
    torch.set_num_threads(threads)
    together = encode(encoder, TILES, "int8")[0]
    assert torch.get_num_threads() == threads
    torch.set_num_threads(before)
    np.testing.assert_array_equal(together, alone)


@needs_int8
def test_int8_leaves_the_float_network_and_follows_its_weights():
    encoder, other = build(), build(seed=1)
    state, exact = deepcopy(encoder.state_dict()), encode(encoder, TILES, "32-true")[0]
    rounded = encode(encoder, TILES, "int8")[0]
    assert 0 < errors(rounded, exact).max() < 0.02
    np.testing.assert_array_equal(encode(encoder, TILES, "32-true")[0], exact)
    torch.testing.assert_close(encoder.state_dict(), state, atol=0, rtol=0)
    with hardware.autocast(CPU, "int8"):
        assert evidence(encoder, nn.Identity(), torch.tensor(TILES[0][None]), torch.ones(1)).any()
    expected = encode(other, TILES, "int8")[0]
    for copy in (deepcopy(encoder), pickle.loads(pickle.dumps(encoder)), encoder):
        np.testing.assert_array_equal(encode(copy, TILES, "int8")[0], rounded)
        copy.load_state_dict(other.state_dict())
        np.testing.assert_array_equal(encode(copy, TILES, "int8")[0], expected)


@needs_int8
def test_only_frozen_blocks_are_rounded():
    blocks = acceleration.int8_blocks(build(freeze=2).backbone, "int8")
    assert list(blocks) == ["blocks.0", "blocks.1"]


@pytest.mark.parametrize(("name", "instructions"), [("test_resnet", None), ("test_vit", "SVE256")])
def test_int8_means_the_best_float_type_for_a_cnn_and_on_arm(name, instructions, monkeypatch):
    if instructions:
        monkeypatch.setattr(hardware, "get_cpu_capability", lambda: instructions)
    encoder, best = build(name), hardware.best_precision(CPU)
    np.testing.assert_array_equal(encode(encoder, TILES, "int8"), encode(encoder, TILES, best))
    assert encoder_key(encoder, "int8") == encoder_key(encoder, best)


def test_int8_is_not_for_training():
    assert hardware.named_precision("int8", training=False) == "int8"
    with pytest.raises(InputError, match=r"trainer\.precision is int8"):
        hardware.named_precision("int8")


def test_keys_differ_just_when_features_do():
    encoder = build()
    key, last = encoder_keys(encoder, "32-true")
    encode(encoder, TILES, "int8")
    assert key == encoder_key(encoder, "32-true") == encoder_key(build(freeze=2), "32-true")
    assert last == encoder_key(build(pooling="last"), "32-true")
    others = [build(seed=1), build(pooling="radam"), build(side=80)]
    keys = {key, last, *(encoder_key(other, "32-true") for other in others)}
    assert len(keys | {encoder_key(encoder, "bf16-mixed")}) == 6
    if hardware.inference_precision(CPU) == "int8":
        assert encoder_key(encoder, "int8") not in (key, encoder_key(encoder, "bf16-mixed"))

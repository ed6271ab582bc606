import pickle
import socket
from copy import deepcopy

import pytest
import timm
import torch
import torchvision
from torch import nn

from texture_lightning.errors import InputError
from texture_lightning.memory import keep_freed_memory
from texture_lightning.networks import timm_models
from texture_lightning.networks.acceleration import accelerate
from texture_lightning.networks.catalogue import BACKBONES, build_backbone
from texture_lightning.networks.encoder import Encoder
from texture_lightning.networks.evidence import evidence
from texture_lightning.networks.pooling import POOLINGS

TILES = torch.randint(0, 256, (2, 70, 70, 1), generator=torch.Generator().manual_seed(0)).byte()
WIDTHS = {"alexnet": 4096, "vgg19": 4096, "googlenet": 1024, "resnet50": 2048, "mobilenet_v2": 1280}
OTHERS = ["convnext_atto", "test_efficientnet", "ghostnet_050", "deit_tiny_distilled_patch16_224"]
BLOCKS = {"alexnet": 5, "vgg19": 5, "googlenet": 11, "shufflenet_v2": 17, "resnet18": 9}
BLOCKS |= {"resnet50": 17, "mobilenet_v2": 18, "efficientnet_b0": 17, "dinov2_small": 12}
BLOCKS |= dict(zip(OTHERS, [5, 6, 13, 1], strict=True))
NOISE = torch.randn(100_003, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module", autouse=True)
def reused_memory():
    keep_freed_memory()  # as the commands do; faulting in large weights is a third of the time


def build(name, weights=None, side=70, depth=None):
    return build_backbone(name, weights and str(weights), (side, side), depth)


@torch.no_grad()
def filled(module):
    """Give every layer an effect, much faster than a random initialisation, which mutes some."""
    for parameter in module.parameters():
        flat = parameter.as_strided([parameter.numel()], [1])
        scale = (2 / parameter[0].numel()) ** 0.5 if parameter.ndim > 1 else 0.05
        noise = NOISE[: len(flat)] * scale + (0.5 if parameter.ndim == 1 else 0)
        for part in flat.split(len(noise)):
            part.copy_(noise[: len(part)])
    return module


def imagenet(tiles):
    images = tiles.permute(0, 3, 1, 2).expand(-1, 3, -1, -1) / 255
    return torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))(images)


def with_live_statistics(model):
    """Make BatchNorm do something, as it does in a trained network."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.uniform_(layer.weight, 0.5, 1)
            layer.momentum = 1
    with torch.no_grad():
        model.train()(imagenet(TILES))
    return model.eval()


@pytest.mark.parametrize("name", [*BACKBONES, *OTHERS])
def test_contract(name, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", pytest.fail)
    side = 63 if name == "alexnet" else 33
    backbone, tiles = filled(build(name, side=side)), TILES[:, :side, :side]
    if name == "efficientnet_b0":  # otherwise a tile's effect fades to the size of rounding
        torch.manual_seed(0)
        with_live_statistics(backbone.model)
    assert len(backbone.blocks) == BLOCKS[name]
    assert backbone.last_width == WIDTHS.get(name, backbone.last_width)
    assert not any("forward" in vars(layer) for layer in backbone.modules())
    for pooling in POOLINGS:
        encoder = Encoder(backbone, pooling, len(backbone.blocks) - 1).train()
        accelerate(encoder, "32-true")
        features = encoder(tiles)
        assert features.shape == (2, encoder.pooling.width)
        assert features.isfinite().all()
        if encoder.learns and (name, pooling) != ("vgg19", "last"):
            features.square().sum().backward()
            trainable = [p for p in encoder.parameters() if p.requires_grad]
            assert trainable and all(parameter.grad is not None for parameter in trainable)
    encoder, reloaded = Encoder(backbone, "last"), Encoder(build(name, side=side), "last")
    both = encoder(tiles)
    assert not torch.allclose(both[0], both[1], atol=0, rtol=1e-4)
    assert not torch.allclose(reloaded(tiles[:1]), both[:1])
    reloaded.load_state_dict(encoder.state_dict())
    assert (reloaded(tiles[:1]) - both[:1]).norm() < 1e-4 * both[:1].norm()


@pytest.mark.parametrize("name", ["alexnet", "googlenet", "shufflenet_v2"])
def test_a_torchvision_file_gives_that_networks_own_features(name, tmp_path):
    options = {"transform_input": True, "init_weights": False} if name == "googlenet" else {}
    with torch.device("meta" if name == "alexnet" else "cpu"):  # its random start takes long
        model = torchvision.models.get_model(BACKBONES[name], **options)
    if name == "alexnet":
        filled(model.to_empty(device="cpu"))
    model.aux_logits, aux = False, (getattr(model, "aux1", None), getattr(model, "aux2", None))
    model.aux1 = model.aux2 = None
    with_live_statistics(model)
    model.aux1, model.aux2 = aux
    torch.save(model.state_dict(), tmp_path / "weights.pt")
    if name == "alexnet":
        model.classifier[-1] = nn.Identity()
    else:
        model.fc = nn.Identity()
    features = Encoder(build(name, tmp_path / "weights.pt"), "last")(TILES)
    torch.testing.assert_close(features, model(imagenet(TILES)), atol=2e-3, rtol=1e-2)
    assert not torch.allclose(features[0], features[1], atol=2e-3, rtol=1e-2)


@pytest.mark.parametrize("name", ["resnet18", "mobilenet_v2", "dinov2_small"])
def test_a_timm_file_gives_that_networks_own_features(name, tmp_path):
    options = {"img_size": 70} if name == "dinov2_small" else {}
    model = with_live_statistics(timm.create_model(BACKBONES[name], **options))
    torch.save(model.state_dict(), tmp_path / "weights.pt")
    expected = model.forward_head(model.forward_features(imagenet(TILES)), pre_logits=True)
    backbone = build(name, tmp_path / "weights.pt")
    features = Encoder(backbone, "last")(TILES)
    torch.testing.assert_close(features, expected, atol=2e-3, rtol=1e-2)
    assert set(backbone.model.state_dict()) <= set(model.state_dict())


@pytest.mark.parametrize("name", ["resnet18", "shufflenet_v2"])
def test_weights_that_do_not_fit_are_never_replaced_by_random_ones(name, tmp_path):
    state = torchvision.models.get_model(BACKBONES[name].split(".")[0]).state_dict()
    del state[next(iter(state))]
    torch.save(state, tmp_path / "short.pt")
    with pytest.raises(InputError, match=r"short\.pt doesn't hold weights"):
        build(name, tmp_path / "short.pt")


@pytest.mark.parametrize(
    ("name", "layers"),
    [
        ("resnet50", ["layer4.1", "layer4.2"]),
        ("mobilenet_v2", ["features.16", "features.17", "features.18"]),
        ("googlenet", ["inception5a", "inception5b"]),
        ("alexnet", ["features.8", "features.10", "classifier.1", "classifier.4"]),
    ],
)
def test_partial_trains_from_the_papers_cut(name, layers):
    options = {"init_weights": False} if name == "googlenet" else {}
    with torch.device("meta"):
        model = torchvision.models.get_model(name, **options)
    expected = sum(p.numel() for layer in layers for p in model.get_submodule(layer).parameters())
    encoder = Encoder(build(name), "last", "partial")
    assert sum(p.numel() for p in encoder.parameters() if p.requires_grad) == expected


@pytest.mark.parametrize("name", ["resnet18", "mobilenet_v2"])
def test_the_cpus_own_layers_give_the_stock_gradients(name, tmp_path):
    torch.manual_seed(0)
    stock = with_live_statistics(timm.create_model(BACKBONES[name], num_classes=0))
    torch.save(stock.state_dict(), tmp_path / "weights.pt")
    own = Encoder(build(name, tmp_path / "weights.pt"), "last", "none").double()
    accelerate(own, "32-true")
    own(TILES).square().sum().backward()
    stock.double()(own.backbone.normalise(TILES)).square().sum().backward()
    for ours, theirs in zip(own.parameters(), stock.parameters(), strict=True):
        assert torch.allclose(ours.grad, theirs.grad, atol=1e-4, rtol=1e-4)


def test_published_weights_are_brought_to_timms_present_layout(tmp_path, monkeypatch):
    options = {"num_classes": 0, "embed_dim": 24, "depths": (2, 1, 1, 1)}
    model = timm.create_model("swin_tiny_patch4_window7_224", **options)
    state = {key: value + 1 for key, value in model.state_dict().items()}
    dropped_buffer = {"layers.0.blocks.1.attn_mask": torch.zeros(1)}
    torch.save(state | dropped_buffer, tmp_path / "hub.pt")
    monkeypatch.setattr(timm_models, "_published_weights", lambda _: tmp_path / "hub.pt")
    timm_models.load_timm(model, None)
    assert torch.equal(model.norm.weight, state["norm.weight"])


def test_a_model_without_published_weights_says_so():
    with pytest.raises(InputError, match="publishes no weights for mobilenetv2_035"):
        build("mobilenetv2_035", "pretrained")


@pytest.mark.parametrize(
    ("name", "side", "margin"),
    [
        ("deit_tiny_patch16_224", 80, 0),
        ("test_vit", 170, 0),  # published for 160
        ("test_vit3", 490, 0),  # resized, to under a third
        ("flexivit_small", 50, 0),
        ("vit_tiny_r_s16_p8_224", 70, 0),
        ("dinov2_small", 64, 0),
        ("test_resnet", 71, 0),
        ("googlenet", 71, 0),
        ("test_convnext", 72, 0),
        ("test_convnext", 71, 3),
        ("alexnet", 72, 0),
        ("alexnet", 70, 5),
    ],
)
def test_every_pixel_counts_but_for_an_incomplete_stride(name, side, margin):
    encoder = Encoder(filled(build(name, side=side)), "multi-depth")
    tile = (255 * torch.rand(1, side, side, 1, generator=torch.manual_seed(0))).requires_grad_()
    encoder(tile).sum().backward()
    counts = tile.grad[0, : side - margin, : side - margin] != 0
    assert counts.all()


def test_a_transformer_refuses_tiles_that_it_would_crop():
    with pytest.raises(InputError, match="built for 64x64 tiles, not 70x70"):
        Encoder(build("test_vit", side=64), "last")(TILES)


def test_maps_stop_at_the_last_tap_and_take_other_sizes():
    backbone = filled(build("resnet18", side=32))
    model = backbone.model
    model.layer3[0].register_forward_pre_hook(lambda *_: pytest.fail("ran too far"))
    tiles = TILES[:, :48].float().requires_grad_()
    second, stem = backbone.maps(tiles, [4, 0])
    expected = model.forward_intermediates(
        imagenet(tiles), indices=[0, 2], stop_early=True, intermediates_only=True
    )
    torch.testing.assert_close([stem, second], expected, atol=1e-4, rtol=1e-4)
    assert torch.autograd.grad(second.sum(), tiles)[0].any()


@pytest.mark.parametrize(
    ("name", "depth", "taps", "width"),
    [
        ("deit_tiny_patch16_224", 8, [3, 5, 7], 192),
        ("deit_tiny_patch16_224", 12, [2, 5, 8, 11], 192),
        ("resnet18", 6, [0, 2, 4, 5], 256),
        ("alexnet", 2, [0, 1], 192),
    ],
)
def test_depth_keeps_the_leading_blocks(name, depth, taps, width):
    whole, short = filled(build(name)), build(name, depth=depth)
    missing, dropped = short.load_state_dict(whole.state_dict(), strict=False)
    assert not missing and bool(dropped) == (depth < len(whole.blocks))
    assert (short.taps, short.last_width) == (taps, width)
    torch.testing.assert_close(short.maps(TILES, taps), whole.maps(TILES, taps))
    assert all(p.requires_grad for p in Encoder(short, "last", "none").parameters())
    with pytest.raises(InputError, match="depth is 13"):
        build(name, depth=13)


def test_what_the_pooling_never_reaches_is_frozen():
    encoder = Encoder(build("test_vit3"), "multi-depth", "none")
    encoder(TILES).sum().backward()
    assert all((p.grad is not None) == p.requires_grad for p in encoder.parameters())
    assert not encoder.backbone.model.attn_pool.latent.requires_grad


def test_an_accelerated_encoder_can_be_copied_pickled_and_loaded_into():
    stock = Encoder(filled(build("test_resnet")), "multi-depth", "partial")
    fast = Encoder(build("test_resnet", "random"), "multi-depth", "partial").train()
    before = deepcopy(fast.state_dict())
    for _ in range(2):
        accelerate(fast, "32-true")
    assert "forward" in vars(fast.backbone.model.conv1[0]) and fast.backbone.model.layer4.training
    torch.testing.assert_close(fast.state_dict(), before, atol=0, rtol=0)
    for copy in (deepcopy(fast), pickle.loads(pickle.dumps(fast)), fast):
        copy.eval().load_state_dict(stock.state_dict())
        torch.testing.assert_close(copy(TILES), stock(TILES), atol=1e-4, rtol=1e-4)


def test_evidence_lies_where_the_texture_is():
    encoder = Encoder(filled(build("test_resnet", depth=1)), "multi-depth")
    tiles = TILES.clone()
    tiles[:, :, 30:] = 128
    found = evidence(encoder, lambda x: x.chunk(2, dim=1)[1], tiles, torch.ones(1))
    assert found.shape == (2, 28, 28)
    assert found[..., :12].mean() > 3 * found[..., 16:].abs().mean()


def test_awkward_cuts():
    assert build("ghostnet_050").blocks[0] == ["conv_stem", "bn1"]
    assert len(build("selecsls42", side=32).blocks) == 6

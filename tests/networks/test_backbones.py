import socket

import pytest
import timm
import torch
import torchvision
from torch import nn

from texture_lightning.errors import InputError
from texture_lightning.networks import timm_models
from texture_lightning.networks.catalogue import BACKBONES, build_backbone
from texture_lightning.networks.encoder import Encoder
from texture_lightning.networks.pooling import POOLINGS

TILES = torch.randint(0, 256, (2, 70, 70, 1), generator=torch.Generator().manual_seed(0)).byte()
WIDTHS = {"alexnet": 4096, "vgg19": 4096, "googlenet": 1024, "resnet50": 2048, "mobilenet_v2": 1280}
OTHERS = ["convnext_atto", "test_efficientnet", "ghostnet_050", "deit_tiny_distilled_patch16_224"]


def build(name, weights="random"):
    return build_backbone(name, str(weights), (70, 70))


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
    backbone, reloaded = build(name), build(name)
    reloaded.load_state_dict(backbone.state_dict())
    assert backbone.last_width == WIDTHS.get(name, backbone.last_width)
    for pooling in POOLINGS:
        encoder = Encoder(backbone, pooling, len(backbone.blocks) - 1).train()
        features = encoder(TILES)
        assert features.shape == (2, encoder.pooling.width)
        assert features.isfinite().all()
        if encoder.learns and (name, pooling) != ("vgg19", "last"):
            features.square().sum().backward()
            trainable = [p for p in encoder.parameters() if p.requires_grad]
            assert all(parameter.grad is not None for parameter in trainable)
    reloaded.load_state_dict(backbone.state_dict())
    with torch.no_grad():
        one, other = (Encoder(own, "last")(TILES) for own in (backbone, reloaded))
        assert torch.equal(one, other)
        torch.testing.assert_close(
            Encoder(backbone, "last")(TILES[:1]), one[:1], atol=1e-4, rtol=1e-3
        )


@pytest.mark.parametrize("name", ["alexnet", "googlenet", "shufflenet_v2"])
def test_a_torchvision_file_gives_that_networks_own_features(name, tmp_path):
    options = {"transform_input": True, "init_weights": False} if name == "googlenet" else {}
    model = torchvision.models.get_model(BACKBONES[name], **options)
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


@pytest.mark.parametrize("name", ["resnet18", "mobilenet_v2", "dinov2_small"])
def test_a_timm_file_gives_that_networks_own_features(name, tmp_path):
    options = {"img_size": 70} if name == "dinov2_small" else {}
    model = with_live_statistics(timm.create_model(BACKBONES[name], **options))
    torch.save(model.state_dict(), tmp_path / "weights.pt")
    expected = model.forward_head(model.forward_features(imagenet(TILES)), pre_logits=True)
    features = Encoder(build(name, tmp_path / "weights.pt"), "last")(TILES)
    torch.testing.assert_close(features, expected, atol=2e-3, rtol=1e-2)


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
    own(TILES).square().sum().backward()
    stock.double()(own.backbone.normalise(TILES)).square().sum().backward()
    for ours, theirs in zip(own.parameters(), stock.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, atol=1e-4, rtol=1e-4)


def test_published_weights_are_brought_to_timms_present_layout(tmp_path, monkeypatch):
    name = "swin_tiny_patch4_window7_224"
    state = timm.create_model(name).state_dict()
    dropped_buffer = {"layers.0.blocks.1.attn_mask": torch.zeros(1)}
    torch.save(state | dropped_buffer, tmp_path / "hub.pt")
    monkeypatch.setattr(timm_models, "_published_weights", lambda _: tmp_path / "hub.pt")
    model = timm_models.load_timm(name, "pretrained", (224, 224))
    assert torch.equal(model.norm.weight, state["norm.weight"])


def test_a_model_without_published_weights_says_so():
    with pytest.raises(InputError, match="publishes no weights for mobilenetv2_035"):
        build("mobilenetv2_035", "pretrained")

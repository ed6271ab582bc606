import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

from texture_lightning.data.labelled_views import EXCLUDED, UNLABELLED
from texture_lightning.data.tiling import WINDOW
from texture_lightning.errors import InputError
from texture_lightning.methods.pixels.network import build_pixel_network
from texture_lightning.methods.settings import ModelSettings
from texture_lightning.networks.catalogue import build_backbone
from texture_lightning.networks.filter_bank import FilterBank
from texture_lightning.networks.pixel_network import PixelNetwork
from texture_lightning.networks.pixel_samples import sample_pixels
from texture_lightning.networks.pixel_training import sampled_confusion, train_head
from texture_lightning.networks.sliding_window import logit_bands, map_classes, window_spans

SIDE, FULL = 56, "32-true"


def small_network(names=("resnet18",), n_classes=2, freeze="all"):
    torch.manual_seed(0)
    backbones = [build_backbone(name, "random", (SIDE, SIDE), 2) for name in names]
    return PixelNetwork(backbones, n_classes, SIDE, freeze).eval()


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


def two_textures(seed, share=0.3):
    """Rough patches in a smooth matrix of the same mean grey."""
    rng = np.random.default_rng(seed)
    field = gaussian_filter(rng.normal(size=(90, 120)), 12)
    mask = (field > np.quantile(field, 1 - share)).astype(np.int8)
    return (128 + rng.normal(size=mask.shape) * (4 + 40 * mask)).clip(0, 255).astype(np.uint8), mask


@pytest.fixture(scope="module")
def learnt():
    network = small_network()
    images, masks = zip(*map(two_textures, range(3)), strict=True)
    samples = sample_pixels(network, images, masks, FULL, views=6)
    train_head(network.head, samples, FULL, images=[0, 1], steps=60)
    return network, samples


@pytest.mark.parametrize("channels", [1, 3])
def test_sampled_features_give_the_logits_of_the_dense_map(channels):
    network = small_network(["dinov2_small", "resnet18"], 3)
    network.head.mean.normal_()
    network.head.scale.uniform_(0.5, 2)
    windows = torch.from_numpy(noise(2, SIDE, SIDE, channels))
    pixels = torch.cartesian_prod(torch.arange(SIDE), torch.arange(SIDE)).expand(2, -1, -1)
    sampled = network.head(network.features_at(windows, pixels))
    torch.testing.assert_close(sampled, network(windows).flatten(2).mT, atol=1e-4, rtol=1e-4)


def test_the_default_network_maps_a_window():
    network = build_pixel_network(ModelSettings(), 4, WINDOW, empty=True).eval()
    assert network.head.widths == [23, 21, 384, 384, 384, 64, 128, 256]
    assert map_classes(network, noise(30, 40), FULL).shape == (30, 40)


@pytest.mark.parametrize("name", ["dinov2_small", "resnet18"])
@pytest.mark.parametrize("freeze", ["all", 1])
def test_gradients_reach_just_what_is_not_frozen(name, freeze):
    network = small_network([name], freeze=freeze).train()
    network(torch.from_numpy(noise(2, SIDE, SIDE, 1))).square().mean().backward()
    assert all((p.grad is not None) == p.requires_grad for p in network.parameters())
    assert any(p.requires_grad for p in network.encoders.parameters()) == (freeze == 1)


def test_filters_turn_with_the_image():
    bank, window = FilterBank(SIDE), torch.from_numpy(noise(1, SIDE, SIDE, 1))
    for upright, turned in zip(bank(window), bank(window.rot90(1, (1, 2))), strict=True):
        torch.testing.assert_close(upright.rot90(1, (2, 3)), turned, atol=1e-4, rtol=0)


def test_a_slope_is_no_ridge_at_the_edge_of_a_window():
    slope = (4 * torch.arange(SIDE, dtype=torch.uint8)).expand(1, SIDE, SIDE)[..., None]
    laplacians = FilterBank(SIDE)(slope)[0][0, 13:18, SIDE // 2].abs()
    assert (laplacians[:, 0] <= laplacians[:, 1:-1].amax(1)).all()


def test_window_weights_add_up_to_one_and_change_gradually():
    for length in [1, 335, 336, 337, 648, 649, 10_000]:
        total = np.zeros(length)
        spans = window_spans(length, 336)
        for span, weights in spans:
            total[span] += weights
            assert abs(np.diff(np.pad(weights, (span.start, length - span.stop)))).max(
                initial=0
            ) < (0.3 if length == 337 else 0.05)
        assert total == pytest.approx(1)
        assert len(spans) <= length / 312 + 1


@pytest.mark.parametrize("shape", [(1, 1), (20, 200), (57, 56), (170, 130)])
def test_blending_puts_every_pixel_back_in_its_place(shape):
    network, image = small_network(), noise(*shape)
    network.forward = lambda windows: windows.movedim(3, 1).expand(-1, 2, -1, -1).float()
    bands = list(logit_bands(network, image, FULL))
    assert max(map(len, bands)) <= SIDE
    np.testing.assert_allclose(np.concatenate(bands)[..., 1], image, atol=1e-3)


def test_a_held_out_image_is_mapped_and_its_samples_tell_how_well(learnt):
    network, samples = learnt
    image, mask = two_textures(2)
    cells = 2 * mask + map_classes(network, image, FULL)
    confusion = np.bincount(cells.ravel()).reshape(2, 2) / mask.size
    assert confusion.trace() > 0.93
    estimate = sampled_confusion(network.head, samples, 2, FULL) / mask.size
    np.testing.assert_allclose(estimate, confusion, atol=0.03)


def test_nothing_of_a_held_out_image_or_an_earlier_fit_reaches_the_head(learnt):
    network, samples = learnt
    spoilt = type(samples)(**{name: value.clone() for name, value in vars(samples).items()})
    spoilt.features[samples.images == 2] = torch.nan
    spoilt.labels[samples.images == 2] = UNLABELLED
    head = small_network().head
    train_head(head, samples, FULL, steps=5, seed=1)
    train_head(head, spoilt, FULL, images=[0, 1], steps=60)
    torch.testing.assert_close(head.state_dict(), network.head.state_dict(), atol=0, rtol=0)


def test_equal_strokes_do_not_inflate_a_rare_class():
    # The one feature that is left tells the classes apart poorly, so their shares matter.
    network, rng = small_network(n_classes=3), np.random.default_rng(0)
    truth = (rng.random((90, 120)) < 0.1).astype(np.int8)
    mask = np.where(rng.random(truth.shape) < np.where(truth, 0.45, 0.05), truth, UNLABELLED)
    samples = sample_pixels(network, [200 * truth.astype(np.uint8)], [mask], FULL, views=0)
    rare = samples.features[:, 0] > 0
    samples.features.zero_()
    samples.features[:, 0] = torch.from_numpy(rng.normal(2 * rare.numpy()))
    train_head(network.head, samples, FULL, steps=100)
    mapped = network.head(samples.features.float()).argmax(1)
    # It covers 10%, and equal shares would map it on 23%.
    assert 0.03 < samples.areas[mapped == 1].sum() / samples.areas.sum() < 0.18
    assert not (mapped == 2).any()


def test_excluded_pixels_are_never_sampled():
    image, mask = two_textures(0)
    mask[:, 30:] = EXCLUDED
    samples = sample_pixels(small_network(), [image], [mask], FULL, views=4)
    assert samples.labels.min() == 0
    assert samples.areas.sum() == pytest.approx(90 * 30, rel=0.05)


def test_masks_without_a_label_are_refused():
    with pytest.raises(InputError, match="No pixel"):
        sample_pixels(small_network(), [noise(9, 9)], [np.full((9, 9), UNLABELLED)], FULL)

"""Each fast form against the stock one, on seeded random shapes."""

from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from texture_lightning.networks.folding import fold_batch_norms
from texture_lightning.networks.kernels import (
    InPlaceReLU6,
    MeanAndDeviation,
    StridedDepthwise,
    convolve_as_product,
)


@pytest.fixture(params=range(8))
def maps(request):
    torch.manual_seed(request.param)
    return (4 * torch.randn(2, 4, pick(7, 13), pick(7, 13))).requires_grad_()


def pick(least, most):
    return int(torch.randint(least, most + 1, ()))


def assert_interchangeable(fast, stock, inputs, tolerance=1e-4):
    upstream = torch.randn_like(stock)
    found, expected = (
        (out, *torch.autograd.grad(out, inputs, upstream, retain_graph=True))
        for out in (fast, stock)
    )
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance)


def test_strided_depthwise(maps):
    layer = nn.Conv2d(4, 4, pick(2, 5), 2, pick(0, 2), groups=4)
    inputs, geometry = (maps, layer.weight, layer.bias), (layer.stride, layer.padding, (1, 1), 4)
    assert_interchangeable(StridedDepthwise.apply(*inputs, *geometry), layer(maps), inputs)


def test_convolution_as_a_product(maps):
    kernel, stride, padding = ((pick(*span), pick(*span)) for span in ((1, 3), (1, 2), (0, 1)))
    layer = nn.Conv2d(4, 3, kernel, stride, padding, bias=False)
    assert_interchangeable(convolve_as_product(layer, maps), layer(maps), (maps, layer.weight))


@pytest.mark.parametrize(("in_16_bits", "tolerance"), [(False, 1e-5), (True, 2e-2)])
def test_a_folded_network_with_a_large_and_a_small_map(maps, in_16_bits, tolerance):
    large, small = nn.Conv2d(4, 8, 3, 1, 2, bias=False), nn.Conv2d(8, 8, 3, 2, 1, bias=False)
    stock = nn.Sequential(large, nn.BatchNorm2d(8), small, nn.BatchNorm2d(8))
    stock(maps + 1)  # moves the running statistics
    folded = deepcopy(stock.eval())
    fold_batch_norms(folded, lambda: [folded(maps)])
    assert "forward" in vars(folded[0]) and "forward" in vars(folded[2])
    with torch.autocast("cpu", enabled=in_16_bits):
        found, expected = folded(maps).float(), stock(maps).float()
    assert (found - expected).norm() < tolerance * expected.norm()


def test_a_convolution_that_also_feeds_a_shortcut_is_not_folded(maps):
    layers = nn.Sequential(nn.Conv2d(4, 4, 1, padding=2, bias=False), nn.BatchNorm2d(4)).eval()
    fold_batch_norms(layers, lambda: [(raw := layers[0](maps)) + layers[1](raw)])
    assert "forward" not in vars(layers[0])


def test_relu6(maps):
    assert_interchangeable(InPlaceReLU6.apply(maps.clone()), F.relu6(maps), (maps,))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 3e-3)])
def test_moments_far_from_zero(maps, dtype, tolerance):
    values = (maps + 100).flatten(1, 2).to(dtype)
    stock = torch.cat(torch.std_mean(values.float(), dim=1, correction=0)[::-1], dim=1)
    assert_interchangeable(MeanAndDeviation.apply(values, 0), stock, (maps,), tolerance)

import math
from types import SimpleNamespace

import pytest
import torch

from texture_lightning.networks.pooling import POOLINGS
from texture_lightning.networks.prefix_memo import PrefixMemo

BACKBONE = SimpleNamespace(taps=[0], tap_shapes=[(8, 3, 5)])
MAPS = torch.randn(2, 8, 3, 5, generator=torch.Generator().manual_seed(0))
LOCAL = MAPS[0].flatten(1)


def pool(name, maps=MAPS):
    torch.manual_seed(0)
    pooling = POOLINGS[name](BACKBONE)
    return pooling, pooling([pooling.summarise(maps)])[0]


def unit(vector):
    return vector / vector.norm()


def test_multi_depth():
    expected = torch.cat([LOCAL.mean(1), LOCAL.std(1, correction=0)])
    torch.testing.assert_close(pool("multi-depth")[1], expected)


def test_bilinear():
    mean = sum(torch.outer(x, x) for x in LOCAL.T) / 15
    upper = mean[*torch.triu_indices(8, 8)]
    torch.testing.assert_close(pool("bilinear")[1], unit(upper.sign() * upper.abs().sqrt()))


def test_encoding():
    pooling, found = pool("encoding")
    total = 0
    for x in pooling.project(MAPS)[0].flatten(1).T:
        residuals = x - pooling.codewords
        total += (-pooling.scales * residuals.square().sum(1)).softmax(0)[:, None] * residuals
    torch.testing.assert_close(found, unit(total.flatten()))


def test_radam():
    x = torch.stack([unit(channel) for channel in LOCAL])
    for position in range(15):
        for half, place in enumerate((position % 5, position // 5)):
            for j in range(2):
                x[4 * half + 2 * j, position] += math.sin(place * 10000 ** (-4 * j / 8))
                x[4 * half + 2 * j + 1, position] += math.cos(place * 10000 ** (-4 * j / 8))
    value, expected = 1, 0
    for _ in range(4):
        run = []
        for _ in range(8):
            run, value = [*run, float(value)], (75 * value + 74) % 65537
        hidden = (unit(torch.tensor(run) - sum(run) / 8) @ x).sigmoid()
        expected += x @ hidden / (hidden @ hidden)
    torch.testing.assert_close(pool("radam")[1], expected)


@pytest.mark.parametrize("name", ["multi-depth", "bilinear", "encoding"])
def test_the_order_of_positions_does_not_matter(name):
    shuffled = MAPS.flatten(2)[..., torch.randperm(15)].view_as(MAPS)
    torch.testing.assert_close(pool(name, shuffled)[1], pool(name)[1])


def test_a_frozen_prefix_runs_once_for_each_key():
    memo, seen = PrefixMemo(), []

    def prefix(tiles):
        seen.extend(tiles.tolist())
        return [tiles * 2]

    memo.fetch("ab", torch.tensor([1, 2]), prefix)
    assert memo.fetch("cab", torch.tensor([3, 1, 2]), prefix)[0].tolist() == [6, 2, 4]
    assert seen == [1, 2, 3]

"""Ways to turn a backbone's maps into one vector, whatever the order of their positions."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from texture_lightning.networks.backbone import Backbone
from texture_lightning.networks.kernels import MeanAndDeviation

PoolingName = Literal["last", "multi-depth", "bilinear", "encoding", "radam"]
_EPSILON = 1e-10  # keeps the gradient of a square root finite on a flat map


class Pooling(nn.Module):
    """Pools in two steps, so that what frozen taps contribute can be kept in little memory.

    Attributes:
        taps: Indices of the blocks it reads. With none, it reads the backbone's tail.
        width: Length of the result.
    """

    learns: ClassVar[bool] = False
    taps: Sequence[int]
    width: int

    def summarise(self, maps: Tensor) -> Tensor:
        """Reduce one tap's (n, channels, height, width) maps as far as needs no weights."""
        return maps

    def forward(self, summaries: list[Tensor]) -> Tensor:
        """Join the taps' summaries into (n, width) features."""
        return torch.cat(summaries, dim=1)


class LastLayer(Pooling):
    """The input of the backbone's own classifier."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.taps, self.width = [], backbone.last_width


class MultiDepth(Pooling):
    """The spatial mean and standard deviation of every tap."""

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.taps = backbone.taps
        self.width = 2 * sum(shape[0] for shape in backbone.tap_shapes)

    def summarise(self, maps: Tensor) -> Tensor:
        return MeanAndDeviation.apply(maps.permute(0, 2, 3, 1).flatten(1, 2), _EPSILON)


class Bilinear(Pooling):
    """B-CNN (Lin and others, 2015): mean outer product, signed square root, unit length.

    It reads the deepest tap of at most 256 channels, or else averages the last tap's channels
    down to that, and keeps the upper triangle: at most 32,896 features.
    """

    _MAX_CHANNELS = 256

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        channels = [shape[0] for shape in backbone.tap_shapes]
        narrow = [index for index, count in enumerate(channels) if count <= self._MAX_CHANNELS]
        index = narrow[-1] if narrow else -1
        self.taps = [backbone.taps[index]]
        self.merged = next(
            n
            for n in range(1, channels[index] + 1)
            if channels[index] % n == 0 and channels[index] // n <= self._MAX_CHANNELS
        )
        kept = channels[index] // self.merged
        self.width = kept * (kept + 1) // 2
        rows, columns = torch.triu_indices(kept, kept)
        self.register_buffer("triangle", rows * kept + columns, persistent=False)

    def summarise(self, maps: Tensor) -> Tensor:
        local = maps.float().flatten(2).unflatten(1, (-1, self.merged)).mean(dim=2)
        products = (local @ local.mT / local.shape[2]).flatten(1)[:, self.triangle]
        return F.normalize(products.sign() * (products.abs() + _EPSILON).sqrt())


class Encoding(Pooling):
    """Deep-TEN (Zhang and others, 2017): soft-assigned residuals to learned codewords."""

    learns = True
    _CHANNELS, _CODEWORDS = 128, 32

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.taps, self.width = backbone.taps[-1:], self._CHANNELS * self._CODEWORDS
        self.project = nn.Conv2d(backbone.tap_shapes[-1][0], self._CHANNELS, kernel_size=1)
        bound = self.width**-0.5
        codewords = torch.empty(self._CODEWORDS, self._CHANNELS).uniform_(-bound, bound)
        self.codewords = nn.Parameter(codewords)
        self.scales = nn.Parameter(torch.rand(self._CODEWORDS) / self._CHANNELS)

    def forward(self, summaries: list[Tensor]) -> Tensor:
        local = self.project(summaries[0].float()).flatten(2).mT
        distances = (
            local.square().sum(dim=2, keepdim=True)
            - 2 * local @ self.codewords.T
            + self.codewords.square().sum(dim=1)
        )
        weights = (-self.scales * distances).softmax(dim=2)
        residuals = weights.mT @ local - weights.sum(dim=1)[..., None] * self.codewords
        return F.normalize(residuals.flatten(1))


class Radam(Pooling):
    """RADAM (Scabini and others, 2023): decoder weights of four one-neuron random autoencoders."""

    _ENCODERS = 4
    position_code: Tensor
    encoders: Tensor

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.taps = backbone.taps
        self.width = sum(shape[0] for shape in backbone.tap_shapes)
        self.size = backbone.tap_shapes[len(self.taps) // 2][1:]
        self.register_buffer("position_code", self._position_code(), persistent=False)
        self.register_buffer("encoders", self._encoders(), persistent=False)

    def summarise(self, maps: Tensor) -> Tensor:
        maps = maps.float()
        maps = maps / (maps.square().sum(dim=(2, 3), keepdim=True) + _EPSILON).sqrt()
        return F.interpolate(maps, self.size, mode="bilinear").flatten(2)

    def forward(self, summaries: list[Tensor]) -> Tensor:
        stacked = torch.cat(summaries, dim=1) + self.position_code
        hidden = (self.encoders @ stacked).sigmoid()
        energy = hidden.square().sum(dim=2)[:, None] + _EPSILON
        return (stacked @ hidden.mT / energy).sum(dim=2)

    def _position_code(self) -> Tensor:
        rows, columns = torch.meshgrid(*map(torch.arange, self.size), indexing="ij")
        half = self.width // 2
        halves = []
        for place, count in ((columns, half), (rows, self.width - half)):
            channel = torch.arange(count)[:, None]
            angles = place.flatten() * 10000 ** (-4 * (channel // 2) / self.width)
            halves.append(torch.where(channel % 2 == 0, angles.sin(), angles.cos()))
        return torch.cat(halves)

    def _encoders(self) -> Tensor:
        values = [1]
        while len(values) < self._ENCODERS * self.width:
            values.append((75 * values[-1] + 74) % 65537)
        vectors = torch.tensor(values, dtype=torch.float32).view(self._ENCODERS, -1)
        return F.normalize(vectors - vectors.mean(dim=1, keepdim=True))


POOLINGS: dict[str, type[Pooling]] = {
    "last": LastLayer,
    "multi-depth": MultiDepth,
    "bilinear": Bilinear,
    "encoding": Encoding,
    "radam": Radam,
}

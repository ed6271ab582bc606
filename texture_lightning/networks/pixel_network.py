"""A network that gives every pixel a class: backbones and filters, read by a small perceptron."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from texture_lightning.hardware import autocast
from texture_lightning.networks.acceleration import accelerate
from texture_lightning.networks.backbone import Backbone
from texture_lightning.networks.encoder import Encoder, Freeze
from texture_lightning.networks.filter_bank import FilterBank
from texture_lightning.networks.inference import on_each_core

_HIDDEN = 64
_TAPS = 3


class PixelHead(nn.Module):
    """A perceptron with one hidden layer, over the standardised channels of several maps.

    Args:
        widths: The channels of each map.
        n_classes: How many logits a pixel gets.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, widths: Sequence[int], n_classes: int) -> None:
        super().__init__()
        self.widths, self.n_classes = list(widths), n_classes
        self.register_buffer("mean", torch.zeros(sum(widths)))
        self.register_buffer("scale", torch.ones(sum(widths)))
        self.hidden = nn.Linear(sum(widths), _HIDDEN)
        self.output = nn.Linear(_HIDDEN, n_classes)

    def forward(self, features: Tensor, gain: Tensor | float = 1.0) -> Tensor:
        """Turn (..., channels) features into logits. `gain` multiplies the standardised ones."""
        features = (features - self.mean.to(features.dtype)) * (self.scale * gain).to(
            features.dtype
        )
        return self.output(self.hidden(features).relu())

    def dense(self, maps: Sequence[Tensor], size: Sequence[int]) -> Tensor:
        """Return the (n, classes, *size) logits of (n, width, rows, columns) maps of any sizes.

        The first layer is linear, so it is applied before upsampling, to far fewer pixels.
        """
        weights = (self.hidden.weight * self.scale).split(self.widths, dim=1)
        groups: dict[torch.Size, list[tuple[Tensor, Tensor]]] = {}
        for source, mean, weight in zip(maps, self.mean.split(self.widths), weights, strict=True):
            centred = source - mean.view(-1, 1, 1)
            groups.setdefault(source.shape[2:], []).append((centred, weight))
        total = None
        for shape, group in groups.items():
            sources, parts = zip(*group, strict=True)
            bias = self.hidden.bias if total is None else None
            hidden = F.linear(torch.cat(sources, 1).movedim(1, 3), torch.cat(parts, 1), bias)
            if tuple(shape) != tuple(size):
                hidden = F.interpolate(hidden.movedim(3, 1), size, mode="bilinear").movedim(1, 3)
            total = hidden if total is None else total.add_(hidden)
        assert total is not None
        return self.output(total.relu_()).movedim(3, 1)


class PixelNetwork(nn.Module):
    """Gives logits to every pixel of square windows.

    Args:
        backbones: Built for tiles of `window` pixels a side. The last three taps of each are read.
        n_classes: How many logits a pixel gets.
        window: The side of the windows.
        freeze: How much of the first backbone stays fixed, as in `Encoder`. All of the others do.
    """

    def __init__(
        self,
        backbones: Sequence[Backbone],
        n_classes: int,
        window: int,
        freeze: Freeze = "all",
    ) -> None:
        super().__init__()
        self.window, self.filters = window, FilterBank(window)
        # Nothing is pooled here. An encoder is what freezes a backbone and keeps its statistics.
        self.encoders: Any = nn.ModuleList(
            Encoder(backbone, "multi-depth", "all" if index else freeze)
            for index, backbone in enumerate(backbones)
        )
        widths = [shape[0] for backbone in backbones for shape in backbone.tap_shapes[-_TAPS:]]
        self.head = PixelHead([*self.filters.widths, *widths], n_classes)

    def forward(self, windows: Tensor) -> Tensor:
        """Turn (n, window, window, 1 or 3) uint8 into (n, classes, window, window) logits."""
        return self.head.dense(self.maps(windows), windows.shape[1:3])

    def maps(self, windows: Tensor) -> list[Tensor]:
        """Return the (n, width, rows, columns) maps that the head reads, each at its own size."""
        maps = self.filters(windows)
        for encoder in self.encoders:
            maps += encoder.backbone.maps(windows, encoder.backbone.taps[-_TAPS:])
        return maps

    def accelerate(self, precision: str) -> None:
        """Prepare the backbones for the device that they are on. It may be called again."""
        for encoder in self.encoders:
            accelerate(encoder, precision)

    def each[T](self, step: Callable[[Any], T], windows: Sequence[Any], precision: str) -> list[T]:
        """Run `step` on each window, without gradients. On a CPU, every core takes its own."""
        device = self.head.mean.device

        def run(window: Any) -> T:
            with torch.no_grad(), autocast(device, precision):
                return step(window)

        return on_each_core(run, windows) if device.type == "cpu" else list(map(run, windows))

    def features_at(self, windows: Tensor, pixels: Tensor) -> Tensor:
        """Return (n, k, channels) features at (n, k, 2) rows and columns of the windows.

        `head` turns them into the logits that `forward` gives those pixels.
        """
        grid = ((pixels.flip(-1) + 0.5) * (2 / self.window) - 1)[:, None]
        sampled = [
            F.grid_sample(source.float(), grid, padding_mode="border", align_corners=False)
            for source in self.maps(windows)
        ]
        return torch.cat([part[:, :, 0].mT for part in sampled], dim=2)

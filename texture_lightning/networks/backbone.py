"""A stock network, and the cut of it into blocks that freezing and pooling refer to."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from texture_lightning.errors import InputError

TileShape = tuple[int, int]
# The dotted name of one of the model's layers or methods, or a function of the model and a tensor.
Step = str | Callable[[Any, Tensor], Tensor]


@dataclass(frozen=True)
class Layout:
    """How a network wants its input and lays out its activations.

    Args:
        mean: Channel means of its training images, on a scale of 0 to 1.
        std: Their deviations.
        size: The (height, width) it is built for. Only `resize` or a `grid` binds it to that.
        resize: Whether tiles are resized to that size.
        prefix_tokens: For a transformer, the tokens that stand before the patches.
        grid: For a transformer, its (rows, columns) of patches.
        channels_last: Whether its maps are (n, height, width, channels).
    """

    mean: Sequence[float]
    std: Sequence[float]
    size: TileShape
    resize: bool = False
    prefix_tokens: int = 0
    grid: TileShape | None = None
    channels_last: bool = False


@dataclass(frozen=True)
class Cut:
    """The steps of a model's forward pass, in groups.

    Args:
        blocks: The steps of each block. Freeze depth counts blocks.
        taps: Indices of the blocks that pooling reads. The last block is always one.
        tail: The steps from the last block to the input of the model's classifier.
        layout: Its input and activations.
    """

    blocks: Sequence[Sequence[Step]]
    taps: Sequence[int]
    tail: Sequence[Step]
    layout: Layout


class Backbone(nn.Module):
    """Runs a timm or torchvision model block by block. Parameters keep the library's names.

    Attributes:
        tap_shapes: The (channels, height, width) of each tap's maps.
        last_width: Length of the last layer.
        folded: Whether `accelerate` has folded its BatchNorms.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, model: nn.Module, cut: Cut) -> None:
        super().__init__()
        self.model, self.cut, self.folded = model, cut, False
        self.blocks, self.taps, self.layout = cut.blocks, list(cut.taps), cut.layout
        self.register_buffer("mean", 255 * torch.tensor(cut.layout.mean).view(1, -1, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(cut.layout.std).view(1, -1, 1, 1))
        self.tap_shapes, self.last_width = self.eval()._measure()

    def maps(self, tiles: Tensor, taps: Sequence[int]) -> list[Tensor]:
        """Return the (n, channels, height, width) output of each block that `taps` indexes."""
        activation, found = self.normalise(tiles), {}
        for index in range(max(taps) + 1):
            activation = self.run(self.blocks[index], activation)
            if index in taps:
                found[index] = self.as_map(activation).clone()  # the next block may work in place
        return [found[tap] for tap in taps]

    def normalise(self, tiles: Tensor) -> Tensor:
        """Turn (n, height, width, 1 or 3) grey levels from 0 to 255 into the network's input."""
        images = (tiles.permute(0, 3, 1, 2).float() - self.mean) / self.std
        (height, width), (rows, columns) = self.layout.size, images.shape[2:]
        if self.layout.resize:
            skips_pixels = rows > 2 * height or columns > 2 * width
            images = F.interpolate(images, (height, width), mode="bilinear", antialias=skips_pixels)
        elif self.layout.grid and (rows, columns) != (height, width):
            if not (rows <= height < 2 * rows and columns <= width < 2 * columns):
                raise InputError(
                    f"This transformer is built for {width}x{height} tiles, not {columns}x{rows}. "
                    "Use tiles of that size, or a convolutional backbone."
                )
            images = F.pad(images, (0, width - columns, 0, height - rows), mode="reflect")
        return images.contiguous(memory_format=torch.channels_last)

    def run(self, steps: Iterable[Step], x: Tensor) -> Tensor:
        """Apply a block's steps, or the tail's, to the output of what comes before."""
        for step in steps:
            x = attrgetter(step)(self.model)(x) if isinstance(step, str) else step(self.model, x)
        return x

    def layers(self, blocks: Iterable[Iterable[Step]]) -> dict[str, nn.Module]:
        """Return the modules that the steps of `blocks` name, in order."""
        names = (step for block in blocks for step in block if isinstance(step, str))
        found = {name: attrgetter(name)(self.model) for name in names}
        return {name: layer for name, layer in found.items() if isinstance(layer, nn.Module)}

    def as_map(self, activation: Tensor) -> Tensor:
        """View a block's output as (n, channels, height, width)."""
        if self.layout.grid is not None:
            activation = activation[:, self.layout.prefix_tokens :].unflatten(1, self.layout.grid)
        elif not self.layout.channels_last:
            return activation
        return activation.permute(0, 3, 1, 2)

    def blank_tile(self) -> Tensor:
        """Return a batch of one black tile, for passes that only look at shapes or the graph."""
        return self.mean.new_zeros(1, *self.layout.size, 1)

    @torch.no_grad()
    def _measure(self) -> tuple[list[tuple[int, ...]], int]:
        activation, shapes = self.normalise(self.blank_tile()), []
        for index, block in enumerate(self.blocks):
            activation = self.run(block, activation)
            if index in self.taps:
                shapes.append(tuple(self.as_map(activation).shape[1:]))
        return shapes, self.run(self.cut.tail, activation).shape[1]


def shorten(model: Any, cut: Cut, depth: int) -> Cut:
    """Remove what follows the first `depth` blocks from `model`, and return the cut of the rest."""
    if not 1 <= depth <= len(cut.blocks):
        raise InputError(
            f"--model.depth is {depth}, but the backbone has {len(cut.blocks)} blocks. "
            f"Use 1 to {len(cut.blocks)}."
        )
    if depth == len(cut.blocks):
        return cut
    blocks = cut.blocks[:depth]
    if cut.layout.grid:  # a transformer's width is constant, so its own tail still fits
        del model.blocks[depth:]
        taps = sorted({(depth * quarters - 1) // 4 for quarters in (2, 3, 4)})
        return replace(cut, blocks=blocks, taps=taps)
    _keep_only(model, [f"{step}." for block in blocks for step in block])
    taps = [*(tap for tap in cut.taps if tap < depth - 1), depth - 1]
    tail = _average_channels_last if cut.layout.channels_last else average
    return Cut(blocks, taps, [tail], cut.layout)


def average(_: nn.Module, maps: Tensor) -> Tensor:
    """The step from (n, channels, height, width) maps to their (n, channels) means."""
    return maps.mean(dim=(2, 3))


def adaptive_average(maps: Tensor, side: int) -> Tensor:
    """Average (n, channels, height, width) maps to `side` by `side`, as `adaptive_avg_pool2d` does.

    Apple GPUs refuse that where the sizes don't divide, and on CUDA its gradient isn't repeatable.
    """
    for axis, length in enumerate(maps.shape[2:], 2):
        bins = ((length * cell // side, -(-length * (cell + 1) // side)) for cell in range(side))
        means = [maps.narrow(axis, start, stop - start).mean(axis) for start, stop in bins]
        maps = torch.stack(means, axis)
    return maps


def _average_channels_last(_: nn.Module, maps: Tensor) -> Tensor:
    return maps.mean(dim=(1, 2))


def _keep_only(module: nn.Module, kept: list[str], prefix: str = "") -> None:
    for name, child in module.named_children():
        path = f"{prefix}{name}."
        if not any(step.startswith(path) for step in kept):
            setattr(module, name, nn.Identity())
        elif path not in kept:
            _keep_only(child, kept, path)

"""The one shape that every pretrained network is put into."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from texture_lightning.errors import InputError
from texture_lightning.networks.folding import fold_batch_norms

TileShape = tuple[int, int]


@dataclass(frozen=True)
class Layout:
    """How a network wants its input and lays out its activations.

    Args:
        mean: Channel means of its training images, on a scale of 0 to 1.
        std: Their deviations.
        size: The (height, width) it is fed.
        resize: Whether tiles are resized to that, rather than padded by reflection.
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


class Backbone(nn.Module):
    """An ordered list of blocks, of which some are taps, and a tail that gives the last layer.

    Freeze depth counts blocks, and pooling reads taps. The last block is always a tap.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self, blocks: Sequence[nn.Module], taps: Sequence[int], tail: nn.Module, layout: Layout
    ) -> None:
        super().__init__()
        self.blocks, self.taps, self.tail = nn.ModuleList(blocks), list(taps), tail
        self.layout = layout
        self.register_buffer("mean", 255 * torch.tensor(layout.mean).view(1, -1, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(layout.std).view(1, -1, 1, 1))
        self.tap_shapes, self.last_width = self._measure()
        if any(isinstance(layer, nn.BatchNorm2d) for layer in self.modules()):
            ramp = torch.linspace(0, 255, layout.size[0] * layout.size[1]).view(1, *layout.size, 1)
            whole = nn.Sequential(*blocks, tail)
            fold_batch_norms(self, lambda: whole(self.normalise(ramp)))

    def normalise(self, tiles: Tensor) -> Tensor:
        """Turn (n, height, width, 1 or 3) grey levels from 0 to 255 into the network's input."""
        images = (tiles.permute(0, 3, 1, 2).float() - self.mean) / self.std
        height, width = self.layout.size
        if self.layout.resize:
            images = F.interpolate(images, (height, width), mode="bilinear")
        elif images.shape[2:] != (height, width):
            missing = 0, width - images.shape[3], 0, height - images.shape[2]
            images = F.pad(images, missing, mode="reflect")
        return images.contiguous(memory_format=torch.channels_last)

    def as_map(self, activation: Tensor) -> Tensor:
        """View a block's output as (n, channels, height, width)."""
        if self.layout.grid is not None:
            activation = activation[:, self.layout.prefix_tokens :].unflatten(1, self.layout.grid)
        elif not self.layout.channels_last:
            return activation
        return activation.permute(0, 3, 1, 2)

    @torch.no_grad()
    def _measure(self) -> tuple[list[tuple[int, ...]], int]:
        self.eval()
        activation = self.normalise(torch.zeros(1, *self.layout.size, 1))
        shapes = []
        try:
            for index, block in enumerate(self.blocks):
                activation = block(activation)
                if index in self.taps:
                    shapes.append(tuple(self.as_map(activation).shape[1:]))
            return shapes, self.tail(activation).shape[1]
        except RuntimeError as error:
            height, width = self.layout.size
            raise InputError(
                f"The backbone can't take {width}x{height} tiles ({error}). "
                "Raise --data.tile_size, or choose another backbone."
            ) from error

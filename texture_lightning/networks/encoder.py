"""Tiles to features: a backbone, frozen to some depth, and its pooling."""

from typing import Literal, Self

import torch
from torch import Tensor, nn

from texture_lightning.errors import InputError
from texture_lightning.hardware import autocast
from texture_lightning.networks.backbone import Backbone
from texture_lightning.networks.graph import count_uses
from texture_lightning.networks.pooling import POOLINGS

Freeze = Literal["all", "partial", "none"] | int

# The first paper's cut for each of its networks comes to the last two blocks.
_PARTIAL_BLOCKS = 2


class Encoder(nn.Module):
    """Runs in two parts, so that the frozen `prefix` of a tile need be computed only once.

    Attributes:
        depth: How many blocks the pooling needs.
        n_frozen: How many leading blocks don't train.
        fixed_statistics: Whether BatchNorm keeps its statistics in the blocks that do train.
    """

    def __init__(self, backbone: Backbone, pooling: str, freeze: Freeze = "all") -> None:
        super().__init__()
        if pooling not in POOLINGS:
            raise InputError(f"Unknown pooling {pooling!r}. Use one of {', '.join(POOLINGS)}.")
        self.backbone, self.pooling = backbone, POOLINGS[pooling](backbone)
        n_blocks = len(backbone.blocks)
        self.depth = max(self.pooling.taps, default=n_blocks - 1) + 1
        self.n_frozen = _frozen_blocks(freeze, n_blocks, self.depth)
        self.fixed_statistics = False
        self.eval()
        backbone.requires_grad_(False)
        if self.n_frozen < self.depth:
            self._unfreeze()

    @property
    def learns(self) -> bool:
        """Whether anything here is trained."""
        return self.n_frozen < self.depth or self.pooling.learns

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self.backbone.layers(self.backbone.blocks[: self.n_frozen]).values():
            layer.eval()
        if self.n_frozen == self.depth or self.fixed_statistics:
            self.backbone.eval()
        return self

    def forward(self, tiles: Tensor) -> Tensor:
        return self.suffix(self.prefix(tiles))

    def prefix(self, tiles: Tensor) -> list[Tensor]:
        """Return the frozen taps' summaries, and the activation that the next block takes."""
        return self._run([self.backbone.normalise(tiles)], 0, self.n_frozen)

    def suffix(self, state: list[Tensor]) -> Tensor:
        """Run the trainable blocks on the output of `prefix`; return (n, width) features."""
        return self._pool(self._run(state, self.n_frozen, self.depth))

    def with_last_layer(self, tiles: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features and, from the same pass, the backbone's last layer."""
        state = self._run([self.backbone.normalise(tiles)], 0, len(self.backbone.blocks))
        return self._pool(state), self._last_layer(state[-1])

    def with_activations(self, tiles: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the features, and every block's output on the way to them."""
        state, activations = [self.backbone.normalise(tiles)], []
        for index in range(self.depth):
            state = self._run(state, index, index + 1)
            activations.append(state[-1])
        return self._pool(state), activations

    def _run(self, state: list[Tensor], start: int, stop: int) -> list[Tensor]:
        *summaries, activation = state
        for index in range(start, stop):
            activation = self.backbone.run(self.backbone.blocks[index], activation)
            if index in self.pooling.taps:
                with autocast(activation.device, "32-true"):
                    summaries.append(self.pooling.summarise(self.backbone.as_map(activation)))
        return [*summaries, activation]

    def _pool(self, state: list[Tensor]) -> Tensor:
        *summaries, activation = state
        if not self.pooling.taps:
            return self._last_layer(activation)
        with autocast(activation.device, "32-true"):
            return self.pooling(summaries)

    def _last_layer(self, activation: Tensor) -> Tensor:
        return self.backbone.run(self.backbone.cut.tail, activation).float()

    @torch.inference_mode(False)
    @torch.enable_grad()
    def _unfreeze(self) -> None:
        """Train just what `suffix` reaches, since DDP refuses parameters that get no gradient."""
        state = self.prefix(self.backbone.blank_tile())
        self.backbone.requires_grad_(True)
        reached = {id(getattr(node, "variable", None)) for node in count_uses([self.suffix(state)])}
        for parameter in self.backbone.parameters():
            parameter.requires_grad_(id(parameter) in reached)


def _frozen_blocks(freeze: Freeze, n_blocks: int, depth: int) -> int:
    if freeze == "partial" and n_blocks == 1:
        raise InputError("This backbone can't be cut into blocks. Use --model.freeze all or none.")
    if isinstance(freeze, str):
        return {"all": depth, "partial": max(depth - _PARTIAL_BLOCKS, 0), "none": 0}[freeze]
    if not 0 <= freeze <= n_blocks:
        raise InputError(
            f"--model.freeze is {freeze}, but the backbone has {n_blocks} blocks. "
            f"Use 0 to {n_blocks}, all, partial or none."
        )
    return min(freeze, depth)

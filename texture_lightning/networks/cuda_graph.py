"""Replaying a training step's kernels from a CUDA graph, in place of launching each one."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from texture_lightning.hardware import autocast


class GraphedStep:
    """Runs `forward`, and later its gradient, as one graph each.

    The first call is captured. Inputs of other shapes, as in an epoch's last batch, run as usual.
    The gradients are overwritten by each step, so they can't be accumulated over several.

    Args:
        forward: From tensors that need no gradient to one that does. It mustn't use the host.
        owner: The module that holds all the parameters and buffers that it uses.
        precision: What it computes in.
    """

    def __init__(self, forward: Callable[..., Tensor], owner: nn.Module, precision: str) -> None:
        self._forward, self._captured = forward, _Captured(forward, owner, precision)
        self._shapes: list[torch.Size] = []

    def __call__(self, *inputs: Tensor) -> Tensor:
        shapes = [tensor.shape for tensor in inputs]
        if not self._shapes:
            self._capture(inputs)
            self._shapes = shapes
        if shapes != self._shapes:
            return self._forward(*inputs)
        return self._captured(*inputs).clone()  # the next replay writes to the same memory

    def _capture(self, inputs: tuple[Tensor, ...]) -> None:
        # The trial passes must leave no trace in BatchNorm's statistics or in the random numbers.
        device, buffers = inputs[0].device, list(self._captured.buffers())
        before = [buffer.clone() for buffer in buffers]
        with (
            torch.random.fork_rng([device] if device.type == "cuda" else []),
            torch.autocast(device.type, enabled=False, cache_enabled=False),
        ):
            samples = tuple(tensor.clone() for tensor in inputs)
            torch.cuda.make_graphed_callables(self._captured, samples, allow_unused_input=True)
        for buffer, value in zip(buffers, before, strict=True):
            buffer.copy_(value)


class _Captured(nn.Module):
    """The module whose `forward` torch replaces with the replay."""

    def __init__(self, forward: Callable[..., Tensor], owner: nn.Module, precision: str) -> None:
        super().__init__()
        self.function, self.owner, self.precision = forward, owner, precision

    def forward(self, *inputs: Tensor) -> Any:
        with autocast(inputs[0].device, self.precision):
            return self.function(*inputs)

"""Learned arrays whose sizes aren't known before fitting, in a state dict."""

from typing import Any

import numpy as np
import torch
from torch import nn


class Arrays(nn.Module):
    """Holds NumPy arrays and plain values in `values`, and saves the arrays as tensors."""

    def __init__(self) -> None:
        super().__init__()
        self.values: dict[str, Any] = {}

    def get_extra_state(self) -> dict[str, Any]:
        return {
            name: torch.tensor(np.array(value)) if is_array(value) else value
            for name, value in self.values.items()
        }

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.values = {
            name: value.cpu().numpy() if isinstance(value, torch.Tensor) else value
            for name, value in state.items()
        }


def is_array(value: object) -> bool:
    """Tell whether a value is an array of numbers, or one of NumPy's scalars."""
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "buifc"

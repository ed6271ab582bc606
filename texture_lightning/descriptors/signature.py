"""The randomized neural network signature."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch

from texture_lightning.descriptors.parallel import parallel_sum, spans
from texture_lightning.descriptors.rings import WINDOWS, aligned_rings
from texture_lightning.descriptors.settings import check_choices, check_wholes
from texture_lightning.descriptors.tiles import strips
from texture_lightning.descriptors.torch_base import TorchDescriptor

_PENALTY = 0.001
_STRIP_PIXELS = 2**16
_PIXELS_IN_CACHE = 4096
# Single precision loses about as many digits as the condition number has.
_WORST_SINGLE_CONDITION = 1e6


class RandomizedSignature(TorchDescriptor):
    """The output weights of a small random network that predicts each pixel from a ring around it.

    X holds each interior pixel's ring, turned to a standard position, standardised over the tile
    and led by a row of -1. With the fixed `hidden_weights` W, Z is logistic(W X) led by a row
    of -1. For the pixels' grey levels d, the features are d Z' (Z Z' + 0.001 I)^-1, ordered by
    hidden size and then by window. A quarter turn of the tile changes nothing.

    Sá Junior, Backes and Bruno (2018), Randomized neural network based signature for
    classification of titanium alloy microstructures.

    Args:
        hidden: The numbers of hidden neurons. Q neurons give Q + 1 features a window.
        windows: Any of 3, 5 and 7: the sides of the squares that hold the rings.
        device: The torch device that runs the networks.

    Example:
        >>> tiles = np.random.default_rng(0).integers(0, 256, (2, 16, 16), np.uint8)
        >>> RandomizedSignature(hidden=[19]).transform(tiles).shape
        (2, 60)
    """

    def __init__(
        self,
        hidden: Sequence[int] = (19, 39),
        windows: Sequence[int] = (3, 5, 7),
        device: str = "cpu",
    ) -> None:
        self.hidden = hidden
        self.windows = windows
        self.device = device

    def _check_settings(self) -> None:
        check_wholes("RandomizedSignature hidden", self.hidden, 1, 1024)
        check_choices("RandomizedSignature windows", self.windows, WINDOWS)

    def _minimum_size(self) -> int:
        return int(max(self.windows)) + 1

    def _feature_names(self) -> list[str]:
        return [
            f"signature_q{neurons}_k{window}_{index}"
            for neurons in self.hidden
            for window in self.windows
            for index in range(neurons + 1)
        ]

    def _describe(self, stack: np.ndarray) -> np.ndarray:
        rows = []
        for tile in stack:
            by_window = [self._output_weights(tile, int(window)) for window in self.windows]
            rows.append(np.concatenate([np.concatenate(f) for f in zip(*by_window, strict=True)]))
        return np.array(rows)

    def _output_weights(self, tile: np.ndarray, window: int) -> list[np.ndarray]:
        """Return the features of one window, for each hidden size."""
        bands = strips(tile[None], window - 1, _STRIP_PIXELS)
        # A small tile's rings are found once. A large one's wouldn't fit, and are found again.
        rings = lru_cache(maxsize=4)(lambda band: aligned_rings(bands[band][0], window))
        count, total, squares = parallel_sum(lambda band: rings(band)[1], range(len(bands)))
        mean = total / count
        deviation = np.sqrt(np.maximum(squares - total * mean, 0) / (count - 1))
        gain = np.divide(1, deviation, out=np.zeros_like(mean), where=deviation > 0)

        def solve(neurons: int) -> np.ndarray:
            weights = hidden_weights(neurons, len(mean) - 1)
            # Scaling the weights standardises the inputs for free; the target gets weight 0.
            layer = np.column_stack([weights[:, 1:] * gain[:-1], np.zeros(neurons), -weights[:, 0]])
            for dtype in (np.float32, np.float64):
                gram = parallel_sum(
                    lambda band, dtype=dtype: self._gram(rings(band)[0], mean, layer, dtype),
                    range(len(bands)),
                )
                extremes = np.linalg.eigvalsh(gram[:-1, :-1])[[0, -1]]
                if extremes[0] * _WORST_SINGLE_CONDITION > extremes[1]:
                    break
            # From the centred rows [1, Z - 1/2, d - mean] back to [-1, Z, d].
            restore = np.eye(neurons + 2)
            restore[:, 0] = [-1, *[0.5] * neurons, mean[-1]]
            gram = restore @ gram @ restore.T
            return np.linalg.solve(gram[:-1, :-1] + _PENALTY * np.eye(neurons + 1), gram[-1, :-1])

        return [solve(int(neurons)) for neurons in self.hidden]

    def _gram(
        self, rings: np.ndarray, mean: np.ndarray, layer: np.ndarray, dtype: type
    ) -> np.ndarray:
        """Return the products of the rows [1, Z - 1/2, d - mean], summed over pixels."""
        neurons, pixels = len(layer), rings.shape[1]
        inputs = np.ones((len(rings) + 1, pixels), dtype)
        np.subtract(rings, mean.astype(dtype)[:, None], out=inputs[:-1])
        x, w = self._tensor(inputs), self._tensor(layer.astype(dtype))
        gram = x.new_zeros((neurons + 2, neurons + 2), dtype=torch.float64)
        for span in spans(pixels, _PIXELS_IN_CACHE):
            rows = x.new_empty((neurons + 2, span.stop - span.start))
            rows[0], rows[-1] = 1, x[-2, span]
            torch.mm(w, x[:, span], out=rows[1:-1]).sigmoid_().sub_(0.5)
            gram += rows @ rows.T
        return gram.cpu().numpy()


@lru_cache(maxsize=64)
def hidden_weights(neurons: int, inputs: int) -> np.ndarray:
    """Return the standardised (neurons, 1 + inputs) weights from the paper's congruential rule."""
    size = neurons * (inputs + 1)
    values = [size + 1]
    for _ in range(size - 1):
        values.append(((size + 2) * values[-1] + size + 3) % size**2)
    weights = ((values - np.mean(values)) / np.std(values, ddof=1)).reshape(neurons, inputs + 1)
    weights.flags.writeable = False
    return weights

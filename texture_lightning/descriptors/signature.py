"""The randomized neural network signature."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from texture_lightning.descriptors.hidden_layer import double_gram, single_gram
from texture_lightning.descriptors.rings import WINDOWS, aligned_rings
from texture_lightning.descriptors.settings import check_choices, check_wholes
from texture_lightning.descriptors.tiles import strips
from texture_lightning.descriptors.torch_base import TorchDescriptor, to_tensor
from texture_lightning.parallel import parallel_sum

_PENALTY = 0.001
_MAX_PIXELS_KEPT = 2**24
# Beyond this, as on nearly flat tiles, single precision would leave fewer than four digits.
_MAX_ERROR_GAIN = 1e5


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

    _batch_pixels = 2**17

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
        by_window = [self._output_weights(stack, int(window)) for window in self.windows]
        return np.hstack([np.hstack(by_size) for by_size in zip(*by_window, strict=True)])

    def _output_weights(self, stack: np.ndarray, window: int) -> list[np.ndarray]:
        """Return the features of one window, as (tiles, neurons + 1) for each hidden size."""
        bands = strips(stack, window - 1, self._batch_pixels)
        # A huge tile's rings wouldn't fit in memory, so they are found again for each use.
        kept = lru_cache(maxsize=len(bands) if stack.size <= _MAX_PIXELS_KEPT else 0)
        rings = kept(lambda band: aligned_rings(bands[band], window))
        count, total, squares = parallel_sum(lambda band: rings(band)[1], range(len(bands)))
        means = total / count
        deviations = np.sqrt(np.maximum(squares - total * means, 0) / (count - 1))[:, :-1]
        # Scaling the weights standardises the inputs for free, and the bias's input is -1.
        gains = np.insert(1 / np.where(deviations > 0, deviations, np.inf), 0, -1, axis=1)

        def solve(neurons: int) -> np.ndarray:
            weights = hidden_weights(neurons, gains.shape[1] - 1) * gains[:, None]
            features, needs_double = np.empty((len(stack), neurons + 1)), np.ones(len(stack), bool)

            def single(band: int) -> np.ndarray:
                return single_gram(rings(band)[0], means, weights)

            def double(band: int) -> np.ndarray:
                arrays = (rings(band)[0], means, weights)
                return double_gram(
                    *(to_tensor(array[needs_double], self.device) for array in arrays)
                )

            if self._is_on_cpu():
                features, error_gain = _ridge(parallel_sum(single, range(len(bands))), means[:, -1])
                needs_double = error_gain > _MAX_ERROR_GAIN
            if needs_double.any():
                gram = parallel_sum(double, range(len(bands)))
                features[needs_double], _ = _ridge(gram, means[needs_double, -1])
            return features

        return [solve(int(neurons)) for neurons in self.hidden]


def _ridge(gram: np.ndarray, mean_target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each tile's output weights, and by how much they magnify the rounding of `gram`."""
    size = gram.shape[1] - 1
    # From the centred rows [1, Z - 1/2, d - mean] back to [-1, Z, d].
    restore = np.tile(np.eye(size + 1), (len(gram), 1, 1))
    restore[:, 0, 0], restore[:, 1:, 0], restore[:, -1, 0] = -1, 0.5, mean_target
    gram = restore @ gram @ restore.mT
    inverse = np.linalg.inv(gram[:, :-1, :-1] + _PENALTY * np.eye(size))
    features = (inverse @ gram[:, :-1, -1:])[..., 0]
    return features, gram[:, 0, 0] * np.linalg.norm(inverse, axis=(1, 2))


@lru_cache(maxsize=64)
def hidden_weights(neurons: int, inputs: int) -> np.ndarray:
    """Return the standardised (neurons, 1 + inputs) weights from the paper's congruential rule."""
    size = neurons * (inputs + 1)
    values = [size + 1]
    for _ in range(size - 1):
        values.append(((size + 2) * values[-1] + size + 3) % size**2)
    weights = np.reshape(values, (neurons, inputs + 1))
    weights = (weights - weights.mean()) / weights.std(ddof=1)
    weights.flags.writeable = False
    return weights

"""Histograms of textons, learned from the responses of Schmid's filters."""

import warnings
from collections.abc import Iterator
from functools import cache
from typing import Any, Self

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from threadpoolctl import threadpool_limits

from texture_lightning.data.cache import content_key
from texture_lightning.descriptors.compiling import kernel
from texture_lightning.descriptors.fourier import FilterBank, blocks, convolve
from texture_lightning.descriptors.grey import mean_and_deviation
from texture_lightning.descriptors.settings import check_number, check_whole
from texture_lightning.descriptors.tiles import Tiles, as_bytes
from texture_lightning.descriptors.torch_base import TorchDescriptor, to_tensor
from texture_lightning.errors import InputError
from texture_lightning.parallel import parallel_sum

_SIGMA_TAU = [(2, 1), (4, 1), (4, 2), (6, 1), (6, 2), (6, 3), (8, 1), (8, 2), (8, 3)]
_SIGMA_TAU += [(10, 1), (10, 2), (10, 3), (10, 4)]
_FILTERS = len(_SIGMA_TAU)
_RADIUS = 24
_WEBER_CONSTANT = 0.03
_MIN_SQUARE = 1e-24  # not 0, which has no gain
_NOMINAL_DEVIATION = 64  # grey levels; the unit of tiles that aren't standardised

# The dictionary is learned from this many pixels of this many random crops, whatever the data.
_SAMPLED_PIXELS = 16384
_SAMPLED_CROPS = 128
_CROP_SIDE = 96


class Textons(TorchDescriptor):
    """The share of a tile's pixels nearest to each of a learned set of filter responses.

    The tile is convolved with the 13 `schmid_filters`, keeping the valid part. `fit` finds the
    textons by k-means on a sample of the pixels' response vectors, and stores them in `textons_`.

    Schmid (2001), Constructing models for content-based image retrieval. Varma and Zisserman
    (2005), A statistical approach to texture classification from single images.

    Args:
        textons: The size of the dictionary.
        random_state: The seed of the sample and of k-means.
        device: The torch device that filters.
        standardize: Give each tile a deviation of 1 first. Otherwise its contrast counts.
        scale_responses: Multiply a response vector of length L by ln(1 + L / 0.03) / L, which
            brings weak and strong edges closer together.
        frequency: A factor on the filters' frequency. At 2, tau counts whole cycles in a sigma.

    Example:
        >>> tiles = np.random.default_rng(0).integers(0, 256, (3, 64, 64), np.uint8)
        >>> Textons(textons=5).fit_transform(tiles).sum(axis=1)
        array([1., 1., 1.])
    """

    learns = True

    def __init__(
        self,
        textons: int = 20,
        random_state: int = 0,
        device: str = "cpu",
        standardize: bool = True,
        scale_responses: bool = True,
        frequency: float = 1.0,
    ) -> None:
        self.textons = textons
        self.random_state = random_state
        self.device = device
        self.standardize = standardize
        self.scale_responses = scale_responses
        self.frequency = frequency

    def fit(self, tiles: Tiles, y: Any = None) -> Self:
        """Learn the dictionary from a sample of the tiles' pixels."""
        stacks = self._checked_stacks(tiles)
        if not stacks:
            raise InputError("Textons got no tiles to learn from. Give it at least one.")
        with self.session():
            sample = self._sample_responses([tile for stack in stacks for tile in stack])
        # Threads would add up the centres in an order of their own.
        with threadpool_limits(1), warnings.catch_warnings():
            # Flat tiles give repeated textons, whose bins simply stay empty.
            warnings.simplefilter("ignore", ConvergenceWarning)
            means = KMeans(self.textons, n_init=1, max_iter=100, random_state=self.random_state)
            self.textons_ = means.fit(sample).cluster_centers_
        return self

    def transform(self, tiles: Tiles) -> np.ndarray:
        """Return an (n, textons) array for an (n, height, width) stack or a list of tiles."""
        if len(getattr(self, "textons_", ())) != self.textons:
            raise NotFittedError("Textons has no dictionary yet. Call fit on training tiles first.")
        return super().transform(tiles)

    def maps(self, tile: np.ndarray) -> np.ndarray:
        """Return a tile's (13, height - 48, width - 48) scaled responses. It needs no `fit`."""
        stack = as_bytes(self._checked_stacks([tile])[0])
        with self.session():
            return self._scaled(stack, *mean_and_deviation(stack)).reshape(
                _FILTERS, len(tile) - 2 * _RADIUS, -1
            )

    def pool(self, maps: np.ndarray) -> np.ndarray:
        """Return the features of the tile whose `maps` these are, without filtering it again."""
        responses = maps.reshape(1, _FILTERS, -1)
        counts = _count_nearest(responses, np.ones_like(responses[:, 0]), self.textons_)[0]
        return counts / counts.sum()

    def _check_settings(self) -> None:
        check_whole("Textons textons", self.textons, 2, 4096)
        check_whole("Textons random_state", self.random_state, 0, 2**32 - 1)
        check_number("Textons frequency", self.frequency, 0.1, 2)

    def _minimum_size(self) -> int:
        return 2 * _RADIUS + 1

    def _feature_names(self) -> list[str]:
        # Columns of different dictionaries don't correspond, so they mustn't share names.
        tag = f"_{content_key(self.textons_)[:6]}" if hasattr(self, "textons_") else ""
        return [f"textons{tag}_{index}" for index in range(self.textons)]

    def _describe(self, stack: np.ndarray) -> np.ndarray:
        moments = mean_and_deviation(stack)

        def count(block: np.ndarray) -> np.ndarray:
            if self._is_on_cpu():
                return _count_nearest(*self._responses(block, *moments), self.textons_)
            return self._count_on_device(block, *moments).cpu().numpy()

        counts = parallel_sum(count, blocks(stack, _RADIUS))
        return counts / counts.sum(axis=1, keepdims=True)

    def _sample_responses(self, tiles: list[np.ndarray]) -> np.ndarray:
        """Return (pixels, filters) scaled responses, from crops spread evenly over the tiles."""
        random = np.random.default_rng(self.random_state)
        chosen = np.resize(random.permutation(len(tiles)), _SAMPLED_CROPS)
        samples = []
        for index, crops in zip(*np.unique(chosen, return_counts=True), strict=True):
            tile = as_bytes(tiles[index][None])
            moments = mean_and_deviation(tile)
            for _ in range(crops):
                top, left = random.integers(
                    np.maximum(np.array(tile.shape[1:]) - _CROP_SIDE, 0) + 1
                )
                crop = tile[:, top : top + _CROP_SIDE, left : left + _CROP_SIDE]
                scaled = self._scaled(crop, *moments)
                pixels = random.integers(scaled.shape[1], size=_SAMPLED_PIXELS // _SAMPLED_CROPS)
                samples.append(scaled[:, pixels].T)
        return np.concatenate(samples)

    def _scaled(self, tile: np.ndarray, mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
        responses, gains = self._responses(tile, mean, deviation)
        return responses[0, :_FILTERS] * gains

    def _responses(
        self, block: np.ndarray, mean: np.ndarray, deviation: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a block's (tiles, filters, valid pixels) responses, and each pixel's gain."""
        tiles, height, width = block.shape
        pixels = (height - 2 * _RADIUS) * (width - 2 * _RADIUS)
        responses = np.empty((tiles, _FILTERS + 1, pixels), np.float32)
        squares = np.full((tiles, pixels), _MIN_SQUARE, np.float32)
        for pair, response in enumerate(self._filter(block, mean, deviation)):
            _unpair(response.cpu().numpy(), 2 * pair, responses, squares)
        return responses, self._gains(np.sqrt(squares, out=squares), np)

    def _count_on_device(
        self, block: np.ndarray, mean: np.ndarray, deviation: np.ndarray
    ) -> torch.Tensor:
        """Return `_count_nearest` of a block without its responses leaving their device."""
        pairs = [torch.view_as_real(pair) for pair in self._filter(block, mean, deviation)]
        responses = torch.cat(pairs, dim=3).flatten(1, 2)[..., :_FILTERS]
        lengths = (responses.square().sum(2, keepdim=True) + _MIN_SQUARE).sqrt()
        textons = to_tensor(self.textons_.astype(np.float32), self.device)
        scores = (responses * self._gains(lengths, torch)) @ textons.T - textons.square().sum(1) / 2
        nearest = scores.argmax(dim=2)
        counts = nearest.new_zeros(len(block), self.textons)
        return counts.scatter_add_(1, nearest, torch.ones_like(nearest))

    def _filter(
        self, block: np.ndarray, mean: np.ndarray, deviation: np.ndarray
    ) -> Iterator[torch.Tensor]:
        """Yield a block's responses to each pair of filters, as one complex response."""
        unit = np.where((deviation > 0) & self.standardize, deviation, _NOMINAL_DEVIATION)
        standard = block - mean.astype(np.float32)[:, None, None]
        standard /= unit.astype(np.float32)[:, None, None]
        return convolve(to_tensor(standard, self.device), _paired_filters(self.frequency))

    def _gains(self, lengths: Any, library: Any) -> Any:
        """Return the factors of responses of these lengths, with NumPy or torch as the library."""
        if not self.scale_responses:
            return library.ones_like(lengths)
        return library.log1p(lengths / _WEBER_CONSTANT) / lengths


def schmid_filters(frequency: float = 1.0) -> np.ndarray:
    """Return the 13 49x49 filters cos(frequency pi tau r / sigma) exp(-r^2 / (2 sigma^2)).

    Each has zero mean and unit L1 norm.
    """
    r = np.hypot(*np.mgrid[-_RADIUS : _RADIUS + 1, -_RADIUS : _RADIUS + 1])
    sigma, tau = np.array(_SIGMA_TAU).T[..., None, None]
    filters = np.cos(frequency * np.pi * tau * r / sigma) * np.exp(-(r**2) / (2 * sigma**2))
    filters -= filters.mean(axis=(1, 2), keepdims=True)
    return filters / np.abs(filters).sum(axis=(1, 2), keepdims=True)


@cache
def _paired_filters(frequency: float) -> FilterBank:
    """Two real filters make one complex filter, which halves the inverse transforms."""
    filters = np.pad(schmid_filters(frequency), [(0, 1), (0, 0), (0, 0)])
    return FilterBank(filters[::2] + 1j * filters[1::2])


@kernel
def _unpair(pair: np.ndarray, first: int, responses: np.ndarray, squares: np.ndarray) -> None:
    """Store a complex response as two real ones, and add to each pixel's squared length."""
    tiles, height, width = pair.shape
    for index in range(tiles):
        for y in range(height):
            row, square = np.ascontiguousarray(pair[index, y]), squares[index, y * width :]
            real = responses[index, first, y * width :]
            imaginary = responses[index, first + 1, y * width :]
            for x in range(width):
                a, b = row[x].real, row[x].imag
                real[x], imaginary[x] = a, b
                square[x] += a * a + b * b


@kernel
def _count_nearest(responses: np.ndarray, gains: np.ndarray, textons: np.ndarray) -> np.ndarray:
    """Count the pixels nearest to each texton c, which is the one with the most x.c - c.c / 2."""
    tiles, _, pixels = responses.shape
    counts = np.zeros((tiles, len(textons)), np.int64)
    step = 512
    scaled = np.zeros((_FILTERS, step), np.float32)
    best, nearest = np.empty(step, np.float32), np.zeros(step, np.uint32)
    for index in range(tiles):
        for start in range(0, pixels, step):
            gain = gains[index, start : start + step]
            for f in range(_FILTERS):
                response = responses[index, f, start:]
                for x in range(len(gain)):
                    scaled[f, x] = response[x] * gain[x]
            best[:] = -np.inf
            for k in range(len(textons)):
                offset = np.float32(0)
                for f in range(_FILTERS):
                    offset -= np.float32(0.5) * textons[k, f] * textons[k, f]
                for x in range(step):
                    score = offset
                    for f in range(_FILTERS):
                        score += textons[k, f] * scaled[f, x]
                    is_nearer = score > best[x]
                    nearest[x] = np.uint32(k) if is_nearer else nearest[x]
                    best[x] = score if is_nearer else best[x]
            for x in range(len(gain)):
                counts[index, nearest[x]] += 1
    return counts

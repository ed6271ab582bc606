"""Energy and entropy of the detail bands of a wavelet decomposition."""

import numpy as np
import pywt

from texture_lightning.descriptors.base import Descriptor
from texture_lightning.descriptors.settings import check_whole
from texture_lightning.errors import InputError
from texture_lightning.parallel import parallel_sum, spans

_BANDS = ("horizontal", "vertical", "diagonal")
_STRIP_PIXELS = 2**18
# A band with less energy holds only rounding error, whose entropy would mean nothing.
_MIN_ENERGY = 1e-16


class Wavelet(Descriptor):
    """The energy and entropy of each detail band of a discrete wavelet transform.

    For a band's coefficients c, energy is the mean of c^2 and entropy is -sum p log2 p with
    p = c^2 / sum c^2. An empty band has entropy 0. The border is symmetric; level 1 is finest.

    Daubechies (1992), Ten lectures on wavelets.

    Args:
        wavelet: The name of a discrete wavelet in PyWavelets.
        levels: The depth of the decomposition.

    Example:
        >>> stripes = np.tile(np.array([0, 2], np.uint8), (4, 2))
        >>> Wavelet("haar", levels=1).transform([stripes]).round(9)
        array([[0., 0., 4., 2., 0., 0.]])
    """

    def __init__(self, wavelet: str = "db4", levels: int = 3) -> None:
        self.wavelet = wavelet
        self.levels = levels

    def _check_settings(self) -> None:
        check_whole("Wavelet levels", self.levels, 1, 12)
        if self.wavelet not in pywt.wavelist(kind="discrete"):
            raise InputError(
                f"Unknown wavelet {self.wavelet!r}. Use a discrete one such as haar, db4 or sym8."
            )

    def _minimum_size(self) -> int:
        return 2**self.levels

    def _feature_names(self) -> list[str]:
        return [
            f"wavelet_l{level + 1}_{band}_{statistic}"
            for level in range(self.levels)
            for band in _BANDS
            for statistic in ("energy", "entropy")
        ]

    def _describe(self, stack: np.ndarray) -> np.ndarray:
        _, height, width = stack.shape
        # Strips start at multiples of the coarsest step, and a coefficient only looks upwards.
        step = 2**self.levels
        reach = pywt.Wavelet(self.wavelet).dec_len - 2
        units = spans(-(-height // step), max(8 * reach, _STRIP_PIXELS // (width * step)))

        def sums(unit: slice) -> np.ndarray:
            lead = min(unit.start, reach)
            strip = stack[:, (unit.start - lead) * step : unit.stop * step]
            return self._band_sums(strip, lead * step, is_last=unit.stop * step >= height)

        count, power, power_log_power = parallel_sum(sums, units)
        energy = power / count
        has_signal = energy > _MIN_ENERGY
        power = np.where(has_signal, power, 1)
        features = np.array([energy, np.log2(power) - power_log_power / power]) * has_signal
        return features.transpose(2, 1, 0).reshape(len(stack), -1)

    def _band_sums(self, strip: np.ndarray, lead: int, is_last: bool) -> np.ndarray:
        """Return the sums of 1, c^2 and c^2 log2 c^2 below row `lead`, as (3, bands, tiles)."""
        approximation, sums = strip.astype(np.float64), []
        for level in range(1, self.levels + 1):
            approximation, details = pywt.dwt2(approximation, self.wavelet, "symmetric")
            rows = slice(lead >> level, None if is_last else strip.shape[1] >> level)
            for band in details:
                power = np.square(band[:, rows]).reshape(len(strip), -1)
                logs = np.log2(power + np.finfo(np.float64).tiny)
                count = np.full(len(power), power.shape[1])
                sums.append([count, power.sum(axis=1), np.einsum("tc,tc->t", power, logs)])
        return np.array(sums).swapaxes(0, 1)

"""The base of descriptors whose heavy work runs in torch, on a CPU or a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from texture_lightning.descriptors.base import Descriptor
from texture_lightning.descriptors.tiles import Tiles
from texture_lightning.errors import InputError


class TorchDescriptor(Descriptor):
    """A descriptor with a `device` setting."""

    device: str

    def transform(self, tiles: Tiles) -> np.ndarray:
        """Return an (n, features) array for an (n, height, width) stack or a list of tiles."""
        with self.session():
            return super().transform(tiles)

    @contextmanager
    def session(self) -> Iterator[None]:
        """Check the device, and keep each torch operation on one thread and in full precision.

        The operations are small, so whole tiles side by side scale better than split operations.
        """
        try:
            torch.zeros(1, dtype=torch.float64, device=self.device).cpu()
        except (RuntimeError, AssertionError, TypeError, ImportError) as error:
            raise InputError(
                f"Can't use device {self.device!r} here. Use 'cpu' or a CUDA GPU."
            ) from error
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with torch.autocast(torch.device(self.device).type, enabled=False):
                yield
        finally:
            torch.set_num_threads(threads)

    def _is_on_cpu(self) -> bool:
        return torch.device(self.device).type == "cpu"


def to_tensor(array: np.ndarray, device: str) -> torch.Tensor:
    """Hand an array to torch, from any thread."""
    torch.get_num_threads()  # a new thread adopts torch's limit here; an FFT alone would ignore it
    return torch.from_numpy(array).to(device)

"""Gaussian derivative features, which give a pixel network the detail that backbones lose."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_SIGMAS = 0.7, 1.4, 2.8, 5.6, 11.2
_SURROUND_SIGMA = 24
_MIN_CONTRAST = 0.01  # of the grey range; keeps a blank area's noise from being magnified


class FilterBank(nn.Module):
    """Brightness, gradient, Laplacian and ridge strength at five scales, for every pixel.

    They are taken of the image, and again of the image with its local brightness and contrast
    normalised. None depends on orientation.

    Attributes:
        widths: The channels of its two maps.
    """

    blurs: Tensor

    def __init__(self, window: int) -> None:
        super().__init__()
        self.widths = [3 + 4 * len(_SIGMAS), 1 + 4 * len(_SIGMAS)]
        # A product with a banded matrix is much faster than a one-channel convolution.
        places = torch.arange(window)
        sigmas = torch.tensor([*_SIGMAS, _SURROUND_SIGMA]).view(-1, 1, 1)
        distances = (places[:, None] - places).abs() / sigmas
        blurs = torch.exp(-(distances**2) / 2) * (distances <= 4)
        self.register_buffer("blurs", blurs / blurs.sum(2, keepdim=True), persistent=False)

    def forward(self, windows: Tensor) -> list[Tensor]:
        """Turn (n, window, window, 1 or 3) uint8 into two (n, width, window, window) maps."""
        # Differences of blurred values vanish in 16 bits.
        with torch.autocast(windows.device.type, enabled=False):
            colour = windows.permute(0, 3, 1, 2) / 255 - 0.5
            grey, surround = colour.mean(1, keepdim=True), self.blurs[-1]
            detail = grey - surround @ grey @ surround.T
            detail = detail * torch.rsqrt(surround @ detail**2 @ surround.T + _MIN_CONTRAST**2)
            return [
                torch.cat([colour.expand(-1, 3, -1, -1), *self._derivatives(grey)], dim=1),
                torch.cat([detail, *self._derivatives(detail)], dim=1),
            ]

    def _derivatives(self, grey: Tensor) -> list[Tensor]:
        smooth = self.blurs[:-1] @ grey @ self.blurs[:-1].mT
        up, down = smooth[..., :-2, 1:-1], smooth[..., 2:, 1:-1]
        across = smooth[..., 2:] - smooth[..., :-2]
        vertical, horizontal = up + down, smooth[..., 1:-1, :-2] + smooth[..., 1:-1, 2:]
        twist = (across[..., 2:, :] - across[..., :-2, :]) / 2
        gradient = ((down - up) ** 2 + across[..., 1:-1, :] ** 2).sqrt()
        laplacian = horizontal + vertical - 4 * smooth[..., 1:-1, 1:-1]
        ridge = ((horizontal - vertical) ** 2 + twist**2).sqrt()  # the Hessian's eigenvalue gap
        # Padding before the differences would make every slope a ridge at the window's edge.
        inner = gradient, laplacian, ridge
        return [smooth, *(F.pad(part, (1, 1, 1, 1), mode="replicate") for part in inner)]

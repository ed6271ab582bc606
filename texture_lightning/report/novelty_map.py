"""A micrograph with the places where it differs from known material drawn on it."""

import cv2
import numpy as np

from texture_lightning.report.rendering import shrink

_MAX_SIDE = 448
_FIRST_TINT, _MAX_OPACITY = 0.75, 0.45  # the tint starts at this share of the limit
_RED, _YELLOW = (30, 30, 230), (0, 230, 255)  # as OpenCV orders channels


def novelty_picture(image: np.ndarray, valid: np.ndarray, novelty: np.ndarray) -> bytes:
    """Return a JPEG, tinted red where the map `novelty` nears 1 and outlined where it is above."""
    small = np.atleast_3d(shrink(image, _MAX_SIDE))[..., ::-1]
    size = small.shape[1::-1]
    shown = cv2.resize(valid.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST)[..., None]
    level = cv2.resize(novelty.astype(np.float32), size, interpolation=cv2.INTER_CUBIC)
    level = level[..., None] * shown
    opacity = _MAX_OPACITY * ((level - _FIRST_TINT) / (1 - _FIRST_TINT)).clip(0, 1)
    picture = ((small * (1 - opacity) + opacity * _RED) * shown).astype(np.uint8)
    outlines = cv2.findContours((level > 1).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    cv2.drawContours(picture, outlines[0], -1, _YELLOW, 1, cv2.LINE_AA)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()

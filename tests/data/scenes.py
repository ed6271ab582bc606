"""Generated pictures for the tests of the reader and the overlap search."""

import cv2
import numpy as np


def texture(seed, height=240, width=320):
    """Return a random field with detail at several scales."""
    random = np.random.default_rng(seed)
    field = sum(
        sigma * cv2.GaussianBlur(random.standard_normal((height, width), np.float32), (0, 0), sigma)
        for sigma in (1, 2.5, 6)
    )
    return (128 + 40 * field / field.std()).clip(0, 255).astype(np.uint8)


def voronoi(seed, points=100, side=224, normal=False):
    """Return white cells with thin black edges."""
    random = np.random.default_rng(seed)
    sites = random.normal(0.5, 1 / 6, (points, 2)) if normal else random.random((points, 2))
    diagram = cv2.Subdiv2D((-side, -side, 3 * side, 3 * side))
    diagram.insert((side * sites).tolist())
    cells = [(16 * cell).astype(np.int32) for cell in diagram.getVoronoiFacetList([])[0]]
    return cv2.polylines(np.full((side, side), 255, np.uint8), cells, True, 0, 1, cv2.LINE_AA, 4)


def noisy(image, seed, sigma):
    noise = np.random.default_rng(seed).normal(0, sigma, image.shape)
    return (image + noise).clip(0, 255).astype(np.uint8)


def as_jpeg(image, quality):
    encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED)


def lettered_bar(width, rows=36, background=0, framed=False):
    """Return a data bar with a caption and a scale line."""
    ink = 255 if background < 140 else 0
    bar = np.full((rows, width), background, np.uint8)
    scale = min(rows / 80, width / 640)
    cv2.putText(bar, "SEI 15kV x2,000 970C 24h", (6, rows * 2 // 3), 0, scale, ink, 1, cv2.LINE_AA)
    bar[rows // 2 : rows // 2 + 2, width * 3 // 4 : width * 9 // 10] = ink
    if framed:
        bar[[0, -1]] = bar[:, [0, width * 2 // 3, -1]] = ink
    return bar


def with_scale_box(image, corner=0, level=255):
    """Return a copy with a box and a bar in it. Corners count from the bottom right."""
    marked = image.copy()
    view = marked[:: (-1) ** (corner // 2), :: (-1) ** corner]
    height, width = (side // 5 for side in image.shape[:2])
    view[-height:, -width:] = level
    view[-height // 2 : 2 - height // 2, 4 - width : -4] = 255 - level
    return marked


def outside_circle(shape, radius):
    rows, columns = np.indices(shape)
    return np.hypot(rows - shape[0] / 2, columns - shape[1] / 2) > radius

"""How every page is made: one file that works offline, and shows users' text as text."""

import base64
import hashlib
from datetime import date
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from texture_lightning.data.names import counted

_TEMPLATES = PackageLoader("texture_lightning.report")


def write_page(path: Path, template: str, script: str = "", **context: Any) -> None:
    """Render a page.

    Args:
        path: The file to write.
        template: A file under `templates/` that extends `base.html`.
        script: A JavaScript file there, the only code that the browser will run. Give it data in
            the template with `<script type="application/json">{{ data | tojson }}</script>`.
        **context: The template's variables, which are escaped.
    """
    environment = Environment(
        loader=_TEMPLATES,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["counted"] = counted
    code = _TEMPLATES.get_source(environment, script)[0] if script else ""
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    page = environment.get_template(template).render(
        context, script=code, script_hash=digest, today=date.today().isoformat()
    )
    path.write_text(page, encoding="utf-8", errors="replace")


def thumbnail(pixels: np.ndarray, side: int = 224, quality: int = 80) -> str:
    """Return a grey or RGB uint8 picture as a JPEG's data URI, at most `side` pixels either way."""
    step = max(max(pixels.shape[:2]) // (4 * side), 1)  # huge images are thinned first
    pixels = shrink(pixels[::step, ::step], side)
    ordered = pixels[..., ::-1] if pixels.ndim == 3 else pixels
    content = cv2.imencode(".jpg", ordered, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return data_uri(content.tobytes(), "image/jpeg")


def shrink(pixels: np.ndarray, side: int) -> np.ndarray:
    """Scale a picture down, if need be, to at most `side` pixels either way."""
    factor = min(1, side / max(pixels.shape[:2]))
    size = [max(1, round(length * factor)) for length in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def data_uri(content: bytes, media_type: str) -> str:
    """Return a URI that holds a file's content, for an `img` element's `src`."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"

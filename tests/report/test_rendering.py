import base64
import hashlib
import re

import cv2
import numpy as np
import pytest
from jinja2 import ChoiceLoader, DictLoader

from texture_lightning.report import rendering
from texture_lightning.report.rendering import thumbnail, write_page

OWN = {
    "own.html": '{% extends "base.html" %}{% block title %}{{ name }}{% endblock %}',
    "own.js": "if (1 < 2) document.title = '{{ 珠光体 }}';\n",
}


@pytest.fixture
def render(tmp_path, monkeypatch):
    loader = ChoiceLoader([DictLoader(OWN), rendering._TEMPLATES])
    monkeypatch.setattr(rendering, "_TEMPLATES", loader)

    def render(**options):
        write_page(tmp_path / "page.html", "own.html", **options)
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    return render


def test_names_stay_text_and_no_script_is_allowed(render):
    page = render(name="<b>珠光体</b>")
    assert "<h1>&lt;b&gt;珠光体&lt;/b&gt;</h1>" in page
    assert "default-src 'none'" in page and "script" not in page


def test_a_script_is_allowed_by_its_hash(render):
    page = render(name="a", script="own.js")
    (code,) = re.findall("<script>(.*)</script>", page, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    assert code == OWN["own.js"] and f"script-src 'sha256-{digest}'" in page


@pytest.mark.parametrize(
    ("shape", "shrunk"),
    [((2000, 1000, 3), (100, 50)), ((40, 60, 1), (40, 60)), ((1, 900), (1, 100))],
)
def test_thumbnails_keep_shape_and_colour(shape, shrunk):
    pixels = np.zeros(shape, np.uint8)
    np.atleast_3d(pixels)[..., 0] = 200
    content = base64.b64decode(thumbnail(pixels, 100).partition(",")[2])
    picture = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
    assert picture.shape[:2] == shrunk and picture[..., 2].mean() == pytest.approx(200, abs=3)

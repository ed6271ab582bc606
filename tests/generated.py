"""Tiny data sets in the real on-disk formats."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

UHCSDB_SHAPE = (522, 645)
UHCSDB_BAR_ROWS = 38

_SCHEMA = """
CREATE TABLE sample (
    sample_id INTEGER PRIMARY KEY, label VARCHAR, anneal_time FLOAT, anneal_time_unit VARCHAR,
    anneal_temperature FLOAT, anneal_temp_unit VARCHAR, cool_method VARCHAR
);
CREATE TABLE micrograph (
    micrograph_id INTEGER PRIMARY KEY, path VARCHAR, micron_bar FLOAT, micron_bar_units VARCHAR,
    micron_bar_px INTEGER, magnification INTEGER, detector VARCHAR, sample_key INTEGER,
    contributor_key INTEGER, primary_microconstituent VARCHAR
);
"""
# Sample key, time, unit, temperature, cooling, constituent, texture and number of micrographs.
_SAMPLES = [
    (1, 90, "M", 970, "Q", "spheroidite", 0, 2),
    (2, 90, "M", 970, "WC", "spheroidite", 0, 2),
    (3, 90, "M", 970, "WQ-2C", "spheroidite", 0, 2),
    (4, 3, "H", 970, "Q", "spheroidite", 1, 2),
    (5, 3, "H", 970, "WQ", "spheroidite", 1, 2),
    (6, 8, "H", 970, "Q", "spheroidite", 2, 2),
    (7, 8, "H", 970, "WQ", "spheroidite", 2, 2),
    (8, 24, "H", 970, "Q", "spheroidite", 3, 2),
    (9, 24, "H", 970, "WQ", "spheroidite", 3, 2),
    (10, 90, "M", 970, "FC", "spheroidite", 0, 1),
    (11, 3, "H", 800, "WQ", "spheroidite", 1, 1),
    (12, 3, "H", 970, "Q", "pearlite", 4, 2),
    (13, 5, "M", 700, "WQ", "pearlite", 4, 1),
    (14, 5, "M", 750, "WQ", "pearlite", 4, 1),
    (47, None, None, None, None, "pearlite", 4, 1),
    (None, None, None, None, None, "pearlite", 4, 1),
]


def texture(kind, size, random):
    """Return noisy blocks whose side grows with `kind`, at the same mean grey for every kind."""
    side = 1 + 3 * kind
    rows, columns = (np.arange(length) + random.integers(side) for length in size)
    blocks = random.normal(128, 40, (rows[-1] // side + 1, columns[-1] // side + 1))
    pixels = blocks[np.ix_(rows // side, columns // side)] + random.normal(0, 6, size)
    return pixels.clip(0, 255).astype(np.uint8)


def write_folder(root, classes=2, specimens=3, images=2, size=(64, 96), seed=0):
    """Write `class0/specimen0/image0.png` and so on, and return `root`.

    `size` is rows and columns. With `specimens=0`, each class folder holds `images` images.
    """
    root, random = Path(root), np.random.default_rng(seed)
    for kind in range(classes):
        names = [f"specimen{kind * specimens + number}" for number in range(specimens)]
        for name in names or [""]:
            folder = root / f"class{kind}" / name
            folder.mkdir(parents=True, exist_ok=True)
            for number in range(images):
                Image.fromarray(texture(kind, size, random)).save(folder / f"image{number}.png")
    return root


def write_uhcsdb(root):
    """Write a database and 26 micrographs, 18 of them in the annealing task, and return `root`."""
    root, random = Path(root), np.random.default_rng(0)
    (root / "micrographs").mkdir(parents=True, exist_ok=True)
    number = 0
    with closing(sqlite3.connect(root / "microstructures.sqlite")) as database, database:
        database.executescript(_SCHEMA)
        for key, time, unit, celsius, cooling, constituent, kind, count in _SAMPLES:
            if key is not None:
                label = f"AC1 {celsius}C {time}{unit} {cooling}" if time else "SIS_XL.TIF"
                sample = (key, label, time, unit, celsius, celsius and "C", cooling)
                database.execute("INSERT INTO sample VALUES (?, ?, ?, ?, ?, ?, ?)", sample)
            for _ in range(count):
                number += 1
                name = f"micrograph{number}.{'tif' if number % 5 else 'png'}"
                _write_micrograph(root / "micrographs" / name, kind, random)
                scale = (10, "um", 103, "1964X") if number % 2 else (5000, "nm", 129, "4910x")
                detector = "SE" if number % 3 else "BSE"
                record = (number, name, *scale, detector, key, 2, constituent)
                database.execute(f"INSERT INTO micrograph VALUES ({', '.join('?' * 10)})", record)
    return root


def _write_micrograph(path, kind, random):
    pixels = texture(kind, UHCSDB_SHAPE, random)
    bar = pixels[-UHCSDB_BAR_ROWS:]
    bar[:] = 0
    bar[8:11, 420:523] = 255  # the scale bar
    bar[20:30, 20:300] = 255 * (random.random((10, 280)) < 0.3)  # stands for the caption
    image = Image.fromarray(pixels)
    (image.convert("P") if path.suffix == ".png" else image).save(path)


def write_masked(root, specimens=5, images=2, size=(64, 80), seed=0):
    """Write `images/s0/s0_0.png` and so on, of two textures, with `masks/` of 1 and 2."""
    root, random = Path(root), np.random.default_rng(seed)
    (root / "masks").mkdir(parents=True)
    (root / "masks" / "classes.csv").write_text("value,name\n1,smooth\n2,rough\n")
    for specimen, number in np.ndindex(specimens, images):
        field = gaussian_filter(random.normal(size=size), 10)
        rough = field > np.quantile(field, random.uniform(0.5, 0.8))
        pixels = (128 + random.normal(size=size) * (6 + 40 * rough)).clip(0, 255)
        file = root / "images" / f"s{specimen}" / f"s{specimen}_{number}.png"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(file)
        Image.fromarray(rough.astype(np.uint8) + 1).save(root / "masks" / file.name)
    return root
